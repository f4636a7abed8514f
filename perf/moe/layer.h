/* One rank's router and buffers. In latency mode rows are batched and scales by column, as a
 * decoder has them. In throughput mode rows are flat, with no padding, and scales by row. */
#ifndef PERF_MOE_LAYER_H
#define PERF_MOE_LAYER_H

#include <tutti.h>

#include "perf/harness/worker.h"
#include "perf/moe/batch.h"

/* So that the program loads with a libnccl.so.2 that is not Tutti, and can say so. */
#pragma weak tuttiRouterCreate
#pragma weak tuttiRouterDestroy
#pragma weak tuttiDispatch
#pragma weak tuttiCombine

struct layer {
    struct worker *worker;
    tuttiRouter_t router;
    tuttiDispatch_t dispatch;
    tuttiCombine_t combine;
    int local_experts;
    size_t rows; /* that can be received */
};

static inline size_t layer_row_bytes(const struct options *options)
{
    return options->hidden * (options->format == FORMAT_FP8 ? 1 : sizeof(uint16_t));
}

static inline size_t layer_scales(const struct options *options)
{
    return options->format == FORMAT_FP8 ? options->hidden / ELEMENTS_PER_SCALE : 0;
}

/* All ranks call both together. */
struct layer layer_open(struct worker *worker);
void layer_close(const struct layer *layer);

/* Writes this rank's tokens and its experts' results, and spoils the counts. */
void layer_load(const struct layer *layer, const struct batch *batch);

/* Enqueues a dispatch, and perhaps its combine. Successive turns take the two slots in turn. */
void layer_route(const struct layer *layer, long turn, bool combines);

/* The wrong counts, elements and scales, once the batch has been routed both ways. */
uint64_t layer_check(const struct layer *layer, const struct batch *batch);

#endif
