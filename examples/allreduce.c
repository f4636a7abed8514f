/* Four processes sum their numbers in host memory, so this needs no GPU. On GPUs, make the
 * communicator with ncclCommInitRank, and pass device buffers and a stream.
 *
 *     cc allreduce.c $(pkg-config --cflags --libs tutti) && ./a.out
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tutti.h>
#include <unistd.h>

enum { RANKS = 4 };

static void require(int holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static void check(ncclResult_t result)
{
    if (result != ncclSuccess) {
        fprintf(stderr, "%s\n", ncclGetLastError(NULL));
        exit(EXIT_FAILURE);
    }
}

static void run_rank(int rank, ncclUniqueId id)
{
    ncclComm_t comm;
    float value = (float)rank + 1;
    check(tuttiCommInitHost(&comm, RANKS, id, rank, NULL));
    check(ncclAllReduce(&value, &value, 1, ncclFloat, ncclSum, comm, NULL));
    printf("Rank %d has the sum %g\n", rank, value);
    check(ncclCommDestroy(comm));
}

int main(void)
{
    /* Rank 0 makes the id, and the others may get it by any means. */
    ncclUniqueId id;
    int ends[2];
    require(pipe(ends) == 0, "pipe");
    for (int rank = 1; rank < RANKS; rank++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0) {
            close(ends[1]);
            require(read(ends[0], &id, sizeof id) == sizeof id, "read");
            run_rank(rank, id);
            return EXIT_SUCCESS;
        }
    }
    check(ncclGetUniqueId(&id));
    for (int rank = 1; rank < RANKS; rank++)
        require(write(ends[1], &id, sizeof id) == sizeof id, "write");
    run_rank(0, id);

    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status;
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
