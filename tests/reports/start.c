/* What init costs, and what it makes the ranks agree on. */
#include "tests/reports/support.h"

#include "src/topo/machine.h"

#include <stdio.h>

static void do_a_sum(struct rank *rank)
{
    add_up(rank);
}

Test(host, init_reports_the_time_of_each_phase)
{
    static const char *const phases[] = {": device ", ", meeting ", ", kernels ", ", mapping ",
                                         ", network "};
    capture_log("INFO");
    run_job((struct job){&host_memory, .ranks = 2, .hosts = "01", .body = do_a_sum});
    const char *line = strstr(log_so_far(), "Rank 1's init took");
    cr_assert(line, "%s", log_so_far());
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        char *unit;
        cr_assert(line = strstr(line, phases[i]), "no%s in %s", phases[i], log_so_far());
        cr_assert(strtod(line + strlen(phases[i]), &unit) >= 0 && strncmp(unit, " ms", 3) == 0);
    }
}

static int discoveries;

__typeof__(hwloc_topology_load) __wrap_hwloc_topology_load, __real_hwloc_topology_load;

int __wrap_hwloc_topology_load(hwloc_topology_t topology)
{
    discoveries++;
    return __real_hwloc_topology_load(topology);
}

Test(host, the_machine_is_discovered_once)
{
    for (int i = 0; i < 3; i++) {
        struct machine machine;
        cr_assert_eq(machine_open(&machine), STATUS_OK);
        machine_close(&machine);
    }
    cr_assert_eq(discoveries, 1);
}

static void differ(struct rank *rank)
{
    const char *const *setting = rank->job->argument;
    if (rank->rank == 2)
        setenv(setting[0], setting[1], 1);
    require_result(rank_join(rank, NULL), ncclInvalidUsage, setting[0]);
    require(strstr(ncclGetLastError(NULL), "on rank 0 but") &&
                strstr(ncclGetLastError(NULL), "on rank 2."),
            "\"%s\" does not name the ranks", ncclGetLastError(NULL));
}

/* The lowest limit holds, and NCCL's buffer size means nothing. */
static void differ_harmlessly(struct rank *rank)
{
    if (rank->rank == 2) {
        setenv("NCCL_BUFFSIZE", "1024", 1);
        setenv("NCCL_MAX_NCHANNELS", "1", 1);
        setenv("NCCL_NVLS_ENABLE", "0", 1);
    }
    require_ok(rank_join(rank, NULL));
    run_trials(rank, &(struct trial){ncclFloat32, ncclSum, .count = 100000}, 1);
}

Test(host, a_setting_that_differs_is_named_or_reconciled)
{
    static const char *const settings[][2] = {
        {"NCCL_PROTO", "LL"},
        {"NCCL_ALGO", "Ring"},
        {"NCCL_TUTTI_CHUNK_SIZE", "64K"},
        {"NCCL_TUTTI_REPRODUCIBLE", "1"},
        {"NCCL_TUTTI_RAIL_ALGO", "ring"},
        {"NCCL_TUTTI_BROADCAST_ALGO", "relay"},
    };
    struct job job = {&host_memory, .ranks = 3, .processes = true, .joins_itself = true,
                      .body = differ};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        job.argument = settings[i];
        run_job(job);
    }
    job.body = differ_harmlessly;
    run_job(job);
}

/* Where every rank makes its own id, only its greeting can tell of its release. */
static void greet_from_another_release(struct rank *rank)
{
    struct ticket ticket;
    memcpy(&ticket, &rank->id, sizeof ticket);
    if (rank->rank == 0) {
        require_result(rank_join(rank, NULL), ncclInvalidUsage, "Rank 1 has a Tutti with protocol");
        return;
    }
    struct hello hello = {ticket.token, .rank = 1, .ranks = 2, .version = WIRE_VERSION + 1};
    struct stream root = wire_dial(&ticket.root, &(struct door){.guard = &(struct guard){0}});
    struct failure answer;
    require(wire_send(root, &hello, sizeof hello, patience_of(60)) &&
                wire_receive_frame(root, &(uint32_t){0}, &answer, patience_of(60)) &&
                strstr(answer.text, "Load the same release"),
            "the newer rank was not told");
    stream_hang_up(&root);
}

Test(host, a_rank_of_another_release_is_named)
{
    run_job((struct job){&host_memory, .ranks = 2, .processes = true, .joins_itself = true,
                         .body = greet_from_another_release});
}
