#include "kernels/host/run.h"

#include "kernels/host/counted.h"
#include "kernels/host/flags.h"
#include "kernels/host/norm.h"
#include "kernels/host/queues.h"

#include "algorithms/batch.h"

/* run_batch leaves a counted exchange out, but still ends its launch. */
void host_run(const union batch *batch, struct shift *shift)
{
    shift_in_hand = shift;
    if (shift)
        proxy_take_over(shift);
    if (batch->head.first.algorithm == EXCHANGE_COUNTED)
        exchange_counted(&(struct team){&batch->head.domain, .work = &batch->head.first});
    run_batch(&batch->head, 0);
    if (shift)
        proxy_hand_back(shift);
}
