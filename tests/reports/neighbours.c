/* Ranks in containers, and other users of their machine. The namespaces are the test's own. */
#include "tests/reports/support.h"

#include "src/bootstrap/parcel.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OTHER_USER = 54321, CONTAINER = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS };

static bool succeeds(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* For the children that come after. */
static bool make_container(void)
{
    return unshare(CONTAINER | (geteuid() ? CLONE_NEWUSER : 0)) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static void need_containers(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!make_container());
    if (!succeeds(child))
        miss("namespaces");
}

/* Every rank is process 1. Their /dev/shm is tiny, read-only or absent, and their host names are
 * equal or differ. */
static void join_from_a_container(struct rank *rank)
{
    const char *name = rank->rank < 2 ? "twin" : "other.example";
    require(make_container() && sethostname(name, strlen(name)) == 0 &&
                mount("none", rank->rank == 2 ? "/dev" : "/dev/shm", "tmpfs",
                      rank->rank == 1 ? MS_RDONLY : 0, "size=4k") == 0,
            "cannot make a container: %m");
    pid_t child = fork();
    if (child == 0) {
        require_ok(rank_join(rank, NULL));
        require(getpid() == 1 && rank->comm->comm->model.cluster.domains == 1,
                "the containers share no memory");
        run_trials(rank, &(struct trial){ncclInt32, ncclSum, .count = 100000}, 1);
        require_ok(ncclCommDestroy(rank->comm));
    }
    _exit(child != 0 && !succeeds(child));
}

/* Only a process of one thread can make a user namespace. */
static void fork_and_join(struct rank *rank)
{
    pid_t child = fork();
    if (child == 0)
        join_from_a_container(rank);
    require(succeeds(child), "rank %d failed", rank->rank);
}

Test(host, containers_need_no_dev_shm_and_may_look_alike)
{
    need_containers();
    unsetenv("NCCL_CONF_FILE"); /* it may be /dev/null */
    run_job((struct job){&host_memory, .ranks = 3, .processes = true, .joins_itself = true,
                         .body = fork_and_join});
}

static void join_without_room(struct rank *rank)
{
    if (rank->rank == 1)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){65536, 65536});
    require_ok(rank_join(rank, NULL));
    add_up(rank);
}

Test(host, a_lack_of_shared_memory_is_stated_and_survived)
{
    capture_log("WARN");
    run_job((struct job){&host_memory, .ranks = 2, .processes = true, .joins_itself = true,
                         .body = join_without_room});
    const char *log = log_so_far();
    cr_assert(
        strstr(log, "fall back to the network, which is far slower: on rank 1, Cannot reserve ") &&
            strstr(log, "bytes of shared memory: File too large. 65536 are available"),
        "%s", log);
}

/* ---- Other users ---- */

static pid_t fork_as_another_user(void)
{
    pid_t child = fork();
    if (child == 0 && setuid(OTHER_USER) != 0)
        _exit(1);
    return child;
}

static void need_another_user(void)
{
    pid_t child = fork_as_another_user();
    if (child == 0)
        _exit(0);
    if (!succeeds(child))
        cr_skip_test("Only root can become another user.");
}

/* The other user sends more than any queue holds, and has even learnt the token. */
Test(host, a_local_socket_is_closed_to_other_users, .init = need_another_user)
{
    struct token token = {{1, 2}}, guess = {{1, 3}};
    struct parcel parcel;
    uint64_t name, stranger_name;
    int own, stranger;
    cr_assert_eq(parcel_socket_open(token, &own, &name), STATUS_OK);
    pid_t child = fork_as_another_user();
    if (child == 0) {
        bool sent = parcel_socket_open(guess, &stranger, &stranger_name) == STATUS_OK &&
                    parcel_send(stranger, name, token, (struct parcel){666, stranger});
        for (int i = 0; i < 2000; i++) {
            if (i % 100 == 0) /* one socket may have only so many on their way */
                sent &= parcel_socket_open(guess, &stranger, &stranger_name) == STATUS_OK;
            parcel_send(stranger, name, guess, (struct parcel){666, -1});
        }
        _exit(!sent);
    }
    cr_assert(succeeds(child));
    cr_assert(parcel_socket_open(token, &stranger, &stranger_name) == STATUS_OK &&
                  parcel_send(stranger, name, token, (struct parcel){7, -1}),
              "a rank cannot get through");
    cr_assert(parcel_receive(own, token, &parcel) && parcel.label == 7);
    cr_assert(!parcel_receive(own, token, &parcel));
}

/* Rank 1 belongs to the job, but runs as another user. */
static void join_as_two_users(struct rank *rank)
{
    require(rank->rank == 0 || setuid(OTHER_USER) == 0, "cannot change user: %m");
    require_ok(rank_join(rank, NULL));
    require(rank->comm->comm->model.cluster.domains == 2, "two users share memory");
    add_up(rank);
    require_ok(ncclCommDestroy(rank->comm));
    _exit(0); /* sanitizers cannot look into a process that has changed its user */
}

static void look_for_the_arenas_name(struct rank *rank)
{
    char line[512], start[32];
    snprintf(start, sizeof start, "%zx-", (size_t)rank->comm->comm->mapping.arenas[0]);
    FILE *maps = fopen("/proc/self/maps", "re");
    require(maps, "cannot read the mappings: %m");
    while (fgets(line, sizeof line, maps) && strncmp(line, start, strlen(start)) != 0)
        continue;
    fclose(maps);
    require(strstr(line, "/memfd:"), "an arena can be opened by name: %s", line);
}

Test(host, shared_memory_is_closed_to_other_users, .init = need_another_user)
{
    run_job((struct job){&host_memory, .ranks = 2, .body = look_for_the_arenas_name});
    run_job((struct job){&host_memory, .ranks = 2, .processes = true, .joins_itself = true,
                         .body = join_as_two_users});
}
