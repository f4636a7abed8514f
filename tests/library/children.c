/* A rank's child processes, such as data loaders and compilers, neither harm it nor hold its files.
 */
#include "tests/support/trial.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DESCRIPTORS = 1024 };

static int count_descriptors(int flags)
{
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        count += fcntl(descriptor, F_GETFD) == flags;
    return count;
}

static void open_and_count(struct rank *rank)
{
    int inherited = count_descriptors(0), private = count_descriptors(FD_CLOEXEC);
    require_ok(rank_join(rank, NULL));
    require(count_descriptors(FD_CLOEXEC) > private, "the communicator has no descriptor to test");
    require(count_descriptors(0) == inherited, "a descriptor would survive exec");
}

TestOnBoth(descriptors_close_on_exec)
{
    run_job((struct job){memory, .ranks = 4, .processes = true, .joins_itself = true,
                         .body = open_and_count});
}

/* CUDA refuses every call in the child, so its question also shows that none is made. */
static void fork_in_mid_call(struct rank *rank)
{
    struct trial trial = {ncclInt32, ncclSum, .count = 5000};
    trial_prepare(rank, &trial);
    trial_issue(rank, &trial);

    pid_t child = fork();
    if (child == 0) {
        ncclResult_t pending = ncclInternalError;
        exit(ncclCommGetAsyncError(rank->comm, &pending) || pending);
    }
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0, "the child's status is %d", status);
    trial_check(rank, &trial);
    trial_release(rank, &trial);

    struct rank half = *rank;
    half.ranks = 2;
    half.rank = rank->rank % 2;
    require_ok(ncclCommSplit(rank->comm, rank->rank / 2, 0, &half.comm, NULL));
    run_trials(&half, &(struct trial){ncclInt32, ncclSum, .count = 9}, 1);
    require_ok(ncclCommDestroy(half.comm));
}

TestOnBoth(a_forked_child_may_exit)
{
    run_job((struct job){memory, .ranks = 4, .processes = true, .body = fork_in_mid_call});
}
