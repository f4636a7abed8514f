#include "tests/bootstrap/crowd.h"

#include "src/bootstrap/courier.h"
#include "src/comm/comm.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_SECONDS = 120, SKIPPED = 77, STACK_BYTES = 256 << 10 };

static struct shared {
    char skipped_for[256];
    pthread_barrier_t meeting;
    struct ticket ticket;
} *shared;

void check_status(const char *file, int line, const char *call, enum status status,
                  enum status expected, const char *text)
{
    if (status != expected || strncmp(failure_text(), text, strlen(text)) != 0)
        give_up(file, line, "%s gave %d with \"%s\", but should give %d with \"%s\"", call, status,
                failure_text(), expected, text);
}

void skip_crowd(const char *reason)
{
    require(!getenv("CI"), "%s", reason);
    snprintf(shared->skipped_for, sizeof shared->skipped_for, "%s", reason);
    _exit(SKIPPED);
}

enum status member_join(struct member *member)
{
    return bootstrap_join(&member->ticket, member->rank, member->ranks, member->patience,
                          &member->bootstrap);
}

void member_meet(void)
{
    pthread_barrier_wait(&shared->meeting);
}

static void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);
    require(memory, "out of memory");
    return memory;
}

uint32_t *groups_of(const struct member *member, uint32_t size, bool interleaved)
{
    uint32_t *groups = allocate(member->ranks, sizeof *groups);
    for (uint32_t rank = 0; rank < member->ranks; rank++)
        groups[rank] = interleaved ? rank % size : rank / size;
    return groups;
}

enum status check_allgather(struct bootstrap *bootstrap, size_t bytes)
{
    size_t words = bytes / sizeof(uint32_t);
    uint32_t *mine = allocate(1, bytes), *all = allocate(bootstrap->ranks, bytes);
    for (size_t i = 0; i < words; i++)
        mine[i] = bootstrap->rank * words + i + 1;
    enum status status = bootstrap_allgather(bootstrap, mine, all, bytes);
    for (size_t i = 0; status == STATUS_OK && i < words * bootstrap->ranks; i++)
        require(all[i] == i + 1, "word %zu is %u", i, all[i]);
    free(all);
    free(mine);
    return status;
}

/* Each rank's file holds its name. */
static enum status pass_around(struct courier *courier, int own)
{
    const struct bootstrap *bootstrap = courier->bootstrap;
    uint32_t rank = bootstrap->rank, ranks = bootstrap->ranks;
    for (uint32_t distance = 1; distance < ranks; distance++) {
        int received;
        uint32_t name, sender = bootstrap_rank_name(bootstrap, (rank + ranks - distance) % ranks);
        TRY(courier_pass(courier, own, (rank + distance) % ranks, &received));
        require(pread(received, &name, sizeof name, 0) == sizeof name && name == sender,
                "the wrong file came in place of rank %u's", sender);
        close(received);
    }
    return STATUS_OK;
}

enum status check_courier(struct bootstrap *bootstrap)
{
    struct courier courier;
    TRY(courier_open(bootstrap, &courier));
    uint32_t name = bootstrap_rank_name(bootstrap, bootstrap->rank);
    int own = memfd_create("name", MFD_CLOEXEC);
    require(own >= 0 && write(own, &name, sizeof name) == sizeof name, "no file: %m");
    enum status status = pass_around(&courier, own);
    close(own);
    courier_close(&courier);
    return status;
}

static void descend(struct member *member, struct descent descent, uint32_t rank, uint32_t ranks)
{
    struct comm *child = allocate(1, sizeof *child);
    struct comm_options *options = &child->options;
    struct bootstrap bootstrap;
    options->descent = descent;
    require_ok(descent_resolve(child, member->patience));
    require_ok(failure_restore(&child->early_failure));
    require(options->rank == rank && options->ranks == ranks, "rank %u became %u of %u",
            member->rank, options->rank, options->ranks);
    require_ok(bootstrap_join(&options->ticket, rank, ranks, member->patience, &bootstrap));
    require_ok(check_allgather(&bootstrap, 4));
    bootstrap_leave(&bootstrap, STATUS_OK);
    free(child);
}

void check_descent(struct member *member)
{
    enum { COLORS = 3 };
    uint32_t rank = member->rank, ranks = member->ranks;
    struct comm *parent = allocate(1, sizeof *parent);
    struct mailbox *mailbox = &parent->mailbox;
    parent->options = (struct comm_options){.rank = rank, .ranks = ranks};
    mailbox_init(mailbox);
    require_ok(mailbox_open(mailbox, &member->bootstrap));

    struct descent split = {parent, .splits = true, .choice = {(int)(rank % COLORS), 0}};
    require_ok(mailbox_number(mailbox, ranks, NULL, 0, &split.occasion));
    descend(member, split, rank / COLORS, (ranks - rank % COLORS + COLORS - 1) / COLORS);

    struct descent shrink = {.parent = parent};
    int *even = allocate(ranks, sizeof *even), count = 0;
    for (; 2 * count < (int)ranks; count++)
        even[count] = 2 * count;
    require_ok(mailbox_number(mailbox, ranks, even, count, &shrink.occasion));
    if (rank % 2)
        descend(member, shrink, rank / 2, ranks / 2);
    free(even);
    mailbox_destroy(mailbox);
    free(parent);
}

static void *run_member(void *argument)
{
    struct member *member = argument;
    const struct crowd *crowd = member->crowd;
    member->patience = (struct patience){crowd->seconds ? crowd->seconds : HANG_SECONDS,
                                         .aborted = &member->aborted};
    if (crowd->enter)
        crowd->enter(member);
    if (member->rank == 0)
        require_ok(ticket_make_or_look_up(&shared->ticket));
    member_meet();
    member->ticket = shared->ticket;
    crowd->body(member);
    return NULL;
}

static bool in_child(void)
{
    pid_t child = fork();
    require(child >= 0, "cannot fork: %m");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(2 * HANG_SECONDS);
    }
    return child == 0;
}

static void run_threads(struct member *members, uint32_t ranks)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    if (files.rlim_max < 3 * (rlim_t)ranks + 100 || setrlimit(RLIMIT_NOFILE, &files) != 0)
        skip_crowd("`ulimit -Hn` is too low for so many ranks in one process.");

    pthread_t *threads = allocate(ranks, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    for (uint32_t rank = 0; rank < ranks; rank++)
        require(pthread_create(&threads[rank], &small, run_member, &members[rank]) == 0,
                "no thread");
    for (uint32_t rank = 0; rank < ranks; rank++)
        pthread_join(threads[rank], NULL);
    free(threads);
}

/* If one fails, the others end with this process. */
static void run_processes(struct member *members, uint32_t ranks)
{
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (in_child()) {
            run_member(&members[rank]);
            exit(0);
        }
    }
    for (int status; wait(&status) > 0;) {
        require(!WIFSIGNALED(status), "a rank ended with %s", strsignal(WTERMSIG(status)));
        if (status)
            _exit(1);
    }
}

static _Noreturn void lead(const struct crowd *crowd)
{
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    if (crowd->prepare)
        crowd->prepare(crowd);
    struct member *members = allocate(crowd->ranks, sizeof *members);
    for (uint32_t rank = 0; rank < crowd->ranks; rank++)
        members[rank] = (struct member){crowd, rank, .ranks = crowd->ranks};
    (crowd->threads ? run_threads : run_processes)(members, crowd->ranks);
    free(members);
    exit(0);
}

void run_crowd(struct crowd crowd)
{
    await_complaints();
    shared = share_with_children(sizeof *shared);
    share_barrier(&shared->meeting, crowd.ranks);

    if (in_child())
        lead(&crowd);
    int status;
    cr_assert(wait(&status) > 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
        cr_skip_test("%s", shared->skipped_for);
    cr_assert_eq(status, 0, "%s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : first_complaint());
    munmap(shared, sizeof *shared);
}
