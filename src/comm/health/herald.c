#include "src/comm/health/herald.h"

#include <stdlib.h>
#include <string.h>

struct herald {
    const struct mailbox *mailbox;
    struct query news;
    struct inquiry calls[HERALD_CALLS];
    uint32_t callees[HERALD_CALLS];
    uint32_t called, listed; /* of the round */
    struct {
        uint32_t next;  /* the round, in order */
        bool is_listed; /* by rank */
    } ranks[];
};

static void list(struct herald *herald, uint32_t rank)
{
    if (rank >= herald->mailbox->ranks || herald->ranks[rank].is_listed)
        return;
    herald->ranks[rank].is_listed = true;
    herald->ranks[herald->listed++].next = rank;
}

static void list_neighbours(struct herald *herald, uint32_t rank)
{
    list(herald, tree_parent_of(rank));
    for (uint32_t child = 1; child <= TREE_FANOUT; child++)
        list(herald, rank * TREE_FANOUT + child);
}

struct herald *herald_open(const struct mailbox *mailbox, const struct failure *cause,
                           uint32_t informant)
{
    struct herald *herald = calloc(1, sizeof *herald + mailbox->ranks * sizeof *herald->ranks);
    if (!herald)
        return NULL;
    herald->mailbox = mailbox;
    herald->news = (struct query){mailbox->rank, .cause = cause->status};
    memcpy(herald->news.text, cause->text, FAILURE_BYTES);
    herald->ranks[mailbox->rank].is_listed = true;
    if (informant != NO_RANK)
        herald->ranks[informant].is_listed = true;
    list_neighbours(herald, mailbox->rank);
    return herald;
}

void herald_close(struct herald *herald)
{
    for (unsigned i = 0; herald && i < HERALD_CALLS; i++)
        inquiry_end(&herald->calls[i]);
    free(herald);
}

/* A rank that has the cause passes it on, unless it has left. */
static void follow_up(struct herald *herald, struct inquiry *call, uint32_t callee)
{
    enum outcome outcome = inquiry_advance(call);
    int64_t waited_ms = now_ms() - call->began_ms;
    if (outcome == OUTCOME_PENDING
            ? waited_ms >= PASS_OVER_MS
            : outcome != OUTCOME_ANSWERED || call->reply.cause.status == STATUS_OK)
        list_neighbours(herald, callee);
    if (waited_ms >= HERALD_PATIENCE_MS)
        inquiry_end(call);
}

bool herald_advance(struct herald *herald)
{
    for (unsigned i = 0; i < HERALD_CALLS; i++)
        if (herald->calls[i].open)
            follow_up(herald, &herald->calls[i], herald->callees[i]);

    bool busy = false;
    for (unsigned i = 0; i < HERALD_CALLS; i++) {
        struct inquiry *call = &herald->calls[i];
        while (!call->open && herald->called < herald->listed) {
            herald->callees[i] = herald->ranks[herald->called++].next;
            inquiry_begin(call, herald->mailbox, herald->callees[i], &herald->news);
            follow_up(herald, call, herald->callees[i]);
        }
        busy |= call->open;
    }
    return busy;
}

unsigned herald_watch(const struct herald *herald, struct pollfd sockets[HERALD_CALLS])
{
    unsigned count = 0;
    for (unsigned i = 0; i < HERALD_CALLS; i++)
        if (herald->calls[i].open)
            sockets[count++] = inquiry_watch(&herald->calls[i]);
    return count;
}
