#include "src/comm/health/inquiry.h"

#include <errno.h>
#include <string.h>

_Static_assert(sizeof(struct query) <= QUERY_BYTES, "a query fits a greeting");

void inquiry_begin(struct inquiry *inquiry, const struct mailbox *mailbox, uint32_t rank,
                   const struct query *query)
{
    *inquiry = (struct inquiry){true, .began_ms = now_ms(),
                                .greeting = {mailbox->token, .is_query = true}};
    memcpy(inquiry->greeting.body, query, sizeof *query);
    inquiry->stream = mailbox_dial(mailbox, rank);
    if (inquiry->stream.socket < 0)
        inquiry->error = errno;
}

void inquiry_end(struct inquiry *inquiry)
{
    if (inquiry->open)
        stream_forget(&inquiry->stream);
    inquiry->open = false;
}

struct pollfd inquiry_watch(const struct inquiry *inquiry)
{
    return (struct pollfd){inquiry->stream.socket,
                           inquiry->sent < sizeof inquiry->greeting ? POLLOUT : POLLIN, 0};
}

/* Gives 0 once all has been said and heard, or else an errno. */
static int converse(struct inquiry *inquiry)
{
    while (inquiry->sent < sizeof inquiry->greeting) {
        struct iovec rest = {(char *)&inquiry->greeting + inquiry->sent,
                             sizeof inquiry->greeting - inquiry->sent};
        ssize_t sent = stream_send(inquiry->stream, &rest, 1);
        if (sent < 0)
            return errno;
        inquiry->sent += sent;
        wire_begin_probes(inquiry->stream.socket);
    }
    while (inquiry->received < sizeof inquiry->reply) {
        struct iovec rest = {(char *)&inquiry->reply + inquiry->received,
                             sizeof inquiry->reply - inquiry->received};
        ssize_t received = stream_receive(inquiry->stream, &rest, 1);
        if (received <= 0)
            return received ? errno : ECONNRESET;
        inquiry->received += received;
    }
    return 0;
}

static bool is_text(const char *text, size_t capacity)
{
    return memchr(text, '\0', capacity);
}

static bool is_cause(enum status status)
{
    return (unsigned)status <= STATUS_TIMEOUT && status != STATUS_IN_PROGRESS;
}

static bool is_sound(const struct reply *reply)
{
    const struct account *account = &reply->account;
    return reply->standing < STANDINGS && is_cause(reply->cause.status) &&
           is_text(reply->cause.text, FAILURE_BYTES) &&
           is_text(account->doing, sizeof account->doing) &&
           is_text(account->end_of_chain, sizeof account->end_of_chain);
}

enum outcome inquiry_advance(struct inquiry *inquiry)
{
    if (inquiry->stream.socket >= 0)
        inquiry->error = converse(inquiry);
    if (inquiry->stream.socket >= 0 && inquiry->error == EAGAIN)
        return OUTCOME_PENDING;
    inquiry_end(inquiry);
    switch (inquiry->error) {
    case 0: return is_sound(&inquiry->reply) ? OUTCOME_ANSWERED : OUTCOME_DROPPED;
    case ECONNREFUSED: return OUTCOME_REFUSED;
    case ECONNRESET:
    case EPIPE:
    case EKEYREJECTED: return OUTCOME_DROPPED;
    case ETIMEDOUT:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case ENETDOWN:
    case ENETUNREACH: return OUTCOME_UNREACHED;
    default: return OUTCOME_UNTRIED;
    }
}

enum status query_take(struct mailbox *mailbox, struct query *query, struct stream *stream)
{
    char body[QUERY_BYTES] = {0};
    enum status status = mailbox_take_query(mailbox, body, stream);
    memcpy(query, body, sizeof *query);
    if (query->from >= mailbox->ranks || !is_cause(query->cause) ||
        (query->cause != STATUS_OK && !is_text(query->text, FAILURE_BYTES)))
        stream_hang_up(stream);
    return status;
}

/* A new connection has room for it all. If not, the caller calls again. */
void query_answer(struct stream stream, const struct reply *reply)
{
    stream_send(stream, &(struct iovec){(void *)reply, sizeof *reply}, 1);
    stream_forget(&stream);
}
