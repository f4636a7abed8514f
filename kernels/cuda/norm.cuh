/* The team primitives for norms. A warp takes a stretch at a time, and a thread is one strand. */
#pragma once

#include "kernels/cuda/copy.cuh"
#include "kernels/cuda/order.cuh"

static_assert(NORM_STRANDS == (int)WARP_THREADS && MAX_LANES == 2 * WARP_THREADS);

struct NormNotes {
    uint32_t came_last[MAX_LANES / WARP_THREADS];
    float squares[NORM_STRETCHES];
};

PORTABLE NormNotes &norm_notes()
{
    __shared__ NormNotes notes;
    return notes;
}

/* ---- Arrivals: thread i looks after place i ---- */

PORTABLE bool arrives_last(const struct team *team, uint32_t place)
{
    const struct domain *domain = team->domain;
    const struct work *work = team->work;
    uint32_t reach = work_norm(work)->reach[place];
    uint32_t distance = team->place - place + (team->place < place ? work->lanes : 0);
    if (distance > reach || reach == 0)
        return distance == 0;
    uint32_t lane = work->first_lane + place;
    lane -= lane < domain->layout.lanes ? 0 : domain->layout.lanes;
    size_t count = layout_arrivals(&domain->layout, lane, work_norm(work)->arrivals);
    /* The barriers before and after extend its release and its acquire to the whole team. Only
     * this GPU reads the sums, so nothing is asked of the links. */
    return count_around(domain->arenas[domain->rank] + count, reach) == reach;
}

PORTABLE void team_arrive(struct team *team)
{
    if (threadIdx.x >= MAX_LANES)
        return;
    uint32_t places =
        warp_ballot(threadIdx.x < team->work->lanes && arrives_last(team, threadIdx.x));
    if (place_in_warp() == 0)
        norm_notes().came_last[warp_index()] = places;
}

PORTABLE uint64_t team_came_last()
{
    return join(norm_notes().came_last[0], norm_notes().came_last[1]);
}

PORTABLE uint32_t lowest_place(uint64_t places)
{
    return __ffsll((long long)places) - 1;
}

/* ---- Vectors: the first `bytes` bytes of one, where 16 or more means all, and then zeros ---- */

static __device__ __noinline__ Vector load_odd_vector(const char *address, uint32_t bytes)
{
    Word first = load_user_word(address, bytes);
    if (bytes <= sizeof(Word))
        return {first, {}};
    return {first, load_user_word(address + sizeof(Word), bytes - sizeof(Word))};
}

static __device__ __noinline__ void store_odd_vector(char *address, Vector vector, uint32_t bytes)
{
    store_user_word(address, vector.first, bytes);
    if (bytes > sizeof(Word))
        store_user_word(address + sizeof(Word), vector.second, bytes - sizeof(Word));
}

PORTABLE bool is_whole_vector(const char *address, uint32_t bytes)
{
    return bytes >= VECTOR_BYTES && (uintptr_t)address % VECTOR_BYTES == 0;
}

PORTABLE Vector load_user_vector(const char *address, uint32_t bytes)
{
    return is_whole_vector(address, bytes) ? load_vector(address) : load_odd_vector(address, bytes);
}

PORTABLE void store_user_vector(char *address, Vector vector, uint32_t bytes)
{
    if (is_whole_vector(address, bytes))
        store_vector(address, vector);
    else
        store_odd_vector(address, vector, bytes);
}

template <typename Action> PORTABLE void with_pair(const struct team *team, Action action)
{
    if (team->work->reduction.format == FORMAT_F16)
        action(F16x2());
    else
        action(Bf16x2());
}

/* ---- Rows ---- */

enum { STRAND_VECTORS = NORM_STRETCH_BYTES / WARP_STRIDE };

/* One thread's share of a stretch: vectors that are a warp's width apart. */
struct Strand {
    uint32_t stretch, row; /* among those in hand */
    uint32_t column;       /* in bytes, as are the rest */
    uint32_t bytes;        /* of the row, from the column on */
    uint64_t offset;

    /* Calls `action` with the index and the offset of each vector that is in the row. */
    template <typename Action> __device__ __forceinline__ void for_each(Action action) const
    {
#pragma unroll
        for (uint32_t i = 0; i < STRAND_VECTORS; i++)
            if (i * WARP_STRIDE < bytes)
                action(i, i * WARP_STRIDE);
    }

    __device__ __forceinline__ void load(Vector *vectors, const char *first) const
    {
        for_each([&](uint32_t i, uint32_t at) {
            vectors[i] = load_user_vector(first + at, bytes - at);
        });
    }
};

/* Both passes deal alike, so a thread reads back only what it wrote itself. */
template <typename Action>
PORTABLE void for_each_strand(const struct planned_norm *planned, uint64_t first_row, uint32_t rows,
                              Action action)
{
    if (!is_worker())
        return;
    uint32_t stretches = planned->row_stretches, row_bytes = planned->norm.row_bytes;
#pragma unroll 1
    for (uint32_t stretch = warp_index(); stretch < rows * stretches; stretch += worker_warps()) {
        uint32_t row = stretch / stretches;
        uint32_t column = stretch % stretches * NORM_STRETCH_BYTES + place_in_warp() * VECTOR_BYTES;
        action(Strand{stretch, row, column, column < row_bytes ? row_bytes - column : 0,
                      (first_row + row) * row_bytes + column});
    }
}

PORTABLE float sum_of_strands(float mine)
{
#pragma unroll
    for (uint32_t width = NORM_STRANDS / 2; width > 0; width /= 2)
        mine += warp_swap(mine, width);
    return mine;
}

template <typename Pair> PORTABLE Vector add_vectors(Vector a, Vector b)
{
    Floats sums = widen_vector<Pair>(a), terms = widen_vector<Pair>(b);
    for (int i = 0; i < VECTOR_ELEMENTS; i++)
        sums.at[i] += terms.at[i];
    return narrow_vector<Pair>(sums);
}

PORTABLE void team_add_residual(struct team *team, uint64_t first_row, uint32_t rows)
{
    const struct norm norm = work_norm(team->work)->norm;
    const char *all_sums = team->work->recv;
    for_each_strand(work_norm(team->work), first_row, rows, [&](Strand strand) {
        Vector sums[STRAND_VECTORS] = {}, residuals[STRAND_VECTORS] = {};
        strand.load(sums, all_sums + strand.offset);
        if (norm.residual)
            strand.load(residuals, norm.residual + strand.offset);
        float squares = 0;
        with_pair(team, [&](auto pair) {
            for (uint32_t i = 0; i < STRAND_VECTORS; i++) {
                if (norm.residual)
                    sums[i] = add_vectors<decltype(pair)>(sums[i], residuals[i]);
                for (float value : widen_vector<decltype(pair)>(sums[i]).at)
                    squares = __builtin_fmaf(value, value, squares);
            }
        });
        if (norm.residual_out)
            strand.for_each([&](uint32_t i, uint32_t at) {
                store_user_vector(norm.residual_out + strand.offset + at, sums[i],
                                  strand.bytes - at);
            });
        squares = sum_of_strands(squares);
        if (place_in_warp() == 0)
            norm_notes().squares[strand.stretch] = squares;
    });
}

/* Each step is correctly rounded, so that a CPU gets the same. */
PORTABLE float row_factor(const struct planned_norm *planned, uint32_t row)
{
    uint32_t stretches = planned->row_stretches;
    uint32_t hidden = planned->norm.row_bytes / NORM_ELEMENT_BYTES;
    float squares = 0;
#pragma unroll 1
    for (uint32_t stretch = place_in_warp(); stretch < stretches; stretch += NORM_STRANDS)
        squares += norm_notes().squares[row * stretches + stretch];
    return 1 / sqrtf(sum_of_strands(squares) / (float)hidden + planned->norm.epsilon);
}

template <typename Pair>
PORTABLE Vector weigh_vector(Vector vector, float factor, Vector weight, float weight_offset)
{
    Floats values = widen_vector<Pair>(vector), weights = widen_vector<Pair>(weight);
    for (int i = 0; i < VECTOR_ELEMENTS; i++)
        values.at[i] = values.at[i] * factor * (weights.at[i] + weight_offset);
    return narrow_vector<Pair>(values);
}

PORTABLE Word quantise_vector(const struct team *team, Vector vector, float inverse_scale)
{
    Floats values;
    with_pair(team, [&](auto pair) { values = widen_vector<decltype(pair)>(vector); });
    for (float &value : values.at)
        value *= inverse_scale;
    return Packed<Fp8x4<FORMAT_E4M3>>::narrow(values);
}

PORTABLE void team_normalise(struct team *team, uint64_t first_row, uint32_t rows)
{
    const struct norm norm = work_norm(team->work)->norm;
    const char *source = norm.residual_out ? norm.residual_out : team->work->recv;
    float inverse_scale =
        norm.scale ? 1 / float_from_bits(load_bytes(norm.scale, sizeof(float)).low) : 1;
    for_each_strand(work_norm(team->work), first_row, rows, [&](Strand strand) {
        Vector values[STRAND_VECTORS] = {}, weights[STRAND_VECTORS] = {};
        strand.load(values, source + strand.offset);
        strand.load(weights, norm.weight + strand.column);
        float factor = row_factor(work_norm(team->work), strand.row);
        with_pair(team, [&](auto pair) {
            for (uint32_t i = 0; i < STRAND_VECTORS; i++)
                values[i] =
                    weigh_vector<decltype(pair)>(values[i], factor, weights[i], norm.weight_offset);
        });
        strand.for_each([&](uint32_t i, uint32_t at) {
            if (norm.scale)
                store_user_word(norm.output + (strand.offset + at) / NORM_ELEMENT_BYTES,
                                quantise_vector(team, values[i], inverse_scale),
                                (strand.bytes - at) / NORM_ELEMENT_BYTES);
            else
                store_user_vector(norm.output + strand.offset + at, values[i], strand.bytes - at);
        });
    });
}
