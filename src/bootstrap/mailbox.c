#include "src/bootstrap/mailbox.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

/* Calls that are under way together, so that hosts which are gone cost one wait for many. */
enum { CALLS_AT_ONCE = 16 };

/* All who wait for a letter knock at its sender, so many do it less often. */
enum { KNOCK_MS = 1000, KNOCKS_PER_MS = 4 };

struct letter {
    LIST_ENTRY(letter) link;
    struct contents {
        struct subject {
            uint64_t left_out; /* a digest */
            uint64_t number;
        } subject;
        struct ticket ticket;
        struct failure failure;
    } contents;
};

_Static_assert(sizeof(struct contents) <= QUERY_BYTES, "a letter fits a greeting");

struct visitor {
    LIST_ENTRY(visitor) link;
    struct stream stream;
    char body[QUERY_BYTES];
};

struct occasion_count {
    LIST_ENTRY(occasion_count) link;
    uint64_t latest;
    bool left_out[];
};

void mailbox_init(struct mailbox *mailbox)
{
    *mailbox = (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static struct stream take_visitor(struct mailbox *mailbox, char body[QUERY_BYTES])
{
    struct visitor *visitor = LIST_FIRST(&mailbox->visitors);
    if (!visitor)
        return NO_STREAM;
    struct stream stream = visitor->stream;
    memcpy(body, visitor->body, QUERY_BYTES);
    LIST_REMOVE(visitor, link);
    mailbox->visitor_count--;
    free(visitor);
    return stream;
}

void mailbox_forget(struct mailbox *mailbox)
{
    lobby_forget(&mailbox->lobby);
    for (struct visitor *each = LIST_FIRST(&mailbox->visitors), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        stream_forget(&each->stream);
        free(each);
    }
    LIST_INIT(&mailbox->visitors);
    mailbox->visitor_count = 0;
}

void mailbox_destroy(struct mailbox *mailbox)
{
    mailbox_forget(mailbox);
    guard_wipe(&mailbox->guard);
    free(mailbox->addresses);
    for (struct letter *each = LIST_FIRST(&mailbox->letters), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
    for (struct occasion_count *each = LIST_FIRST(&mailbox->counts), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
}

enum status mailbox_open(struct mailbox *mailbox, struct bootstrap *bootstrap)
{
    union address own = bootstrap->address;
    mailbox->rank = bootstrap->rank;
    mailbox->ranks = bootstrap->ranks;
    mailbox->guard = bootstrap->tree.guard;
    mailbox->token = bootstrap->token;
    mailbox->own = own;
    mailbox->addresses = calloc(bootstrap->ranks, sizeof own);
    if (!mailbox->addresses)
        return fail_out_of_memory();
    TRY(lobby_open(&own, &mailbox->guard, sizeof(struct greeting), &mailbox->lobby));
    return bootstrap_allgather(bootstrap, &own, mailbox->addresses, sizeof own);
}

enum status mailbox_number(struct mailbox *mailbox, uint32_t ranks, const int *left_out, int count,
                           struct occasion *occasion)
{
    struct occasion_count *fresh = calloc(1, sizeof *fresh + ranks), *known;
    if (!fresh)
        return fail_out_of_memory();
    for (int i = 0; i < count; i++)
        fresh->left_out[left_out[i]] = true;
    LIST_FOREACH (known, &mailbox->counts, link)
        if (memcmp(known->left_out, fresh->left_out, ranks) == 0)
            break;
    if (known) {
        free(fresh);
    } else {
        known = fresh;
        LIST_INSERT_HEAD(&mailbox->counts, known, link);
    }
    *occasion = (struct occasion){known->left_out, ++known->latest};
    return STATUS_OK;
}

static struct subject subject_of(const struct mailbox *mailbox, const struct occasion *occasion)
{
    return (struct subject){digest_of(occasion->left_out, mailbox->ranks), occasion->number};
}

static struct door door_of(const struct mailbox *mailbox, uint32_t rank)
{
    return (struct door){&mailbox->guard, mailbox->token, DOOR_MAILBOX, rank};
}

struct stream mailbox_dial(const struct mailbox *mailbox, uint32_t rank)
{
    struct door door = door_of(mailbox, rank);
    struct stream stream = wire_dial(&mailbox->addresses[rank], &door);
    if (stream.socket >= 0) {
        /* The kernel of a stopped rank goes on answering these probes. */
        setsockopt(stream.socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){2}, sizeof(int));
        setsockopt(stream.socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){2}, sizeof(int));
        setsockopt(stream.socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){CUT_OFF_MS}, sizeof(int));
    }
    return stream;
}

static enum status give_up_on(uint32_t rank, struct patience patience)
{
    if (errno == ECANCELED)
        return fail(STATUS_USAGE, "Aborted while waiting for rank %u of the parent.", rank);
    return fail(STATUS_TIMEOUT,
                "Rank %u of the parent did not make the same split or shrink within %u s. Call it "
                "there too, or raise NCCL_TUTTI_INIT_TIMEOUT.",
                rank, patience.seconds);
}

static enum status fail_to_reach(const struct mailbox *mailbox, uint32_t rank)
{
    if (errno == ECANCELED)
        return fail(STATUS_USAGE, "Aborted while calling rank %u of the parent.", rank);
    if (stream_fault(errno))
        return fail(STATUS_REMOTE, "The call to rank %u of the parent failed. %s", rank,
                    stream_fault(errno));
    return fail(STATUS_REMOTE,
                "Rank %u of the parent cannot be reached at %s: %m. If it has ended, leave it out "
                "with ncclCommShrink.",
                rank, address_show(&mailbox->addresses[rank]).text);
}

/* Ends each call once its letter has gone out, in whatever order the ranks come. */
static void finish_calls(const struct mailbox *mailbox, const uint32_t *ranks, struct stream *calls,
                         unsigned count, struct patience patience, struct failure *unreached)
{
    struct pollfd watched[CALLS_AT_ONCE];
    unsigned waiting;
    do {
        waiting = 0;
        for (unsigned i = 0; i < count; i++) {
            if (stream_flush(calls[i])) {
                stream_hang_up(&calls[i]);
            } else if (errno == EAGAIN) {
                watched[waiting++] = (struct pollfd){calls[i].socket, POLLIN, 0};
            } else {
                failure_keep_first(unreached, fail_to_reach(mailbox, ranks[i]));
                stream_hang_up(&calls[i]);
            }
        }
    } while (waiting && patience_poll(patience, watched, waiting));
    for (unsigned i = 0; i < count; i++) {
        if (calls[i].socket >= 0 && unreached->status == STATUS_OK)
            failure_keep_first(unreached, give_up_on(ranks[i], patience));
        stream_hang_up(&calls[i]);
    }
}

static void send_some(const struct mailbox *mailbox, const uint32_t *ranks, unsigned count,
                      const struct greeting *greeting, struct patience patience,
                      struct failure *unreached)
{
    struct stream calls[CALLS_AT_ONCE];
    struct patience to_connect = patience_limit(patience, WIRE_CALL_SECONDS);
    for (unsigned i = 0; i < count; i++) {
        calls[i] = mailbox_dial(mailbox, ranks[i]);
        if (calls[i].socket < 0)
            failure_keep_first(unreached, fail_to_reach(mailbox, ranks[i]));
    }
    for (unsigned i = 0; i < count; i++) {
        if (calls[i].socket >= 0 && !wire_send(calls[i], greeting, sizeof *greeting, to_connect)) {
            failure_keep_first(unreached, fail_to_reach(mailbox, ranks[i]));
            stream_hang_up(&calls[i]);
        }
    }
    finish_calls(mailbox, ranks, calls, count, patience, unreached);
}

enum status mailbox_send(const struct mailbox *mailbox, const struct occasion *occasion,
                         const struct ticket *ticket, const struct failure *failure,
                         struct patience patience)
{
    struct contents contents = {subject_of(mailbox, occasion), *ticket, *failure};
    struct greeting greeting = {mailbox->token, .is_query = false};
    memcpy(greeting.body, &contents, sizeof contents);
    struct failure unreached = {0};
    patience = patience_begin(patience);
    for (uint32_t rank = 0; rank < mailbox->ranks;) {
        uint32_t some[CALLS_AT_ONCE], count = 0;
        for (; rank < mailbox->ranks && count < CALLS_AT_ONCE; rank++)
            if (rank != mailbox->rank && !occasion->left_out[rank])
                some[count++] = rank;
        send_some(mailbox, some, count, &greeting, patience, &unreached);
    }
    return failure_restore(&unreached);
}

/* One that is turned away calls again. */
static void seat_visitor(struct mailbox *mailbox, const struct greeting *greeting,
                         struct stream stream)
{
    struct visitor *visitor =
        mailbox->visitor_count < MOST_VISITORS ? malloc(sizeof *visitor) : NULL;
    if (!visitor) {
        stream_hang_up(&stream);
        return;
    }
    visitor->stream = stream;
    memcpy(visitor->body, greeting->body, QUERY_BYTES);
    LIST_INSERT_HEAD(&mailbox->visitors, visitor, link);
    mailbox->visitor_count++;
}

static enum status collect_one(struct mailbox *mailbox)
{
    struct greeting greeting;
    struct stream stream;
    struct door door = door_of(mailbox, mailbox->rank);
    TRY(lobby_take(mailbox->lobby, &door, &greeting, &stream));
    if (stream.socket < 0)
        return STATUS_OK;
    if (greeting.is_query) {
        seat_visitor(mailbox, &greeting, stream);
        return STATUS_OK;
    }
    stream_hang_up(&stream);
    struct letter *letter = malloc(sizeof *letter);
    if (!letter)
        return fail_out_of_memory();
    memcpy(&letter->contents, greeting.body, sizeof letter->contents);
    LIST_INSERT_HEAD(&mailbox->letters, letter, link);
    return STATUS_OK;
}

static bool take(struct mailbox *mailbox, struct subject subject, struct contents *contents)
{
    struct letter *letter;
    LIST_FOREACH (letter, &mailbox->letters, link) {
        if (memcmp(&letter->contents.subject, &subject, sizeof subject) == 0) {
            *contents = letter->contents;
            LIST_REMOVE(letter, link);
            free(letter);
            return true;
        }
    }
    return false;
}

/* A call that says nothing, to learn whether a rank is still there. */
struct knock {
    struct stream stream;
    int64_t answered_ms, next_ms;
    int error; /* once it is known to be gone */
};

static void knock_again(const struct mailbox *mailbox, uint32_t rank, struct knock *knock)
{
    if (knock->stream.socket < 0 && now_ms() >= knock->next_ms) {
        knock->stream = mailbox_dial(mailbox, rank);
        if (knock->stream.socket < 0 && errno == ECONNREFUSED)
            knock->error = errno;
        knock->next_ms = now_ms() + KNOCK_MS + mailbox->ranks / KNOCKS_PER_MS;
    }
    if (knock->stream.socket < 0 ||
        poll(&(struct pollfd){knock->stream.socket, POLLOUT, 0}, 1, 0) < 1)
        return;
    int error = 0;
    getsockopt(knock->stream.socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (!error)
        knock->answered_ms = now_ms();
    else if (error == ECONNREFUSED || now_ms() >= knock->answered_ms + CUT_OFF_MS)
        knock->error = error;
    stream_hang_up(&knock->stream);
}

/* Another thread may collect this one's letter, but no poll is long. */
static enum status await_letter(struct mailbox *mailbox, uint32_t sender, struct subject subject,
                                struct patience patience, struct knock *knock,
                                struct contents *contents)
{
    for (patience = patience_begin(patience);;) {
        struct pollfd watched[LOBBY_SOCKETS];
        pthread_mutex_lock(&mailbox->lock);
        enum status status = collect_one(mailbox);
        bool found = take(mailbox, subject, contents);
        unsigned count = lobby_watch(mailbox->lobby, watched);
        pthread_mutex_unlock(&mailbox->lock);
        if (found)
            return STATUS_OK;
        TRY(status);
        if (knock->error && poll(watched, count, 0) == 0) {
            errno = knock->error;
            return fail_to_reach(mailbox, sender);
        }
        knock_again(mailbox, sender, knock);
        if (!patience_poll(patience, watched, count))
            return give_up_on(sender, patience);
    }
}

enum status mailbox_receive(struct mailbox *mailbox, uint32_t sender,
                            const struct occasion *occasion, struct patience patience,
                            struct ticket *ticket)
{
    struct contents contents;
    struct knock knock = {NO_STREAM, now_ms(), .next_ms = now_ms() + KNOCK_MS};
    mailbox->readers++;
    enum status status =
        await_letter(mailbox, sender, subject_of(mailbox, occasion), patience, &knock, &contents);
    mailbox->readers--;
    stream_hang_up(&knock.stream);
    TRY(status);
    if (contents.failure.status != STATUS_OK)
        return fail(STATUS_REMOTE, "Rank %u of the parent failed: %.400s", sender,
                    contents.failure.text);
    *ticket = contents.ticket;
    return STATUS_OK;
}

/* While a letter is awaited, its reader has the lobby. It would sleep through one that another
 * thread collected. */
unsigned mailbox_watch(struct mailbox *mailbox, struct pollfd sockets[LOBBY_SOCKETS])
{
    pthread_mutex_lock(&mailbox->lock);
    unsigned count = mailbox->readers ? 0 : lobby_watch(mailbox->lobby, sockets);
    pthread_mutex_unlock(&mailbox->lock);
    return count;
}

enum status mailbox_take_query(struct mailbox *mailbox, char body[QUERY_BYTES],
                               struct stream *stream)
{
    pthread_mutex_lock(&mailbox->lock);
    enum status status =
        mailbox->readers || mailbox->visitor_count ? STATUS_OK : collect_one(mailbox);
    *stream = take_visitor(mailbox, body);
    pthread_mutex_unlock(&mailbox->lock);
    return status;
}
