#include "perf/harness/plan.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

#include "perf/harness/library.h"
#include "perf/harness/matrix.h"

enum { MAX_COMPARED_ROWS = 1 << 20 };

#define KIB (1L << 10)
#define MIB (1L << 20)

#ifdef TUTTI_HAVE_CUDA
enum { BUILT_WITH_CUDA = true };
#else
enum { BUILT_WITH_CUDA = false };
#endif

static void default_to(long *option, long value)
{
    if (*option == UNSET)
        *option = value;
}

static void choose_memory(struct plan *plan)
{
    struct options *options = &plan->options;

    if (options->memory == MEMORY_GPU || (options->memory == UNSET && BUILT_WITH_CUDA))
        plan->gpus = gpu_survey();
    else
        snprintf(plan->gpus.problem, sizeof plan->gpus.problem, "%s",
                 options->memory == MEMORY_HOST ? "--memory host" : "built without CUDA");

    if (options->memory == MEMORY_GPU && plan->gpus.count == 0)
        refuse("--memory gpu: %s. Use --memory host to run without a GPU", plan->gpus.problem);
    default_to(&options->memory, plan->gpus.count ? MEMORY_GPU : MEMORY_HOST);
    plan->memory = options->memory == MEMORY_GPU ? &gpu_memory : &host_memory;
}

/* Host ranks poll, so each should have a core. */
static int default_host_ranks(void)
{
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 0 : CPU_COUNT(&allowed);
    return cores >= 4 ? 4 : 2;
}

static void choose_ranks(struct plan *plan)
{
    struct options *options = &plan->options;

    if (!plan->job.launcher && options->threads == UNSET && options->gpus == UNSET)
        default_to(&options->processes,
                   options->memory == MEMORY_GPU ? plan->gpus.count : default_host_ranks());
    default_to(&options->processes, 1);
    default_to(&options->threads, 1);
    default_to(&options->gpus, 1);

    long own = options->processes * options->threads * options->gpus;
    if (own > MAX_OWN_RANKS)
        refuse("--ranks, -t and -g come to %ld ranks; the most is %d", own, MAX_OWN_RANKS);
    if (own * plan->job.ntasks > MAX_RANKS)
        refuse("the job comes to %ld ranks; the most is %d", own * plan->job.ntasks, MAX_RANKS);
    plan->own_workers = (int)(options->processes * options->threads);
    plan->own_ranks = (int)own;
    plan->first_rank = plan->job.task * plan->own_ranks;
    plan->nworkers = plan->job.ntasks * plan->own_workers;
    plan->nranks = plan->job.ntasks * plan->own_ranks;
}

/* Wrapping around also serves a launcher that shows each task only its own GPUs. The library sees
 * when two tasks end up on one GPU. */
int plan_gpu_of(const struct plan *plan, int rank)
{
    long local_rank = (long)plan->job.local_task * plan->own_ranks + rank - plan->first_rank;
    return plan->gpus.count ? (int)(local_rank % plan->gpus.count) : -1;
}

/* With no size, a sweep. Otherwise nccl-tests' defaults, bent so that one bound alone is valid. */
static void choose_sizes(struct plan *plan)
{
    struct options *options = &plan->options;
    bool slow = plan_is_simulated(plan);

    if (options->min_bytes == UNSET && options->max_bytes == UNSET) {
        options->min_bytes = 128;
        options->max_bytes = slow ? 128 * KIB : 32 * MIB;
        if (options->step_bytes == UNSET)
            default_to(&options->step_factor, 4);
    }
    default_to(&options->max_bytes, options->min_bytes > 32 * MIB ? options->min_bytes : 32 * MIB);
    default_to(&options->min_bytes, options->max_bytes < 32 * MIB ? options->max_bytes : 32 * MIB);
    default_to(&options->step_bytes, MIB);
    default_to(&options->step_factor, 1);
    default_to(&options->iterations, slow ? 2 : 20);

    if (options->min_bytes > options->max_bytes)
        refuse("-b (%ld bytes) is more than -e (%ld bytes)", options->min_bytes,
               options->max_bytes);
}

long plan_next_size(const struct plan *plan, long bytes)
{
    if (plan->options.step_factor > 1)
        return bytes ? bytes * plan->options.step_factor : 1;
    return bytes + plan->options.step_bytes;
}

static long count_sizes(const struct plan *plan)
{
    const struct options *options = &plan->options;
    long sizes = 0;

    if (options->step_factor == 1)
        return (options->max_bytes - options->min_bytes) / options->step_bytes + 1;
    for (long bytes = options->min_bytes; bytes <= options->max_bytes;
         bytes = plan_next_size(plan, bytes))
        sizes++;
    return sizes;
}

long plan_rows(const struct plan *plan)
{
    const struct options *options = &plan->options;

    if (plan->collective->routes)
        return options->routing == ROUTING_ALL ? ROUTING_ALL : 1;
    double rows = (double)count_sizes(plan) * (double)options->cycles;
    rows *= options->type == EVERY ? ncclNumTypes : 1;
    rows *= plan->collective->reduces && options->op == EVERY ? OP_COUNT : 1;
    rows *= plan->collective->has_root && options->root == EVERY_ROOT ? plan->nranks : 1;
    return (long)fmin(rows, 1e18);
}

static void check_reports(const struct plan *plan)
{
    const struct options *options = &plan->options;
    const char *needs_end = options->against              ? "--against"
                            : options->matrix             ? "--matrix"
                            : options->required_megabytes ? "--require_busbw"
                                                          : NULL;

    if (needs_end && options->cycles == 0)
        refuse("%s needs a run that ends. Leave out -N 0", needs_end);
    if (options->against && plan_rows(plan) > MAX_COMPARED_ROWS)
        refuse("--against compares at most %d rows. Ask for fewer sizes", MAX_COMPARED_ROWS);
    if (options->percentiles && options->replays)
        refuse("--percentiles cannot time the iterations in a graph singly. Leave out -G");
    if (!options->matrix)
        return;
    if (plan->nranks < 2 || plan->nranks > MAX_MATRIX_RANKS)
        refuse("--matrix takes 2 to %d ranks, not %d", MAX_MATRIX_RANKS, plan->nranks);
    if (options->gpus > 1)
        refuse("--matrix needs a thread for each rank. Use -t %ld in place of -g", options->gpus);
    if (options->max_bytes == 0)
        refuse("--matrix sends messages of -e bytes, so -e cannot be 0");
}

static void check_host_options(const struct plan *plan)
{
    const struct options *options = &plan->options;
    const char *why = plan->gpus.problem;
    const char *needs_gpus = options->null_stream                        ? "-y 1"
                             : options->registration == REGISTER_WINDOWS ? "-R 2"
                             : options->replays                          ? "-G"
                                                                         : NULL;

    if (options->gpus > 1)
        refuse("-g %ld needs GPUs, but this run is in host memory (%s). Host ranks need a thread "
               "each: use --ranks %ld or -t %ld",
               options->gpus, why, options->gpus, options->gpus);
    if (needs_gpus)
        refuse("%s needs GPUs, but this run is in host memory (%s)", needs_gpus, why);
}

static void check_gpu_options(const struct plan *plan)
{
    const struct options *options = &plan->options;
    const char *sharing = library_setting("NCCL_MULTI_RANK_GPU_ENABLE");

    if (plan->own_ranks > plan->gpus.count && (!sharing || strtol(sharing, NULL, 0) != 1))
        refuse("%d ranks were asked for, but there are %d GPUs. Set NCCL_MULTI_RANK_GPU_ENABLE=1 "
               "to let ranks share a GPU",
               plan->own_ranks, plan->gpus.count);
    if (options->null_stream && options->threads * options->gpus > plan->gpus.count)
        refuse("-y 1 would put two ranks on one stream, where they would wait for each other");
    if (options->replays && options->null_stream)
        refuse("-G cannot capture the NULL stream. Leave out -y");
    if (options->replays && options->blocking != BLOCK_NEVER)
        refuse("-G cannot wait between the iterations in a graph. Leave out -z");
}

/* Better a sentence now than the kernel's out-of-memory killer later. */
static void check_memory_suffices(const struct plan *plan)
{
    /* A worker has two buffers for checking, and a rank has two for the collective. */
    int buffers = 2 * (plan->options.checks ? plan->own_workers : 0) +
                  2 * (plan->options.memory == MEMORY_HOST ? plan->own_ranks : 0);
    int tasks = plan->job.local_tasks ? plan->job.local_tasks : 1;
    double needed = (double)plan->options.max_bytes * buffers * tasks;
    struct sysinfo system;

    if (sysinfo(&system) == 0 && needed > (double)system.totalram * system.mem_unit)
        refuse("%d ranks at this size need %.1f GB of host memory, and the machine has %.1f GB. "
               "Lower -e",
               tasks * plan->own_ranks, needed / 1e9,
               (double)system.totalram * system.mem_unit / 1e9);
}

static void check_environment(void)
{
    static const char *const lacking[] = {"NCCL_TESTS_DEVICE", "NCCL_TESTS_SPLIT",
                                          "NCCL_TESTS_SPLIT_MASK"};

    if (getenv("NCCL_TESTS_MIN_BW"))
        refuse("NCCL_TESTS_MIN_BW is not supported; unset it, and use --require_busbw");
    for (size_t i = 0; i < sizeof lacking / sizeof *lacking; i++)
        if (getenv(lacking[i]))
            refuse("%s is not supported; unset it", lacking[i]);
}

struct plan plan_make(const struct collective *collective, const struct options *options,
                      const struct job *job)
{
    struct plan plan = {.collective = collective, .options = *options, .job = *job};

    check_environment();
    choose_memory(&plan);
    choose_ranks(&plan);
    choose_sizes(&plan);
    if (collective->routes)
        collective->routes->complete_plan(&plan);
    if (collective->reduces)
        default_to(&plan.options.op, ncclSum);
    if (collective->has_root && options->root >= plan.nranks)
        refuse("-r %ld is no rank of %d. Use 0 to %d, or -1 for each in turn", options->root,
               plan.nranks, plan.nranks - 1);

    if (plan.options.memory == MEMORY_HOST)
        check_host_options(&plan);
    else
        check_gpu_options(&plan);
    check_memory_suffices(&plan);
    check_reports(&plan);

    /* If all ranks are on this machine, none need listen on a network. */
    if (address_is_loopback(&job->rendezvous))
        setenv("NCCL_SOCKET_IFNAME", "lo", false);
    return plan;
}
