/* The team primitives for flag-in-data. A line is valid once both of its words carry the flag,
 * since its halves may arrive apart. Each word vouches only for itself, so no fence is needed. */
#pragma once

#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/order.cuh"

PORTABLE Line line_make(Word data, uint32_t flag)
{
    return {join(data.low, flag), join(data.high, flag)};
}

PORTABLE bool line_has(Line line, uint32_t flag)
{
    return ((split(line.first).high ^ flag) | (split(line.second).high ^ flag)) == 0;
}

PORTABLE Word line_data(Line line)
{
    return {split(line.first).low, split(line.second).low};
}

/* Polls the first `count` of the lines that lie `pitch` bytes apart, together. False if they are
 * long in coming: await_lines then takes over, so that this loop has the registers to itself. */
template <uint32_t MOST>
PORTABLE bool poll_lines(const struct domain *domain, const char *address, uint32_t pitch,
                         uint32_t count, uint32_t flag, Line (&lines)[MOST])
{
    uint32_t polls = 0;
#pragma unroll 1
    do {
        bool complete = true;
#pragma unroll
        for (uint32_t i = 0; i < MOST; i++)
            if (i < count)
                lines[i] = load_line(address + i * pitch);
#pragma unroll
        for (uint32_t i = 0; i < MOST; i++)
            if (i < count)
                complete &= line_has(lines[i], flag);
        if (complete)
            return true;
    } while (++polls < domain->patience);
    return false;
}

/* False if it was aborted. A line's place in its slot tells who sends it. */
SELDOM bool await_lines(const struct domain *domain, const char *address, uint32_t pitch,
                        uint32_t count, uint32_t flag)
{
    const struct layout *layout = &domain->layout;
    const char *slots = domain->arenas[domain->rank] + layout_flag_slot(layout, blockIdx.x, 0);
    const char *end = address + count * pitch;
    auto report = [&](uint32_t lasted_ms) {
#pragma unroll 1
        for (const char *line = address; line < end; line += pitch)
            if (!line_has(load_line(line), flag))
                report_wait(domain, blockIdx.x,
                            uint32_t(line - slots) / layout_flag_sender_pitch(layout) %
                                layout->ranks,
                            false, lasted_ms);
    };
    auto have_come = [&] {
        while (address < end && line_has(load_line(address), flag))
            address += pitch;
        return address == end;
    };
    return spin_until(domain, have_come, report, domain->patience);
}

/* One thread's share of a tile: a line, and perhaps another a warp's width on. */
struct Share {
    uint32_t rank;
    uint32_t at;    /* in the part */
    uint32_t bytes; /* of the part, from there on */
};

enum {
    LINE_EXPANSION = LINE_BYTES / LINE_DATA_BYTES,
    SHARE_LINE_PITCH = WARP_THREADS * LINE_BYTES,
    SHARE_DATA_PITCH = WARP_THREADS * LINE_DATA_BYTES,
};

static_assert(TILE_LINES == 2 * WARP_THREADS, "two lines to a share");

/* Calls `action` with each share and the constant number of its lines. */
template <typename Action>
PORTABLE void for_each_share(const struct team *team, struct parts parts, Action action)
{
    if (!is_worker())
        return;
    uint32_t ranks = team->domain->layout.ranks;
    for (uint32_t tile = warp_index();; tile += worker_warps()) {
        uint32_t at = (tile / ranks * TILE_LINES + place_in_warp()) * LINE_DATA_BYTES;
        if (at >= parts.bytes)
            return;
        uint32_t rank = (team->domain->rank + 1 + tile) % ranks, bytes = part_bytes(parts, rank);
        if (at + SHARE_DATA_PITCH < bytes)
            action(Share{rank, at, bytes - at}, Constant<2>());
        else if (at < bytes || at == 0)
            action(Share{rank, at, bytes - at}, Constant<1>());
    }
}

PORTABLE void team_flag_scatter(struct team *team, struct inbox to, struct parts input)
{
    Scaler scaler = Scaler::of(team, input);
    for_each_share(team, input, [&](Share share, auto count) {
        const char *source = part_address(input, share.rank) + share.at;
        char *target =
            inbox_entry(team, to, share.rank, team->domain->rank) + share.at * LINE_EXPANSION;
        Word words[count.value];
#pragma unroll
        for (uint32_t i = 0; i < count.value; i++)
            words[i] =
                load_user_word(source + i * SHARE_DATA_PITCH, share.bytes - i * SHARE_DATA_PITCH);
#pragma unroll
        for (uint32_t i = 0; i < count.value; i++)
            store_line(target + i * SHARE_LINE_PITCH,
                       line_make(scaler.active ? scaler.apply(words[i]) : words[i], to.flag));
    });
}

PORTABLE void team_flag_gather(struct team *team, struct parts output, struct inbox from)
{
    const struct domain *domain = team->domain;
    for_each_share(team, output, [&](Share share, auto count) {
        const char *source =
            inbox_entry(team, from, domain->rank, share.rank) + share.at * LINE_EXPANSION;
        char *target = part_address(output, share.rank) + share.at;
        Line lines[count.value] = {};
        while (!poll_lines(domain, source, SHARE_LINE_PITCH, count.value, from.flag, lines))
            if (!waited(team,
                        await_lines(domain, source, SHARE_LINE_PITCH, count.value, from.flag)))
                return;
#pragma unroll
        for (uint32_t i = 0; i < count.value; i++)
            store_user_word(target + i * SHARE_DATA_PITCH, line_data(lines[i]),
                            share.bytes - i * SHARE_DATA_PITCH);
    });
}

/* The same line in each entry of an inbox. */
struct Column {
    const char *first;
    uint32_t pitch;
    uint32_t ranks;
    uint32_t flag;
};

struct Outcome {
    Word result;
    bool received;
};

template <typename Total>
PORTABLE Outcome reduce_column_as(const struct domain *domain, Column column,
                                  const struct reduction &reduction)
{
    enum { POLLED_TOGETHER = 8 };
    Total total;
#pragma unroll 1
    for (uint32_t base = 0; base < column.ranks; base += POLLED_TOGETHER) {
        Line lines[POLLED_TOGETHER] = {};
        if (!poll_lines(domain, column.first + base * column.pitch, column.pitch,
                        column.ranks - base, column.flag, lines))
            return {};
#pragma unroll
        for (uint32_t i = 0; i < POLLED_TOGETHER; i++)
            if (i < column.ranks - base)
                total.add(line_data(lines[i]), reduction);
    }
    return {total.result(reduction), true};
}

/* The kernels share it, for its size. */
static __device__ __noinline__ Outcome reduce_column(const struct domain *domain, Column column,
                                                     struct reduction reduction)
{
    Outcome outcome;
    with_accumulator(reduction, [&](auto empty) {
        outcome = reduce_column_as<decltype(empty)>(domain, column, reduction);
    });
    return outcome;
}

template <typename Deliver>
PORTABLE void reduce_lines(struct team *team, struct inbox from, uint32_t bytes, Deliver deliver)
{
    const struct domain *domain = team->domain;
    if (!is_worker())
        return;
    for (uint32_t line = threadIdx.x; line < lines_for(bytes); line += worker_threads()) {
        Column column = {inbox_entry(team, from, domain->rank, 0) + line * LINE_BYTES, from.pitch,
                         domain->layout.ranks, from.flag};
        Outcome outcome;
        while (!(outcome = reduce_column(domain, column, team->work->reduction)).received)
            if (!waited(team,
                        await_lines(domain, column.first, column.pitch, column.ranks, column.flag)))
                return;
        deliver(line, outcome.result);
    }
}

PORTABLE void team_flag_reduce(struct team *team, char *output, struct inbox from, uint32_t bytes)
{
    reduce_lines(team, from, bytes, [&](uint32_t line, Word result) {
        uint32_t at = line * LINE_DATA_BYTES;
        store_user_word(output + at, result, bytes - at);
    });
}

PORTABLE void send_line_to_all(const struct team *team, struct inbox to, uint32_t line, Line value)
{
    for (uint32_t distance = 1; distance <= team->domain->layout.ranks; distance++)
        store_line(inbox_entry(team, to, rank_after(team, distance), team->domain->rank) +
                       line * LINE_BYTES,
                   value);
}

PORTABLE void team_flag_reduce_and_send(struct team *team, struct inbox to, struct inbox from,
                                        uint32_t bytes)
{
    reduce_lines(team, from, bytes, [&](uint32_t line, Word result) {
        send_line_to_all(team, to, line, line_make(result, to.flag));
    });
}

PORTABLE void team_flag_erase(struct team *team, struct inbox to)
{
#pragma unroll 1
    for (uint32_t line = threadIdx.x; line < to.pitch / LINE_BYTES; line += blockDim.x)
        send_line_to_all(team, to, line, Line{});
}
