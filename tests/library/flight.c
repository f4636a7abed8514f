/* What 2 x 4 simulated GPUs hand to their NICs while the double of libibverbs holds those still.
 * Nothing here depends on how fast anything runs. */
#include "src/base/portable.h"
#include "tests/support/trial.h"
#include "tests/verbs/double/control.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20, RANKS = 8, NICS = 8, PATIENCE_MS = 120000 };

static const struct control *control(void)
{
    const struct control *found = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "verbs_double");
    require(found, "run this under tests/verbs/with-double");
    return found;
}

/* By this rank, all to one NIC and from the GPU. */
static uint64_t bytes_posted(void)
{
    uint64_t bytes = 0;
    for (int nic = 0; nic < NICS; nic++) {
        char name[32];
        snprintf(name, sizeof name, "mlx5_%d", nic);
        struct usage usage = control()->usage(name);
        require(!usage.bytes_posted || !bytes, "a rank uses several NICs");
        require(usage.traffic.bytes_from_host == 0, "data went through the host");
        bytes += usage.bytes_posted;
    }
    return bytes;
}

/* All ranks look again once all have got there, so that one which posts more is found too. */
static void require_posted(const struct rank *rank, uint64_t before, uint64_t bytes)
{
    for (int ms = 0; ms < PATIENCE_MS && bytes_posted() - before < bytes; ms += 10)
        usleep(10000);
    rank_meet(rank);
    uint64_t posted = bytes_posted() - before;
    require(posted == bytes, "%" PRIu64 " bytes are posted, not %" PRIu64, posted, bytes);
    rank_meet(rank);
}

static void run_on_2_by_4(void (*body)(struct rank *), const void *argument)
{
    setenv("VERBS_DOUBLE_DEVICES", "8", 1);
    setenv("NCCL_NET", "IB", 1);
    setenv("NCCL_NET_GDR_LEVEL", "SYS", 1); /* simulated GPUs are on no PCI bus */
    setenv("NCCL_TUTTI_PATH_TIMEOUT", "0", 1);
    setenv("NCCL_TUTTI_PROXY_SPIN", "0", 1);
    run_job((struct job){&gpu_memory, RANKS, .processes = true, .hosts = "00001111", .body = body,
                         .argument = argument});
}

/* If all of a call's data is posted before anything has crossed, none of it waits for a crossing:
 * not for data, and not for a grant. */
static void post_all_before_any_arrives(struct rank *rank)
{
    const enum kind kinds[] = {ALLREDUCE, ALLTOALL, ALLGATHER, REDUCESCATTER};
    for (const enum kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        struct trial trial = {ncclBfloat16, ncclSum, KIB / 2 / (*kind == ALLREDUCE ? 1 : RANKS),
                              .kind = *kind};
        uint64_t start = bytes_posted();
        run_trials(rank, &trial, 1);
        uint64_t whole = bytes_posted() - start;
        require(whole > 0, "the call sent nothing");

        trial_prepare(rank, &trial);
        rank_meet(rank);
        control()->pause(true);
        rank_meet(rank);
        trial_issue(rank, &trial);
        require_posted(rank, start + whole, whole);
        control()->pause(false);
        trial_check(rank, &trial);
        require(bytes_posted() == start + 2 * whole, "more data followed");
        trial_release(rank, &trial);
    }
}

Test(flight, a_call_of_1_kib_takes_one_network_hop)
{
    run_on_2_by_4(post_all_before_any_arrives, NULL);
}

struct window {
    enum kind kind;
    uint64_t messages;
};

/* The first host's NICs stand still, so the second can only grant, and what the first then posts
 * is all in flight at once. The rest of the call would only take time. */
static void fill_the_window(struct rank *rank)
{
    enum { BYTES = 64 * MIB, MESSAGE_BYTES = 64 * KIB + 16 };
    const struct window *window = rank->job->argument;
    bool is_held = rank->rank < RANKS / 2;
    void *data = rank->memory->allocate(BYTES);
    run_trials(rank, &(struct trial){ncclBfloat16, ncclSum, .count = KIB}, 1);
    rank_meet(rank);
    control()->pause(is_held);
    uint64_t before = bytes_posted();
    rank_meet(rank);
    require_ok(
        window->kind == ALLREDUCE
            ? ncclAllReduce(data, data, BYTES / 8, ncclInt64, ncclSum, rank->comm, rank->stream)
            : ncclAlltoAll(data, data, BYTES / 8 / RANKS, ncclInt64, rank->comm, rank->stream));
    require_posted(rank, before, is_held ? window->messages * MESSAGE_BYTES : 0);
    require_ok(ncclCommAbort(rank->comm));
    rank->comm = NULL;
    rank->memory->read(&(int){0}, data, sizeof(int), rank->stream);
    rank->memory->release(data);
}

/* The target is 1 MiB, which is 16 messages. */
Test(flight, a_call_of_64_mib_keeps_megabytes_in_flight_on_each_nic)
{
    run_on_2_by_4(fill_the_window, &(struct window){ALLREDUCE, 64});
    run_on_2_by_4(fill_the_window, &(struct window){ALLTOALL, 32});
}
