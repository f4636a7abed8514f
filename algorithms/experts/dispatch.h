/* Dispatch: one hop into the receivers' inboxes, and from there to the rows of their experts.
 *
 * Every lane counts the ids of the whole batch, and sends the totals along. So a receiving lane can
 * tell each row's final place from its own packets alone, and waits for no other lane. */
#ifndef TUTTI_ALGORITHMS_EXPERTS_DISPATCH_H
#define TUTTI_ALGORITHMS_EXPERTS_DISPATCH_H

#include "algorithms/experts/combine.h"

/* ---- Sending ---- */

PORTABLE int64_t id_at(const struct dispatch *dispatch, uint32_t index)
{
    return dispatch->id_bytes == sizeof(int64_t) ? ((const int64_t *)dispatch->ids)[index]
                                                 : ((const int32_t *)dispatch->ids)[index];
}

/* Counts all ids, and those before this lane's, and labels the lane's tokens. */
PORTABLE void read_ids(struct leg *leg, struct origin own)
{
    const struct dispatch *dispatch = &leg->call->dispatch;
    uint32_t topk = leg->layout->topk, first = first_token(leg, leg->team.lane);
    FOR_MEMBERS (i, leg->call->tokens * topk) {
        uint32_t token = i / topk, k = i % topk, twin = 0;
        int64_t id = id_at(dispatch, i);
        while (twin < k && id_at(dispatch, i - k + twin) != id)
            twin++;
        bool is_expert = (uint64_t)id < leg->layout->experts;
        if (!is_expert && id != -1)
            raise_fault(leg, FAULT_BAD_ID, k, token);
        if (is_expert && twin == k) {
            member_count(&leg->slate->totals[id]);
            if (token < first)
                member_count(&leg->slate->positions[id]);
        }
        if (token - first >= own.tokens)
            continue;
        char *label = origin_label(leg, own, token - first);
        struct choice_of_expert *choice = label_choices(label) + k;
        choice->expert = is_expert ? id : (int64_t)NO_EXPERT;
        choice->twin = twin;
        choice->weight = dispatch->weights ? dispatch->weights[i] : 1;
        if (k == 0)
            *label_token(label) = token;
    }
}

PORTABLE void read_scales(const struct leg *leg, struct origin own)
{
    uint32_t words = leg->cargo.scale_bytes / SCALE_WORD_BYTES;
    size_t first = (size_t)first_token(leg, leg->team.lane) * words;
    FOR_MEMBERS (i, own.tokens * words)
        label_scales(leg, origin_label(leg, own, i / words))[i % words] =
            ((const uint32_t *)leg->call->dispatch.scales)[first + i];
}

/* Once for each token, however many ranks it goes to. */
PORTABLE void cast_rows(const struct leg *leg, struct origin own, char *casts)
{
    uint32_t stretches = row_stretches(leg), first = first_token(leg, leg->team.lane);
    FOR_CREWS (item, own.tokens * stretches) {
        uint32_t token = item / stretches, start = item % stretches * STRETCH_BYTES;
        crew_cast(casts + (size_t)token * leg->cargo.row_bytes,
                  (char *)label_scales(leg, origin_label(leg, own, token)),
                  leg->call->dispatch.rows + rows_bytes(leg, first + token), start,
                  stretch_bytes(leg, start), (enum token_format)leg->cargo.format);
    }
}

PORTABLE bool dispatch_send(struct leg *leg)
{
    const struct dispatch *dispatch = &leg->call->dispatch;
    struct cargo cargo = leg->cargo = dispatch->cargo;
    struct origin own = origin_of(leg, leg->routing->rank);
    FOR_MEMBERS (expert, leg->layout->experts)
        leg->slate->totals[expert] = leg->slate->positions[expert] = 0;
    if (team_member() == 0) {
        lane_ledger(leg)->cargo = cargo;
        lane_ledger(leg)->tokens = leg->call->tokens;
    }
    team_sync(&leg->team);

    bool casts = cargo.format != TOKEN_BF16 && cargo.format != TOKEN_BYTES;
    char *cast = own_area(leg, leg->layout->casts, 0);
    read_ids(leg, own);
    if (casts)
        cast_rows(leg, own, cast);
    else
        read_scales(leg, own);
    size_t skipped = (size_t)first_token(leg, leg->team.lane) * cargo.row_bytes;
    return team_sync(&leg->team) &&
           deal_out(leg, own, leg->slate->totals, casts ? cast : dispatch->rows + skipped,
                    cargo.row_bytes);
}

/* ---- Relaying ---- */

PORTABLE bool is_same_cargo(struct cargo a, struct cargo b)
{
    return a.format == b.format && a.row_bytes == b.row_bytes && a.scale_bytes == b.scale_bytes;
}

/* For the member that has waited for the packet. */
PORTABLE void check_cargo(struct leg *leg, uint32_t source, char *packet)
{
    if (!leg->team.aborted && !is_same_cargo(packet_header(packet)->cargo, leg->cargo))
        raise_fault(leg, FAULT_OTHER_CARGO, source, 0);
}

PORTABLE bool relay_packet(struct leg *leg, uint32_t source)
{
    const struct router_layout *layout = leg->layout;
    char *packet = depot_area(leg, layout->packets_in, contact_of(leg, source)->box);
    if (team_member() == 0) {
        await_arrival(leg, TRIP_OUT, source);
        check_cargo(leg, source, packet);
    }
    if (!team_sync(&leg->team))
        return false;

    struct origin origin = origin_of(leg, source);
    FOR_CREWS (token, origin.tokens)
        crew_copy(origin_label(leg, origin, token), packet + entry_offset(leg, token),
                  label_pitch(layout->topk, leg->cargo));
    team_sync(&leg->team);
    FOR_MEMBERS (i, origin.tokens * layout->topk) {
        struct choice_of_expert *choice =
            label_choices(origin_label(leg, origin, i / layout->topk)) + i % layout->topk;
        if (choice->expert != NO_EXPERT && !is_near(leg, choice->expert / layout->local_experts))
            choice->expert = NO_EXPERT;
    }
    team_sync(&leg->team);
    return deal_out(leg, origin, packet_totals(packet),
                    entry_row(leg, packet + entry_offset(leg, 0)),
                    entry_pitch(layout->topk, leg->cargo));
}

/* ---- Receiving ---- */

PORTABLE void await_packets(struct leg *leg)
{
    FOR_MEMBERS (source, leg->layout->ranks) {
        if (is_near(leg, contact_of(leg, source)->from))
            await_batch(leg, own_area(leg, leg->layout->signals_out, source),
                        contact_of(leg, source)->from);
        else
            await_arrival(leg, TRIP_OUT, source);
        check_cargo(leg, source, packet_from(leg, source));
        if (!leg->team.aborted)
            leg->slate->entries[source] = packet_header(packet_from(leg, source))->entries;
    }
}

PORTABLE void count_rows(const struct leg *leg)
{
    FOR_MEMBERS (local, leg->layout->local_experts) {
        uint32_t rows = 0;
        for (uint32_t source = 0; source < leg->layout->ranks; source++) {
            row_starts(leg, source)[local] = rows;
            rows += packet_totals(packet_from(leg, source))[local];
        }
        leg->slate->totals[local] = rows;
    }
}

/* With padding. */
PORTABLE uint32_t expert_room(const struct leg *leg, uint32_t local)
{
    const struct dispatch *dispatch = &leg->call->dispatch;
    uint32_t alignment = dispatch->alignment;
    return alignment ? (leg->slate->totals[local] + alignment - 1) / alignment * alignment
                     : dispatch->capacity;
}

/* The first row that the expert cannot have. */
PORTABLE uint32_t row_limit(const struct leg *leg, uint32_t local)
{
    const struct dispatch *dispatch = &leg->call->dispatch;
    return dispatch->alignment ? dispatch->capacity - dispatch->capacity % dispatch->alignment
                               : (local + 1) * dispatch->capacity;
}

PORTABLE void place_experts(const struct leg *leg)
{
    FOR_MEMBERS (local, leg->layout->local_experts) {
        uint32_t first = 0;
        for (uint32_t earlier = 0; earlier < local; earlier++)
            first += expert_room(leg, earlier);
        row_starts(leg, leg->layout->ranks)[local] = first;
    }
}

PORTABLE char *output_row(const struct leg *leg, uint32_t row)
{
    return leg->call->dispatch.received_rows + (size_t)row * leg->cargo.row_bytes;
}

/* All that goes with a row. NULL `scales` stands for zeros. */
PORTABLE void describe_row(const struct leg *leg, uint32_t local, uint32_t row,
                           const uint32_t *scales, int32_t source, float weight)
{
    const struct dispatch *dispatch = &leg->call->dispatch;
    size_t words = leg->cargo.scale_bytes / SCALE_WORD_BYTES;
    size_t table = dispatch->alignment ? 0 : local * dispatch->capacity;
    size_t first = dispatch->scales_by_column ? table * words + (row - table) : row * words;
    size_t stride = dispatch->scales_by_column ? dispatch->capacity : 1;
    FOR_CREW_MEMBERS (i, words)
        dispatch->received_scales[first + i * stride] = scales ? scales[i] : 0;
    if (crew_member() == 0 && dispatch->sources)
        dispatch->sources[row] = source;
    if (crew_member() == 0 && dispatch->received_weights)
        dispatch->received_weights[row] = weight;
}

PORTABLE float weight_of_twins(const struct leg *leg, const struct choice_of_expert *choices,
                               uint32_t first)
{
    float weight = choices[first].weight;
    for (uint32_t k = first + 1; leg->call->dispatch.received_weights && k < leg->layout->topk; k++)
        if (choices[k].twin == first)
            weight += choices[k].weight;
    return weight;
}

PORTABLE void unpack_entry(struct leg *leg, uint32_t source, char *label)
{
    const struct choice_of_expert *choices = label_choices(label);
    for (uint32_t k = 0; k < leg->layout->topk; k++) {
        if (!is_local_expert(leg, choices[k].expert) || choices[k].twin != k)
            continue;
        uint32_t local = local_expert(leg, choices[k].expert), token = *label_token(label);
        uint32_t row = received_row(leg, source, &choices[k]);
        if (row >= row_limit(leg, local)) {
            raise_fault(leg, FAULT_NO_ROOM, source, token);
            continue;
        }
        crew_copy(output_row(leg, row), entry_row(leg, label), leg->cargo.row_bytes);
        describe_row(leg, local, row, label_scales(leg, label),
                     (int32_t)(source * leg->layout->max_tokens + token),
                     weight_of_twins(leg, choices, k));
    }
}

/* The experts are dealt to the lanes. */
PORTABLE void pad_experts(const struct leg *leg)
{
    const struct router_layout *layout = leg->layout;
    for (uint32_t local = leg->team.lane; local < layout->local_experts; local += layout->lanes) {
        uint32_t first = row_starts(leg, layout->ranks)[local];
        uint32_t end = smaller(first + expert_room(leg, local), row_limit(leg, local));
        for (uint32_t row = first + leg->slate->totals[local] + team_crew(); row < end;
             row += team_crews()) {
            crew_zero(output_row(leg, row), leg->cargo.row_bytes);
            describe_row(leg, local, row, NULL, -1, 0);
        }
    }
}

/* Every lane fails, but only one that has a token without room can name it. */
PORTABLE void check_room(struct leg *leg)
{
    FOR_MEMBERS (local, leg->layout->local_experts) {
        uint32_t end = row_starts(leg, leg->layout->ranks)[local] + leg->slate->totals[local];
        leg->team.aborted |= end > row_limit(leg, local);
    }
}

PORTABLE bool dispatch_receive(struct leg *leg)
{
    for (uint32_t source = 0; leg->layout->relays && source < leg->layout->ranks; source++)
        if (contact_of(leg, source)->relayed && !relay_packet(leg, source))
            return false;
    await_packets(leg);
    if (!team_sync(&leg->team))
        return false;
    count_rows(leg);
    team_sync(&leg->team);
    place_experts(leg);
    team_sync(&leg->team);

    for (struct cursor at = {0, team_crew()}; cursor_seek(leg, &at, 1); at.item += team_crews())
        unpack_entry(leg, at.source, packet_from(leg, at.source) + entry_offset(leg, at.item));
    if (leg->call->dispatch.alignment > 1)
        pad_experts(leg);
    check_room(leg);
    await_departure(leg, TRIP_OUT);
    return team_sync(&leg->team);
}

/* Zeros after a failure, so that kernels which trust the counts stay within their buffers. */
PORTABLE void write_counts(const struct leg *leg, bool received)
{
    const struct dispatch *dispatch = &leg->call->dispatch;
    FOR_MEMBERS (local, leg->layout->local_experts) {
        dispatch->counts[local] = received ? (int32_t)leg->slate->totals[local] : 0;
        if (!dispatch->offsets)
            continue;
        uint32_t first = received ? row_starts(leg, leg->layout->ranks)[local] : 0;
        dispatch->offsets[local] = (int32_t)first;
        if (local + 1 == leg->layout->local_experts)
            dispatch->offsets[local + 1] =
                received ? (int32_t)(first + expert_room(leg, local)) : 0;
    }
}

/* ---- A launch ---- */

PORTABLE void check_dispatch(struct leg *leg, enum stage stage)
{
    const struct routed_call *call = leg->call;
    bool sends = call->halves & HALF_SEND;
    if (call->tokens > leg->layout->max_tokens)
        raise_fault(leg, FAULT_TOO_MANY_TOKENS, 0, call->tokens);
    if (leg->team.aborted) /* then the stage means nothing */
        return;
    if (sends ? stage != STAGE_IDLE && stage != STAGE_DISPATCHED : stage != STAGE_DISPATCH_SENT)
        raise_fault(leg, FAULT_OUT_OF_TURN, call->slot, 0);
    else if (!sends && !is_same_cargo(leg->cargo, call->dispatch.cargo))
        raise_fault(leg, FAULT_OTHER_BATCH, call->slot, 0);
}

PORTABLE bool dispatch_halves(struct leg *leg, enum stage stage)
{
    uint32_t halves = leg->call->halves;
    if (team_member() == 0)
        check_dispatch(leg, stage);
    if (!team_sync(&leg->team))
        return false;
    if (stage == STAGE_DISPATCHED) {
        if (!combine_send(leg, true) || !combine_receive(leg, true))
            return false;
        leg->batch++;
    }
    if ((halves & HALF_SEND && !dispatch_send(leg)) ||
        (halves & HALF_RECEIVE && !dispatch_receive(leg)))
        return false;
    leg_reach(leg, halves & HALF_RECEIVE ? STAGE_DISPATCHED : STAGE_DISPATCH_SENT);
    return true;
}

PORTABLE void run_dispatch(const struct routed_call *call, uint32_t lane, struct slate *slate)
{
    struct leg leg;
    enum stage stage = leg_begin(&leg, call, lane, slate);
    bool succeeded = dispatch_halves(&leg, stage);
    if (!succeeded)
        leg_give_up(&leg);
    if (lane == 0 && call->halves & HALF_RECEIVE)
        write_counts(&leg, succeeded);
    leg_end(&leg);
}

#endif
