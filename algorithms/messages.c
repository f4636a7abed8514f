#include "algorithms/messages.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DIRECTIONS = DIRECTION_LOCAL + 1 };

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* A round is the messages of one turn and distance: a send, and the receive of what is sent
 * likewise to this rank. If all ranks take their rounds in this order and never part one, then the
 * earliest round that is left can always finish, wherever each rank's batches end. */
static int compare_rounds(const struct message_entry *a, const struct message_entry *b)
{
    if (a->phase != b->phase)
        return compare_numbers(a->phase, b->phase);
    return a->turn != b->turn ? compare_numbers(a->turn, b->turn)
                              : compare_numbers(a->message.distance, b->message.distance);
}

static int compare_entries(const void *first, const void *second)
{
    const struct message_entry *a = first, *b = second;
    int order = compare_rounds(a, b);
    return order ? order : compare_numbers(a->message.direction, b->message.direction);
}

static bool passes_on(const struct call *send, const struct call *receive)
{
    return send->collective == MESSAGE_SEND && receive->collective == MESSAGE_RECEIVE &&
           send->send < receive->recv + receive->bytes && receive->recv < send->send + send->bytes;
}

/* Whether the inner group that begins at `first` sends what the calls from `earlier` on receive. A
 * collective that is built from steps of messages does, once it is called inside a group. Receives
 * alone are no such step, and might wait for ever if the sends had to wait for them. */
static bool needs_earlier(const struct call *earlier, const struct call *first,
                          const struct call *end)
{
    bool has_sent = false, is_needed = false;
    for (; earlier < first; earlier++) {
        has_sent |= earlier->collective == MESSAGE_SEND;
        for (const struct call *call = first;
             call < end && call->inner_groups == first->inner_groups; call++)
            is_needed |= passes_on(call, earlier);
    }
    return has_sent && is_needed;
}

static void collect(struct messages *messages, uint32_t ranks, uint32_t rank,
                    const struct call *calls, size_t count)
{
    uint64_t turns[DIRECTIONS][MAX_DOMAIN_RANKS] = {0};
    uint32_t phase = 0;
    for (const struct call *call = calls, *phase_start = calls; call < calls + count; call++) {
        if (call > calls && call->inner_groups != call[-1].inner_groups &&
            turns[DIRECTION_SEND][0] == turns[DIRECTION_RECEIVE][0] &&
            needs_earlier(phase_start, call, calls + count)) {
            phase_start = call;
            phase++;
        }
        if (call->collective < COLLECTIVE_COUNT)
            continue;
        bool sends = call->collective == MESSAGE_SEND;
        struct message message = {
            .from = call->send,
            .to = call->recv,
            .bytes = call->bytes,
            .distance = (ranks + (sends ? call->root - rank : rank - call->root)) % ranks,
            .direction = sends ? DIRECTION_SEND : DIRECTION_RECEIVE,
        };
        messages->entries[messages->count++] =
            (struct message_entry){message, phase, turns[message.direction][message.distance]++};
    }
}

/* Sorting has put each send to self right before its receive. */
static enum status join_own(struct messages *messages, uint32_t rank)
{
    struct message_entry *kept = messages->entries, *end = kept + messages->count;
    for (struct message_entry *entry = messages->entries; entry < end; entry++) {
        if (entry->message.distance > 0) {
            *kept++ = *entry;
            continue;
        }
        struct message_entry copy = *entry++;
        if (entry == end || compare_rounds(&copy, entry) != 0)
            return fail(
                STATUS_USAGE,
                "Rank %u %s itself, but its group has no matching %s. Put both in one group.", rank,
                copy.message.direction == DIRECTION_SEND ? "sends to" : "receives from",
                copy.message.direction == DIRECTION_SEND ? "ncclRecv" : "ncclSend");
        if (copy.message.bytes != entry->message.bytes)
            return fail(STATUS_USAGE,
                        "Rank %u sends itself %" PRIu64 " bytes but receives %" PRIu64
                        ". Give both calls the same count and type.",
                        rank, copy.message.bytes, entry->message.bytes);
        copy.message.to = entry->message.to;
        copy.message.direction = DIRECTION_LOCAL;
        if (copy.message.bytes > 0 && copy.message.to != copy.message.from)
            *kept++ = copy;
    }
    messages->count = kept - messages->entries;
    return STATUS_OK;
}

enum status messages_open(struct messages *messages, uint32_t ranks, uint32_t rank,
                          const struct call *calls, size_t count)
{
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++)
        wanted += calls[i].collective >= COLLECTIVE_COUNT;
    *messages = (struct messages){0};
    if (wanted == 0)
        return STATUS_OK;
    messages->entries = calloc(wanted, sizeof *messages->entries);
    if (!messages->entries)
        return fail_out_of_memory();

    collect(messages, ranks, rank, calls, count);
    qsort(messages->entries, messages->count, sizeof *messages->entries, compare_entries);
    enum status status = join_own(messages, rank);
    if (status != STATUS_OK)
        messages_close(messages);
    return status;
}

void messages_close(struct messages *messages)
{
    free(messages->entries);
}

/* Puts the heads of the queues first, and returns their number. */
static uint32_t link_queues(const struct message_entry *entries, size_t count,
                            struct message *linked)
{
    struct message *tails[DIRECTIONS][MAX_DOMAIN_RANKS] = {0};
    const struct message_entry *heads[DIRECTIONS][MAX_DOMAIN_RANKS] = {0};
    uint32_t used = 0;
    for (const struct message_entry *entry = entries; entry < entries + count; entry++) {
        const struct message *message = &entry->message;
        if (heads[message->direction][message->distance])
            continue;
        heads[message->direction][message->distance] = entry;
        tails[message->direction][message->distance] = &linked[used];
        linked[used++] = *message;
    }
    uint32_t queues = used;
    for (const struct message_entry *entry = entries; entry < entries + count; entry++) {
        const struct message *message = &entry->message;
        struct message **tail = &tails[message->direction][message->distance];
        if (entry == heads[message->direction][message->distance])
            continue;
        (*tail)->next = used;
        *tail = &linked[used];
        linked[used++] = *message;
    }
    return queues;
}

bool messages_take(struct messages *messages, const struct model *model, struct work *work,
                   size_t room, double *microseconds)
{
    size_t left = messages->count - messages->taken;
    if (left == 0 || room < sizeof *work)
        return false;
    struct message_entry *entries = messages->entries + messages->taken;
    size_t count = smaller(left, (room - sizeof *work) / sizeof(struct message));
    while (count > 0 && entries[count - 1].phase != entries[0].phase)
        count--;
    if (count > 0 && count < left && compare_rounds(&entries[count - 1], &entries[count]) == 0)
        count--;
    if (count == 0)
        return false;

    *work = (struct work){.lanes = 1,
                          .algorithm = EXCHANGE_MESSAGES,
                          .record_bytes = sizeof *work + count * sizeof(struct message)};
    uint64_t bytes[DIRECTIONS] = {0};
    for (struct message_entry *entry = entries; entry < entries + count; entry++) {
        struct message *message = &entry->message;
        message->share = plan_share(model, message->bytes);
        work->lanes = larger(work->lanes, divide_up(message->bytes, message->share));
        bytes[message->direction] += message->bytes;
    }
    work->bytes = larger(bytes[DIRECTION_SEND], bytes[DIRECTION_RECEIVE]);
    work->queues = link_queues(entries, count, (struct message *)(work + 1));
    *microseconds = plan_exchange_microseconds(model, work->bytes,
                                               entries[count - 1].turn - entries[0].turn + 1);
    messages->taken += count;
    return true;
}
