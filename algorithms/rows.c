#include "algorithms/rows.h"

/* Exact where each lane has one chunk, which is where latency counts. Otherwise it is a bound. */
static uint32_t reach_of(const struct work *work, uint32_t row_bytes, uint32_t place)
{
    uint64_t chunk_bytes = work->chunk_bytes, chunk = place * chunk_bytes;
    if (chunk_bytes % row_bytes == 0)
        return 0;
    if (work->bytes > work->lanes * chunk_bytes)
        return smaller(divide_up(row_bytes, chunk_bytes), work->lanes - 1);
    uint64_t rows_end = round_up(smaller(chunk + chunk_bytes, work->bytes), row_bytes);
    return rows_end - row_bytes < chunk ? 0 : (rows_end - 1) / chunk_bytes - place;
}

void rows_fill(struct work *work, const struct norm *norm, uint32_t arrivals)
{
    struct planned_norm *planned = (struct planned_norm *)work_norm(work);
    *planned = (struct planned_norm){*norm, divide_up(norm->row_bytes, NORM_STRETCH_BYTES),
                                     .arrivals = arrivals};
    for (uint32_t place = 0; place < work->lanes; place++)
        planned->reach[place] = reach_of(work, norm->row_bytes, place);
}
