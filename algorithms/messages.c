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
                              : compare_numbers(a->distance, b->distance);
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

static struct message_entry entry_for(const struct cluster *cluster, uint32_t rank,
                                      const struct call *call)
{
    bool sends = call->collective == MESSAGE_SEND;
    uint32_t sender = sends ? rank : call->root, receiver = sends ? call->root : rank;
    struct seat from = cluster->seats[sender], to = cluster->seats[receiver];
    uint32_t size = cluster_domain_size(cluster, from.domain);
    uint32_t distance = (cluster->ranks + receiver - sender) % cluster->ranks;
    bool remote = from.domain != to.domain;
    return (struct message_entry){
        {.from = call->send,
         .to = call->recv,
         .bytes = call->bytes,
         .distance = remote ? distance : (size + to.place - from.place) % size,
         .direction = sends ? DIRECTION_SEND : DIRECTION_RECEIVE,
         .remote = remote},
        .distance = distance};
}

/* For now, an entry's turn is its place among all. */
static void collect(struct messages *messages, const struct cluster *cluster, uint32_t rank,
                    const struct call *calls, size_t count)
{
    int64_t unmatched_own = 0;
    uint32_t phase = 0;
    for (const struct call *call = calls, *phase_start = calls; call < calls + count; call++) {
        if (call > calls && call->inner_groups != call[-1].inner_groups && unmatched_own == 0 &&
            needs_earlier(phase_start, call, calls + count)) {
            phase_start = call;
            phase++;
        }
        if (call->collective < COLLECTIVE_COUNT)
            continue;
        if (call->root == rank)
            unmatched_own += call->collective == MESSAGE_SEND ? 1 : -1;
        struct message_entry *entry = &messages->entries[messages->count];
        *entry = entry_for(cluster, rank, call);
        entry->phase = phase;
        entry->turn = messages->count++;
    }
}

static uint32_t queue_of(const struct message_entry *entry)
{
    return entry->distance * DIRECTIONS + entry->message.direction;
}

static int compare_in_queues(const void *first, const void *second)
{
    const struct message_entry *a = first, *b = second;
    int order = compare_numbers(queue_of(a), queue_of(b));
    return order ? order : compare_numbers(a->turn, b->turn);
}

static void sort_into_rounds(struct message_entry *entries, size_t count)
{
    qsort(entries, count, sizeof *entries, compare_in_queues);
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && queue_of(&entries[i]) == queue_of(&entries[i - 1]);
        entries[i].turn = follows ? entries[i - 1].turn + 1 : 0;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
}

/* Sorting has put each send to self right before its receive. */
static enum status join_own(struct messages *messages, uint32_t rank)
{
    struct message_entry *kept = messages->entries, *end = kept + messages->count;
    for (struct message_entry *entry = messages->entries; entry < end; entry++) {
        if (entry->distance > 0) {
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

enum status messages_open(struct messages *messages, const struct cluster *cluster, uint32_t rank,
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

    collect(messages, cluster, rank, calls, count);
    sort_into_rounds(messages->entries, messages->count);
    enum status status = join_own(messages, rank);
    if (status != STATUS_OK)
        messages_close(messages);
    return status;
}

void messages_close(struct messages *messages)
{
    free(messages->entries);
}

/* The queues of one exchange, in the order of their first messages. */
struct queues {
    uint32_t names[MAX_QUEUES];
    uint32_t count;
};

/* MAX_QUEUES if it is new and there is no room. */
static uint32_t find_or_add(struct queues *queues, const struct message_entry *entry)
{
    uint32_t index = 0;
    while (index < queues->count && queues->names[index] != queue_of(entry))
        index++;
    if (index == queues->count && index < MAX_QUEUES)
        queues->names[queues->count++] = queue_of(entry);
    return index;
}

/* How many of the `left` entries go into one exchange that has room for `most`. */
static size_t count_fitting(const struct message_entry *entries, size_t left, size_t most)
{
    struct queues queues = {.count = 0};
    size_t count = 0;
    while (count < smaller(left, most) && entries[count].phase == entries[0].phase &&
           find_or_add(&queues, &entries[count]) < MAX_QUEUES)
        count++;
    return count -
           (count > 0 && count < left && compare_rounds(&entries[count - 1], &entries[count]) == 0);
}

/* Puts the heads of the queues first, and returns their number. */
static uint32_t link_queues(const struct message_entry *entries, size_t count,
                            struct message *linked)
{
    struct queues queues = {.count = 0};
    for (const struct message_entry *entry = entries; entry < entries + count; entry++)
        find_or_add(&queues, entry);
    struct message *tails[MAX_QUEUES] = {0};
    uint32_t used = queues.count;
    for (const struct message_entry *entry = entries; entry < entries + count; entry++) {
        uint32_t queue = find_or_add(&queues, entry), index = tails[queue] ? used++ : queue;
        if (tails[queue])
            tails[queue]->next = index;
        tails[queue] = &linked[index];
        linked[index] = entry->message;
    }
    return queues.count;
}

bool messages_take(struct messages *messages, const struct model *model, struct work *work,
                   size_t room, double *microseconds)
{
    size_t left = messages->count - messages->taken;
    if (left == 0 || room < sizeof *work)
        return false;
    struct message_entry *entries = messages->entries + messages->taken;
    size_t count = count_fitting(entries, left, (room - sizeof *work) / sizeof(struct message));
    if (count == 0)
        return false;

    *work =
        (struct work){.lanes = 1, .record_bytes = sizeof *work + count * sizeof(struct message)};
    uint64_t bytes[DIRECTIONS] = {0};
    bool remote = false;
    for (struct message_entry *entry = entries; entry < entries + count; entry++) {
        struct message *message = &entry->message;
        uint32_t lanes = model->layout.lanes;
        uint32_t first_lane = message->remote ? message->distance % lanes : 0;
        message->share = plan_share(model, message->bytes);
        work->lanes = larger(
            work->lanes,
            smaller(lanes, first_lane + divide_up(larger(message->bytes, 1), message->share)));
        bytes[message->direction] += message->bytes;
        remote |= message->remote;
    }
    work->algorithm = remote ? EXCHANGE_ACROSS : EXCHANGE_MESSAGES;
    work->bytes = larger(bytes[DIRECTION_SEND], bytes[DIRECTION_RECEIVE]);
    work->queues = link_queues(entries, count, (struct message *)(work + 1));
    *microseconds = plan_exchange_microseconds(
        model, work->bytes, entries[count - 1].turn - entries[0].turn + 1, remote);
    messages->taken += count;
    return true;
}
