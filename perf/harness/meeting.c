/* Each task calls on task 0 and takes the next seat in the tree. Its parent has thus come before
 * it, so task 0 can answer at once and hang up: nobody holds more links than a node of the tree
 * has. When all have come, or some never will, the news goes down the tree. */
#include "perf/harness/meeting.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perf/harness/clock.h"

/* Change the numbers when anything that tasks send to each other changes. */
#define GREETING "Tutti bench 2?"
#define ANSWER "Tutti bench 2!"

enum {
    PATIENCE_SECONDS = 30, /* unless -T says otherwise */
    GRACE_SECONDS = 3,     /* for an answer, and for latecomers to hear of a refusal */
    TEXT_BYTES = 640,
};

struct hello {
    char greeting[16];
    uint64_t token;
    char program[32];
    int task, ntasks;
    int port; /* on which it awaits its children */
    struct options options;
};

struct seat {
    int task;
    struct address address; /* without a host if that is task 0's */
};

/* First to one task, and then as news for all. */
struct answer {
    char greeting[16];
    int seated; /* how many tasks have a seat, so the last is that of the one who asked */
    struct seat parent;
    char refusal[TEXT_BYTES];
};

struct meeting {
    const struct job *job;
    struct hello hello;
    double patience;
    struct lobby lobby;
    struct tree tree;
    struct answer news;
};

static int parent_of(int seat)
{
    return (seat - 1) / FAN_OUT;
}

static bool is_task(struct hello *hello)
{
    hello->program[sizeof hello->program - 1] = '\0';
    return !strncmp(hello->greeting, GREETING, sizeof hello->greeting) && hello->task > 0 &&
           hello->task < hello->ntasks;
}

static bool receive_answer(int link, double deadline, struct answer *answer)
{
    if (!link_wait(link, deadline) || !link_receive(link, answer, sizeof *answer))
        return false;
    answer->refusal[TEXT_BYTES - 1] = '\0';
    answer->parent.address.host[sizeof answer->parent.address.host - 1] = '\0';
    return !strncmp(answer->greeting, ANSWER, sizeof answer->greeting);
}

/* Returns the link of the next task to call, or -1 at the deadline. Strangers are turned away. */
static int next_caller(struct meeting *meeting, double deadline, struct hello *hello,
                       struct address *from)
{
    static const struct answer turned_away = {
        ANSWER, .refusal = "the meeting belongs to a job with another token. Give each job its own "
                           "--rendezvous, and all its ranks the same NCCL_TUTTI_JOB_TOKEN"};
    int link;

    while ((link = lobby_next(&meeting->lobby, deadline, hello, sizeof *hello, from)) >= 0) {
        if (is_task(hello) && hello->token == meeting->hello.token)
            return link;
        if (is_task(hello))
            link_send(link, &turned_away, sizeof turned_away);
        close(link);
    }
    return -1;
}

/* ---- Task 0 ---- */

static void compare(const struct hello *ours, const struct hello *theirs, const bool *present,
                    char *refusal)
{
    const char *flag = options_difference(&ours->options, &theirs->options);

    if (theirs->ntasks != ours->ntasks)
        snprintf(refusal, TEXT_BYTES,
                 "rank %d was started as one of %d ranks, and rank 0 as one of %d. Give all the "
                 "same size, and each job its own --rendezvous",
                 theirs->task, theirs->ntasks, ours->ntasks);
    else if (present[theirs->task])
        snprintf(refusal, TEXT_BYTES,
                 "two processes are rank %d. Give each its own rank, and each job its own "
                 "--rendezvous",
                 theirs->task);
    else if (strcmp(theirs->program, ours->program) != 0)
        snprintf(refusal, TEXT_BYTES, "rank %d runs %s, and rank 0 runs %s", theirs->task,
                 theirs->program, ours->program);
    else if (flag)
        snprintf(refusal, TEXT_BYTES,
                 "ranks 0 and %d were started with different values of %s. Give all ranks the "
                 "same flags",
                 theirs->task, flag);
}

static void name_the_missing(struct meeting *meeting, const bool *present)
{
    const struct job *job = meeting->job;
    char list[128] = "";
    int missing = 0, used = 0;

    for (int task = 1; task < job->ntasks; task++)
        if (!present[task] && ++missing <= 8)
            used += snprintf(list + used, sizeof list - used, " %d", task);
    snprintf(meeting->news.refusal, TEXT_BYTES,
             "%d of %d ranks did not come to %s port %d within %.0f s. Missing:%s%s. Check that "
             "they were started and can reach that address, or wait longer with -T",
             missing, job->ntasks, job->rendezvous.host, job->rendezvous.port, meeting->patience,
             list, missing > 8 ? " ..." : "");
}

/* After a refusal, callers get no seat, but are told why. */
static void answer_caller(struct meeting *meeting, int link, struct seat caller, struct seat *seats)
{
    struct answer *news = &meeting->news;

    if (address_is_loopback(&caller.address))
        caller.address.host[0] = '\0';
    if (!*news->refusal) {
        news->parent = seats[parent_of(news->seated)];
        seats[news->seated++] = caller;
    }
    link_send(link, news, sizeof *news);
    if (!*news->refusal && news->parent.task == 0)
        meeting->tree.children[meeting->tree.nchildren++] = (struct neighbour){link, caller.task};
    else
        close(link);
}

static void host_meeting(struct meeting *meeting)
{
    int ntasks = meeting->job->ntasks;
    struct seat *seats = calloc(ntasks, sizeof *seats);
    bool *present = calloc(ntasks, sizeof *present);
    char *refusal = meeting->news.refusal;

    if (!seats || !present)
        refuse("there is no memory for a list of %d ranks", ntasks);
    meeting->news.seated = 1;
    for (int come = 1; come < ntasks; come++) {
        double deadline = clock_seconds() + (*refusal ? GRACE_SECONDS : meeting->patience);
        struct hello hello;
        struct address from;
        int link = next_caller(meeting, deadline, &hello, &from);

        if (link < 0)
            break;
        if (!*refusal)
            compare(&meeting->hello, &hello, present, refusal);
        if (!*refusal)
            present[hello.task] = true;
        from.port = hello.port;
        answer_caller(meeting, link, (struct seat){hello.task, from}, seats);
    }
    if (!*refusal && meeting->news.seated < ntasks)
        name_the_missing(meeting, present);
    free(seats);
    free(present);
}

/* ---- The other tasks ---- */

/* Task 0 may start after us, and its name may not resolve until it has. */
static int call_task_0(const struct meeting *meeting, struct answer *answer)
{
    const struct address *address = &meeting->job->rendezvous;
    double deadline = clock_seconds() + meeting->patience;
    const char *problem = "";

    for (int pause = 10000; clock_seconds() < deadline; pause += pause < 500000 ? pause : 0) {
        int link = link_connect(address, &meeting->hello, sizeof meeting->hello, &problem);
        if (link >= 0) {
            if (receive_answer(link, deadline + GRACE_SECONDS, answer))
                return link;
            problem = "what listens there does not answer as this benchmark";
            close(link);
        }
        usleep(pause);
    }
    refuse("rank %d cannot reach rank 0 at %s port %d within %.0f s: %s. Check that rank 0 runs "
           "there, name another address with --rendezvous HOST:PORT, or wait longer with -T",
           meeting->job->task, address->host, address->port, meeting->patience, problem);
}

static int call_parent(const struct meeting *meeting, struct seat parent)
{
    const char *problem = "";
    int link = -1;

    if (!*parent.address.host)
        memcpy(parent.address.host, meeting->job->rendezvous.host, sizeof parent.address.host);
    for (int attempt = 0; attempt < 3 && link < 0; attempt++)
        link = link_connect(&parent.address, &meeting->hello, sizeof meeting->hello, &problem);
    if (link < 0)
        refuse("rank %d cannot reach rank %d at %s port %d: %s. Hosts must reach each other on "
               "any TCP port",
               meeting->job->task, parent.task, parent.address.host, parent.address.port, problem);
    return link;
}

static void admit_children(struct meeting *meeting, int seat)
{
    double deadline = clock_seconds() + meeting->patience;
    struct tree *tree = &meeting->tree;

    while (tree->nchildren < FAN_OUT &&
           seat * FAN_OUT + 1 + tree->nchildren < meeting->news.seated) {
        struct hello hello;
        struct address from;
        int link = next_caller(meeting, deadline, &hello, &from);

        if (link < 0)
            refuse("a rank that reached rank 0 has not reached rank %d; see its message",
                   meeting->job->task);
        tree->children[tree->nchildren++] = (struct neighbour){link, hello.task};
    }
}

static void attend_meeting(struct meeting *meeting)
{
    struct answer answer;
    int link = call_task_0(meeting, &answer);

    if (*answer.refusal)
        refuse("%s", answer.refusal);
    if (answer.parent.task != 0) {
        close(link);
        link = call_parent(meeting, answer.parent);
    }
    meeting->tree.parent = (struct neighbour){link, answer.parent.task};
    /* Task 0 keeps the time. */
    if (!receive_answer(link, INFINITY, &meeting->news))
        refuse("rank %d lost contact with rank %d before all ranks had met", meeting->job->task,
               answer.parent.task);
    admit_children(meeting, answer.seated - 1);
}

struct tree meet(const struct job *job, const char *program, const struct options *options)
{
    struct meeting meeting = {
        .job = job,
        .hello = {GREETING, job->token, .task = job->task, .ntasks = job->ntasks,
                  .options = *options},
        .patience = options->timeout ? (double)options->timeout : PATIENCE_SECONDS,
        .tree.parent.link = -1,
        .news.greeting = ANSWER,
    };
    struct address own = job->rendezvous;

    if (job->ntasks == 1)
        return meeting.tree;
    if (job->task != 0)
        own.port = 0;
    meeting.lobby.listener = link_listen(&own);
    if (meeting.lobby.listener < 0)
        refuse("rank %d cannot listen on port %d: %s. Choose another with --rendezvous HOST:PORT",
               job->task, own.port, strerror(errno));
    if (job->task == 0 && !job->token)
        fprintf(stderr,
                "%s: warning: anyone who can reach port %d can join this run. Give all ranks the "
                "same random text in NCCL_TUTTI_JOB_TOKEN\n",
                program, own.port);
    snprintf(meeting.hello.program, sizeof meeting.hello.program, "%s", program);
    meeting.hello.port = own.port;
    meeting.hello.options.json_path = meeting.hello.options.rendezvous = NULL;
    meeting.hello.options.html_path = meeting.hello.options.against = NULL;

    (job->task == 0 ? host_meeting : attend_meeting)(&meeting);
    lobby_close(&meeting.lobby);
    for (int i = 0; i < meeting.tree.nchildren; i++)
        link_send(meeting.tree.children[i].link, &meeting.news, sizeof meeting.news);
    if (*meeting.news.refusal)
        refuse("%s", meeting.news.refusal);
    return meeting.tree;
}
