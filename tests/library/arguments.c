/* Bad input gets NCCL's code for it and a sentence that names the cause. */
#include "tests/support/trial.h"

#include "src/api/handle.h"

#include <criterion/criterion.h>

#define require_invalid(call, text) require_result(call, ncclInvalidArgument, text)

static void init_badly(struct rank *rank)
{
    ncclComm_t comm = (ncclComm_t)rank;
    ncclUniqueId id = rank->id, blank = {0};
    require_invalid(ncclGetVersion(NULL), "version is NULL");
    require_invalid(ncclGetUniqueId(NULL), "uniqueId is NULL");
    require_invalid(ncclCommInitRank(NULL, 1, id, 0), "comm is NULL");
    require_invalid(ncclCommInitRank(&comm, 0, id, 0), "at least 1");
    require(!comm, "a failed init left a handle");
    require_invalid(ncclCommInitRank(&comm, 2, id, 2), "rank is 2");
    require_invalid(ncclCommInitRank(&comm, 2, id, -1), "rank is -1");
    require_invalid(ncclCommInitRank(&comm, 2, blank, 0), "did not come from");
    require_result(ncclCommInitRank(&comm, 16385, id, 0), ncclInvalidUsage, "The limit is 16384");
    require_invalid(ncclCommInitAll(NULL, 1, NULL), "comm is NULL");
    require_invalid(ncclCommInitAll(&comm, -1, NULL), "at least 1");
    require_invalid(ncclCommInitAll(&comm, 1, (int[]){-1}), "devlist[0] is -1");
    require_ok(rank_join(rank, NULL));
}

Test(host, bad_init_arguments)
{
    run_alone(&host_memory, init_badly);
}

static void configure_badly(struct rank *rank)
{
    const ncclConfig_t clean = NCCL_CONFIG_INITIALIZER;
    ncclConfig_t config = {0};
    require_invalid(rank_join(rank, &config), "NCCL_CONFIG_INITIALIZER");
    config = clean;
    config.maxCTAs = 0;
    require_invalid(rank_join(rank, &config), "config.maxCTAs is 0");
    config.maxCTAs = 2;
    config.minCTAs = 3;
    require_invalid(rank_join(rank, &config), "minCTAs (3) is above");

    /* To a caller of 2.30.0, the last field is padding. */
    config = clean;
    config.graphStreamOrdering = 99;
    require_invalid(rank_join(rank, &config), "config.graphStreamOrdering is 99");
    config.version = NCCL_VERSION(2, 30, 0);
    require_ok(rank_join(rank, &config));
}

Test(host, bad_config)
{
    run_alone(&host_memory, configure_badly);
}

/* Each struct ends where its allocation does, and what lies past its version is out of range. */
static void configure_as_every_release(struct rank *rank)
{
    static const struct {
        unsigned minor;
        size_t bytes, known;
    } releases[] = {{14, 24, 20}, {17, 40, 40}, {18, 48, 44}, {25, 48, 48}, {27, 72, 72},
                    {28, 80, 80}, {29, 88, 88}, {30, 96, 92}, {32, 120, 96}};
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        ncclConfig_t clean = NCCL_CONFIG_INITIALIZER;
        clean.size = releases[i].bytes;
        clean.version = NCCL_VERSION(2, releases[i].minor, 0);
        clean.maxCTAs = 3;
        void *config = memset(host_memory.allocate(clean.size), 0x90, clean.size);
        memcpy(config, &clean, releases[i].known);

        require_ok(ncclGetUniqueId(&rank->id));
        require_ok(rank_join(rank, config));
        require(rank->comm->comm->options.max_lanes == (releases[i].minor < 17 ? 0 : 3),
                "maxCTAs of 2.%u was misread", releases[i].minor);
        require_ok(ncclCommDestroy(rank->comm));
        free(config);
    }
    rank->comm = NULL;
}

Test(host, configs_of_every_release)
{
    run_alone(&host_memory, configure_as_every_release);
}

static void configure_calls(struct rank *rank)
{
    const ncclCollConfig_t clean = NCCL_COLLCONFIG_INITIALIZER;
    ncclCollConfig_t config = {0};
#define GATHER_NOTHING ncclAllGatherConfig(NULL, NULL, 0, ncclInt8, rank->comm, NULL, &config)
    require_invalid(GATHER_NOTHING, "NCCL_COLLCONFIG_INITIALIZER");
    config = clean;
    config.minCTAs = 0;
    require_invalid(GATHER_NOTHING, "config.minCTAs is 0");
    config = clean;
    config.algSelection = "RING,twoshot";
    require_invalid(GATHER_NOTHING, "Use direct-flag, direct, or set forceAlgSelection to 0");
    config.size = offsetof(ncclCollConfig_t, algSelection);
    require_ok(GATHER_NOTHING);

    config = clean;
    config.algSelection = "ring, TwoShot";
    config.forceAlgSelection = 0;
    config.maxCTAs = 1;
    struct trial trials[MESSAGE];
    for (enum kind kind = 0; kind < MESSAGE; kind++)
        trials[kind] =
            (struct trial){ncclInt32, .count = 301, .kind = kind, .root = 1, .config = &config};
    run_trials(rank, trials, COUNT_OF(trials));
}

TestOnBoth(calls_take_configs)
{
    run_job((struct job){memory, .ranks = 3, .body = configure_calls});
}

/* NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): that is what is being tested */

static void call_badly(struct rank *rank)
{
    ncclComm_t comm = rank->comm;
    float *data = rank->memory->allocate(64);
    uint64_t not_a_comm[8] = {0};
    require_invalid(ncclAllReduce(data, data, 1, ncclFloat, ncclSum, NULL, NULL), "comm is NULL");
    require_invalid(ncclAllReduce(data, data, 1, ncclFloat, ncclSum, (ncclComm_t)not_a_comm, NULL),
                    "not a Tutti communicator");
    require_invalid(ncclAllReduce(NULL, data, 1, ncclFloat, ncclSum, comm, NULL),
                    "sendbuff is NULL");
    require_invalid(ncclAlltoAll(data, NULL, 1, ncclFloat, comm, NULL), "recvbuff is NULL");
    require_invalid(ncclAlltoAll(data, data + 8, 1, ncclNumTypes, comm, NULL), "datatype 12");
    require_invalid(ncclAllReduce(data, data, 1, (ncclDataType_t)-1, ncclSum, comm, NULL),
                    "datatype -1");
    require_invalid(ncclAllReduce(data, data, 1, ncclFloat, ncclNumOps, comm, NULL), "op 5");
    require_invalid(ncclAllReduce(data, data, SIZE_MAX / 2, ncclFloat, ncclSum, comm, NULL),
                    "more than memory");
    require_invalid(ncclAlltoAll(data, data, SIZE_MAX / 3, ncclInt8, comm, NULL),
                    "more than memory");
    require_invalid(ncclAllReduce(data, data + 1, 2, ncclFloat, ncclSum, comm, NULL), "overlap");
    require_invalid(ncclAlltoAll(data + 3, data, 2, ncclFloat, comm, NULL), "overlap");
    require_invalid(ncclAllGather(data + (rank->rank ? 0 : 2), data, 2, ncclFloat, comm, NULL),
                    "this rank's block of the longer");
    require_invalid(ncclReduceScatter(data, data + 1, 2, ncclFloat, ncclSum, comm, NULL),
                    "overlap");
    require_invalid(ncclBcast(data, 1, ncclFloat, 2, comm, NULL), "root is 2");
    require_invalid(ncclGather(data, NULL, 1, ncclFloat, rank->rank, comm, NULL),
                    "recvbuff is NULL");
    require_invalid(ncclSend(data, 1, ncclFloat, -1, comm, NULL), "peer is -1");
    require_invalid(ncclRecv(NULL, 1, ncclFloat, 0, comm, NULL), "recvbuff is NULL");
    require_invalid(ncclCommCount(comm, NULL), "count is NULL");
    require_invalid(ncclCommUserRank(NULL, &(int){0}), "comm is NULL");
    require_invalid(ncclCommGetAsyncError(comm, NULL), "asyncError is NULL");
    require_invalid(ncclCommRegister(comm, data, 64, NULL), "handle is NULL");
    require_invalid(ncclCommDeregister(comm, data), "was not registered");
    require_invalid(ncclMemAlloc(NULL, 1), "ptr is NULL");
    rank->memory->release(data);

    /* Nothing is read for a count of 0, and none of this has put the ranks out of step. */
    require_ok(ncclAllReduce(NULL, NULL, 0, ncclFloat, ncclSum, comm, NULL));
    require_ok(ncclAlltoAll(NULL, NULL, 0, ncclFloat, comm, NULL));
    run_trials(rank, &(struct trial){ncclFloat, ncclSum, .count = 10}, 1);
}

TestOnBoth(bad_call_arguments)
{
    run_job((struct job){memory, .ranks = 2, .body = call_badly});
}

static void misuse_ops(struct rank *rank)
{
    ncclComm_t comm = rank->comm, other;
    ncclUniqueId id;
    require_ok(ncclGetUniqueId(&id));
    require_ok(tuttiCommInitHost(&other, 1, id, 0, NULL));

    ncclRedOp_t op, other_op;
    float two = 2, data = 1;
    require_invalid(ncclRedOpCreatePreMulSum(&op, NULL, ncclFloat, ncclScalarDevice, comm),
                    "scalar is NULL");
    require_invalid(ncclAllReduce(&data, &data, 1, ncclFloat, op, comm, NULL), "is not one that");
    require_invalid(ncclRedOpCreatePreMulSum(&op, &two, ncclFloat, (ncclScalarResidence_t)2, comm),
                    "residence is 2");
    require_ok(ncclRedOpCreatePreMulSum(&op, &two, ncclFloat, ncclScalarHostImmediate, comm));
    require_ok(
        ncclRedOpCreatePreMulSum(&other_op, &two, ncclFloat, ncclScalarHostImmediate, other));
    require_invalid(ncclAllReduce(&data, &data, 1, ncclInt32, op, comm, NULL),
                    "made for float32, but datatype is int32");
    require_invalid(ncclAllReduce(&data, &data, 1, ncclFloat, op, other, NULL),
                    "for this communicator");
    require_invalid(ncclRedOpDestroy(ncclSum, comm), "op 0");
    require_ok(ncclRedOpDestroy(op, comm));
    require_invalid(ncclRedOpDestroy(op, comm), "has been destroyed");
    require_ok(ncclCommDestroy(other));
}

/* NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange) */

Test(host, bad_operations)
{
    run_job((struct job){&host_memory, .ranks = 1, .body = misuse_ops});
}

static void call_what_is_missing(struct rank *rank)
{
    require_result(ncclCommSuspend(rank->comm, 0), ncclInvalidUsage,
                   "ncclCommSuspend is not implemented");
    require_result(pncclCommResume(rank->comm), ncclInvalidUsage,
                   "ncclCommResume is not implemented");

    require_ok(ncclGroupStart());
    require_result(ncclSignal(0, 0, 0, 0, rank->comm, NULL), ncclInvalidUsage, "ncclSignal");
    require_result(ncclGroupEnd(), ncclInvalidUsage, "ncclSignal");
}

Test(host, missing_calls_fail_by_name)
{
    run_job((struct job){&host_memory, .ranks = 1, .body = call_what_is_missing});
}

Test(host, every_result_has_its_own_phrase)
{
    for (int a = 0; a <= ncclNumResults; a++)
        for (int b = 0; b < a; b++)
            cr_assert_str_neq(ncclGetErrorString(a), ncclGetErrorString(b));
    cr_assert_str_eq(ncclGetErrorString(-1), ncclGetErrorString(ncclNumResults));
}
