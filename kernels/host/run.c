#include "kernels/host/run.h"

#include "kernels/host/flags.h"
#include "kernels/host/norm.h"
#include "kernels/host/queues.h"

#include "algorithms/batch.h"

void host_run(const union batch *batch)
{
    run_batch(&batch->head, 0);
}
