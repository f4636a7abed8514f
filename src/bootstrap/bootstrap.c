#include "src/bootstrap/bootstrap.h"

#include "src/bootstrap/root.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The root should be the one to time out, since it knows who is missing. */
enum { GRACE_SECONDS = 10 };

static uint64_t process_salt;

static void draw_process_salt(void)
{
    random_fill(&process_salt, sizeof process_salt);
}

/* The salt tells machines and containers apart, and the pid tells a child from its parent. */
static uint64_t process_identity(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_process_salt);
    return process_salt + getpid();
}

enum status ticket_make(struct ticket *ticket)
{
    memset(ticket, 0, sizeof *ticket);
    ticket->magic = WIRE_MAGIC;
    ticket->version = WIRE_VERSION;
    ticket->process = process_identity();
    TRY(random_fill(&ticket->token, sizeof ticket->token));
    TRY(address_choose(&ticket->root));
    return root_start(&ticket->root, ticket->token);
}

enum status ticket_check(const struct ticket *ticket)
{
    if (ticket->magic != WIRE_MAGIC)
        return fail(STATUS_ARGUMENT,
                    "The unique id did not come from Tutti's ncclGetUniqueId. Pass all 128 bytes "
                    "unchanged, and load Tutti on every rank.");
    if (ticket->version != WIRE_VERSION)
        return fail(STATUS_USAGE,
                    "The unique id comes from a Tutti with protocol %u, but this one has %d. Load "
                    "the same release on every rank.",
                    ticket->version, WIRE_VERSION);
    return STATUS_OK;
}

void ticket_dismiss(const struct ticket *ticket)
{
    /* To its root, this is a communicator of one rank that has come and gone. */
    struct hello hello = {ticket->token, .ranks = 1};
    int connection = wire_call(&ticket->root, &hello, sizeof hello);
    if (connection >= 0)
        close(connection);
}

enum status bootstrap_join(const struct ticket *ticket, uint32_t rank, uint32_t ranks,
                           struct patience patience, struct bootstrap *bootstrap)
{
    struct hello hello = {ticket->token, rank, ranks, patience.seconds,
                          ticket->process == process_identity()};
    int connection = wire_call(&ticket->root, &hello, sizeof hello);
    if (connection < 0)
        return fail(STATUS_SYSTEM,
                    "Rank %u cannot reach the rendezvous at %s: %m. The process that made the "
                    "unique id must still be running, and an id serves only one communicator.",
                    rank, address_show(&ticket->root).text);
    patience.seconds += patience.seconds ? GRACE_SECONDS : 0;
    *bootstrap = (struct bootstrap){connection, rank, ranks, ticket->token, patience};
    return STATUS_OK;
}

void bootstrap_leave(struct bootstrap *bootstrap, enum status outcome)
{
    if (outcome != STATUS_OK)
        wire_send_frame(bootstrap->socket, outcome, failure_text(), strlen(failure_text()));
    /* Unlike close, this reaches the root even if a forked child holds a copy of the socket. */
    shutdown(bootstrap->socket, SHUT_WR);
    close(bootstrap->socket);
}

static bool await_answer(const struct bootstrap *bootstrap)
{
    bool readable = false;
    for (int64_t began = now_ms(); !readable;)
        if (!patience_poll(&bootstrap->patience, began, bootstrap->socket, &readable))
            return false;
    return true;
}

enum status bootstrap_allgather(struct bootstrap *bootstrap, const void *mine, void *all,
                                size_t bytes)
{
    /* If this fails, the root has hung up, and its reason is there to be read. */
    wire_send_frame(bootstrap->socket, STATUS_OK, mine, bytes);

    struct frame frame;
    struct failure failure;
    if (await_answer(bootstrap) && wire_receive(bootstrap->socket, &frame, sizeof frame)) {
        errno = EPROTO;
        if (frame.status == STATUS_OK && frame.bytes == bytes * bootstrap->ranks &&
            wire_receive(bootstrap->socket, all, frame.bytes))
            return STATUS_OK;
        if (frame.status != STATUS_OK && wire_receive_failure(bootstrap->socket, frame, &failure))
            return fail(failure.status, "%s", failure.text);
    }
    if (errno == ECANCELED)
        return fail(STATUS_USAGE, "Rank %u was aborted while it initialised.", bootstrap->rank);
    if (errno == EAGAIN)
        return fail(STATUS_TIMEOUT, "The process that made the unique id has stopped answering.");
    return fail(STATUS_REMOTE,
                "Rank %u lost the rendezvous: %m. The process that made the unique id must run "
                "until every rank has initialised, and an id serves only one communicator.",
                bootstrap->rank);
}

enum status bootstrap_barrier(struct bootstrap *bootstrap)
{
    return bootstrap_allgather(bootstrap, NULL, NULL, 0);
}

enum status bootstrap_vote(struct bootstrap *bootstrap, enum status mine, struct failure *verdict)
{
    struct failure ballot = {0};
    failure_keep_first(&ballot, mine);
    struct failure *ballots = calloc(bootstrap->ranks, sizeof *ballots);
    if (!ballots)
        return fail_out_of_memory();

    enum status status = bootstrap_allgather(bootstrap, &ballot, ballots, sizeof ballot);
    *verdict = (struct failure){0};
    for (uint32_t rank = 0; rank < bootstrap->ranks && verdict->status == STATUS_OK; rank++) {
        verdict->status = ballots[rank].status;
        snprintf(verdict->text, sizeof verdict->text, "on rank %u, %.480s", rank,
                 ballots[rank].text);
    }
    free(ballots);
    return status;
}
