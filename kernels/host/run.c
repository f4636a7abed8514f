#include "kernels/host/run.h"

#include "kernels/host/flags.h"

#include "algorithms/allreduce.h"
#include "algorithms/alltoall.h"
#include "algorithms/local.h"

void host_run(const struct plan *plan, const struct domain *domain)
{
    struct team team = {.domain = domain, .work = &plan->work};
    switch (plan->algorithm) {
#define RUN(constant, algorithm) \
    case constant: algorithm(&team); break;
        FOR_EACH_ALGORITHM(RUN)
#undef RUN
    case ALGORITHM_COUNT: break;
    }
}
