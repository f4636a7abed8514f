#include "src/bootstrap/root.h"

#include "src/base/log.h"
#include "src/base/span.h"
#include "src/base/thread.h"
#include "src/bootstrap/tree.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The top of the tree is the first guest. The others are ranks on the way to their parents: if one
 * of those dies, only the root can notice. While there is no room, ranks wait in the backlog. */
enum { TOP, MAX_GUESTS = 16 };

enum { LONGEST_POLL_MS = 1000, SUSPICION_MS = 30000 };

enum progress { ABSENT, ARRIVED, LINKED };

struct root {
    struct ticket ticket;
    struct guard guard;
    struct token token;
    struct lobby *lobby;
    struct branch guests[MAX_GUESTS];

    /* From the first hello on. */
    uint32_t ranks, arrived, linked;
    struct patience patience;
    int64_t began_ms;
    uint8_t *progress; /* by rank */
    struct place {
        uint32_t rank;
        union address listener;
    } *places;

    struct failure failure;
    bool given_up; /* on ranks that have yet to arrive, too */
};

__attribute__((format(printf, 3, 4))) static void end_with(struct root *root, enum status status,
                                                           const char *format, ...)
{
    struct failure *failure = &root->failure;
    if (failure->status != STATUS_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    failure->status = status;
    for (struct branch *guest = root->guests; guest < root->guests + MAX_GUESTS; guest++) {
        wire_send_failure(guest->stream, failure);
        stream_hang_up(&guest->stream);
    }
}

static void break_down(struct root *root, enum status status)
{
    end_with(root, status, "The rendezvous at %s failed: %s", address_show(&root->ticket.root).text,
             failure_text());
    root->given_up = true;
}

static struct branch *vacancy(struct root *root)
{
    for (struct branch *guest = root->guests; guest < root->guests + MAX_GUESTS; guest++)
        if (guest->stream.socket < 0)
            return guest;
    return NULL;
}

static enum status begin(struct root *root, const struct hello *first)
{
    root->progress = calloc(first->ranks, sizeof *root->progress);
    root->places = calloc(first->ranks, sizeof *root->places);
    if (!root->progress || !root->places)
        return fail_out_of_memory();
    root->ranks = first->ranks;
    root->began_ms = now_ms();
    root->patience = patience_of(first->timeout_seconds);
    return STATUS_OK;
}

static void check_hello(struct root *root, const struct hello *hello)
{
    if (hello->version != WIRE_VERSION)
        end_with(root, STATUS_USAGE,
                 "Rank %u has a Tutti with protocol %u, but the rendezvous has %d. Load the same "
                 "release on every rank.",
                 hello->rank, hello->version, WIRE_VERSION);
    else if (hello->guard != root->guard.kind)
        end_with(root, STATUS_USAGE,
                 "Of rank %u and the rendezvous, only one may talk in clear between "
                 "hosts. " GUARD_NEEDS_KEY,
                 hello->rank);
    else if (hello->ranks != root->ranks)
        end_with(root, STATUS_USAGE,
                 "Rank %u says that there are %u ranks, but an earlier rank said %u. Give all "
                 "ranks the same count.",
                 hello->rank, hello->ranks, root->ranks);
    else if (root->progress[hello->rank] != ABSENT)
        end_with(root, STATUS_USAGE,
                 "Two callers claim rank %u. Give each its own rank, and each communicator its own "
                 "%s.",
                 hello->rank, root->ticket.fixed ? "turn at NCCL_COMM_ID" : "unique id");
}

static void note_linked(struct root *root, uint32_t rank)
{
    root->progress[rank] = LINKED;
    root->linked++;
}

/* A rank on this host takes the same detours, so a caller finds it where it found the root. */
static union address as_seen_by(const struct root *root, int caller, union address listener)
{
    union address found;
    memset(&found, 0, sizeof found);
    if (!root->ticket.detours.all->any.sa_family ||
        !address_same_host(&listener, &root->ticket.root) ||
        getsockname(caller, &found.any, &(socklen_t){sizeof found}) != 0)
        return listener;
    address_set_port(&found, address_port(&listener));
    return found;
}

static void introduce(struct root *root, struct stream stream, const struct hello *hello,
                      uint32_t place)
{
    root->places[place] = (struct place){hello->rank, hello->listener};
    const struct place *parent = &root->places[tree_parent_of(place)];
    struct introduction introduction = {
        .token = root->token,
        .left_ms = root->patience.until_ms - now_ms(),
        .timeout_seconds = root->patience.seconds,
        .place = place,
        .parent_rank = parent->rank,
        .parent = as_seen_by(root, stream.socket, parent->listener),
    };
    /* If this fails, the reason is there to be read. */
    wire_send_frame(stream, &introduction, sizeof introduction, patience_of(1));
    *vacancy(root) = (struct branch){stream, .rank = hello->rank};
    if (place == TOP)
        note_linked(root, hello->rank);
}

/* False if the caller is to be sent away. */
static bool admit(struct root *root, struct stream stream, const struct hello *hello)
{
    bool failed = root->failure.status != STATUS_OK;
    root->given_up |= hello->ranks == 0 && (failed || (root->arrived == 0 && !root->ticket.fixed));
    if (hello->rank >= hello->ranks || hello->ranks > WIRE_MAX_RANKS)
        return false;
    enum status status = root->ranks ? STATUS_OK : begin(root, hello);
    if (status != STATUS_OK)
        break_down(root, status);
    /* This rank has been told, and is now making its next communicator. It will call again. */
    bool known = hello->rank < root->ranks;
    if (failed && root->ticket.fixed && known && root->progress[hello->rank] != ABSENT)
        return false;

    check_hello(root, hello);
    if (known)
        root->progress[hello->rank] = ARRIVED;
    uint32_t place = root->arrived++;
    if (root->failure.status == STATUS_OK)
        introduce(root, stream, hello, place);
    else
        wire_send_failure(stream, &root->failure);
    return root->failure.status == STATUS_OK;
}

static void hear_guest(struct root *root, struct branch *guest)
{
    uint32_t bytes;
    struct failure failure;
    if (!wire_receive_frame(guest->stream, &bytes, &failure, patience_of(WIRE_CALL_SECONDS))) {
        if (stream_fault(errno))
            end_with(root, STATUS_REMOTE, "Rank %u's connection to the rendezvous failed. %s",
                     guest->rank, stream_fault(errno));
        else
            end_with(root, STATUS_REMOTE, TREE_WENT_AWAY, guest->rank);
    } else if (failure.status != STATUS_OK) {
        end_with(root, failure.status, "%s", failure.text);
    } else if (guest != &root->guests[TOP]) {
        note_linked(root, guest->rank);
        stream_hang_up(&guest->stream);
    }
}

static unsigned watch_guests(const struct root *root, struct pollfd watched[MAX_GUESTS])
{
    for (unsigned i = 0; i < MAX_GUESTS; i++)
        watched[i] = (struct pollfd){root->guests[i].stream.socket, POLLIN, 0};
    return MAX_GUESTS;
}

static void hear_guests(struct root *root, const struct pollfd watched[MAX_GUESTS])
{
    for (unsigned i = 0; i < MAX_GUESTS; i++)
        if (watched[i].revents && root->guests[i].stream.socket >= 0)
            hear_guest(root, &root->guests[i]);
}

/* At a fixed address, a rank that calls twice may have failed and begun again. Its cause is then on
 * its way here, and the second call must not be blamed in its place. */
static void await_cause(struct root *root, const struct hello *hello)
{
    enum { CAUSE_SECONDS = 2 };
    if (!root->ticket.fixed || hello->rank >= smaller(root->ranks, hello->ranks) ||
        root->progress[hello->rank] == ABSENT)
        return;
    struct patience patience = patience_of(CAUSE_SECONDS);
    struct pollfd watched[MAX_GUESTS];
    while (root->failure.status == STATUS_OK &&
           patience_poll(patience, watched, watch_guests(root, watched)))
        hear_guests(root, watched);
}

static void take_caller(struct root *root)
{
    struct hello hello;
    struct stream stream;
    struct door door = root_door(&root->ticket, &root->guard);
    enum status status = lobby_take(root->lobby, &door, &hello, &stream);
    if (status == STATUS_REMOTE) { /* a rank has come, and knows of its failure */
        end_with(root, status, "%s", failure_text());
        root->arrived++;
    } else if (status != STATUS_OK) {
        break_down(root, status);
    } else if (stream.socket >= 0) {
        await_cause(root, &hello);
        if (!admit(root, stream, &hello))
            stream_hang_up(&stream);
    }
}

/* Long runs are shown as ranges, and what finds no room is counted. */
static void list_missing(const struct root *root, char *list, size_t capacity)
{
    enum { SHORTEST_RANGE = 8 };
    uint32_t unlisted = root->ranks - root->linked;
    for (uint32_t rank = 0; rank < root->ranks; rank++) {
        uint32_t run = 0;
        while (rank + run < root->ranks && root->progress[rank + run] != LINKED)
            run++;
        if (run == 0)
            continue;
        if (span_of(list).length + sizeof ", 99999-99999 and 99999 more" > capacity) {
            text_append(list, capacity, " and %u more", unlisted);
            return;
        }
        text_append(list, capacity, "%s%u", *list ? ", " : "", rank);
        unlisted--;
        if (run >= SHORTEST_RANGE) {
            rank += run - 1;
            unlisted -= run - 1;
            text_append(list, capacity, "-%u", rank);
        }
    }
}

/* What the guard may have to do with ranks that are missing. */
static const char *suspicion(const struct root *root)
{
    if (root->guard.kind == GUARD_LOOPBACK)
        return " Are they on other hosts? " GUARD_NEEDS_KEY;
    return lobby_refused_a_key(root->lobby)
               ? " A caller was turned away for its TLS key. See NCCL_TUTTI_KEY_FILE."
               : "";
}

static void time_out(struct root *root)
{
    char missing[FAILURE_BYTES * 3 / 4] = "";
    list_missing(root, missing, sizeof missing - strlen(suspicion(root)));
    end_with(root, STATUS_TIMEOUT,
             TREE_TIMED_OUT ". Start them, or raise NCCL_TUTTI_INIT_TIMEOUT.%s",
             root->patience.seconds, missing, suspicion(root));
    root->given_up = true;
}

/* Ranks on other hosts have failed at once, but have no way to say so here. */
static void warn_of_other_hosts(const struct root *root)
{
    if (root->guard.kind == GUARD_LOOPBACK && root->ranks && root->failure.status == STATUS_OK &&
        now_ms() > root->began_ms + SUSPICION_MS)
        log_once(LOG_WARNING, "Init is still waiting for some ranks.%s", suspicion(root));
}

static void serve_once(struct root *root)
{
    struct pollfd watched[MAX_GUESTS + LOBBY_SOCKETS];
    unsigned count = watch_guests(root, watched);
    if (vacancy(root))
        count += lobby_watch(root->lobby, watched + count);

    int64_t left_ms = root->patience.until_ms - now_ms();
    if (left_ms <= 0) {
        time_out(root);
        return;
    }
    warn_of_other_hosts(root);
    if (poll(watched, count, (int)smaller(left_ms, LONGEST_POLL_MS)) < 0 && errno != EINTR)
        break_down(root, fail(STATUS_SYSTEM, "Cannot poll: %m. Raise `ulimit -n`."));

    hear_guests(root, watched);
    if (vacancy(root))
        take_caller(root);
}

/* After a failure it stays for the ranks that have yet to arrive, so that they learn the cause. */
static bool has_work(const struct root *root)
{
    uint32_t served = root->failure.status == STATUS_OK ? root->linked : root->arrived;
    return !root->given_up && (root->ranks == 0 || served < root->ranks);
}

static void root_free(struct root *root)
{
    lobby_close(&root->lobby);
    free(root->progress);
    free(root->places);
    guard_wipe(&root->guard);
    free(root);
}

/* No rank gets through its first round before the top has been released, so by then the port is
 * free for the next rendezvous, and this process may end. */
static void *serve(void *argument)
{
    struct root *root = argument;
    while (has_work(root))
        serve_once(root);
    struct stream top = root->guests[TOP].stream;
    root_free(root);
    if (top.socket >= 0)
        wire_send_frame(top, NULL, 0, patience_of(1));
    stream_hang_up(&top);
    return NULL;
}

enum status root_start(struct ticket *ticket, const struct guard *guard, bool is_guess)
{
    struct root *root = calloc(1, sizeof *root);
    if (!root)
        return fail_out_of_memory();
    root->guard = *guard;
    root->patience = patience_of(0);
    for (unsigned i = 0; i < MAX_GUESTS; i++)
        root->guests[i].stream = NO_STREAM;

    enum status status = random_fill(&root->token, sizeof root->token);
    if (status == STATUS_OK)
        status = lobby_open(&ticket->root, guard, sizeof(struct hello), &root->lobby);
    if (status == STATUS_OK && is_guess)
        ticket->detours = lobby_add_detours(root->lobby, guard);
    root->ticket = *ticket;
    if (status == STATUS_OK)
        status = thread_start(serve, root, NULL);
    if (status != STATUS_OK)
        root_free(root);
    return status;
}
