#include "src/bootstrap/tree.h"

#include "src/base/span.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct greeting {
    struct token token;
    uint32_t rank;
};

/* The last cause that this thread took on. It goes from one tree to another as it is. */
static _Thread_local struct failure hearsay;

unsigned tree_children(const struct tree *tree)
{
    uint32_t first = tree->place * TREE_FANOUT + 1;
    return first < tree->size ? smaller(tree->size - first, TREE_FANOUT) : 0;
}

static unsigned levels_below(const struct tree *tree)
{
    unsigned levels = 0;
    for (uint32_t place = tree->place; (place = place * TREE_FANOUT + 1) < tree->size;)
        levels++;
    return levels;
}

/* ---- Failures ---- */

static void hang_up_all(struct tree *tree, const struct failure *cause)
{
    for (unsigned i = 0; i <= tree->linked; i++) {
        struct branch *link = i ? &tree->children[i - 1] : &tree->parent;
        if (cause)
            wire_send_failure(link->stream, cause);
        stream_hang_up(&link->stream);
    }
    lobby_close(&tree->lobby);
}

enum status tree_end(struct tree *tree, const struct failure *cause)
{
    hearsay = tree->cause = *cause;
    hang_up_all(tree, cause);
    return fail(cause->status, "%s", cause->text);
}

static enum status end_here(struct tree *tree, enum status status)
{
    failure_keep_first(&tree->cause, status);
    hearsay = tree->cause;
    hang_up_all(tree, &tree->cause);
    return status;
}

struct failure tree_word(const struct tree *tree, enum status outcome)
{
    if (outcome == hearsay.status && strcmp(failure_text(), hearsay.text) == 0)
        return hearsay;
    struct failure cause = {STATUS_REMOTE, ""};
    text_append(cause.text, sizeof cause.text, "Rank %u failed to initialise: %s", tree->rank,
                failure_text());
    return cause;
}

void tree_close(struct tree *tree, enum status outcome)
{
    struct failure cause = outcome == STATUS_OK ? (struct failure){0} : tree_word(tree, outcome);
    hang_up_all(tree, outcome == STATUS_OK ? NULL : &cause);
    guard_wipe(&tree->guard);
    free(tree->records);
    tree->records = NULL;
}

enum status tree_fail_aborted(const struct tree *tree)
{
    return fail(STATUS_USAGE, "Rank %u was aborted while it initialised.", tree->rank);
}

static bool leads_to_root(const struct tree *tree, const struct branch *link)
{
    return link == &tree->parent && tree->place == 0;
}

static enum status time_out_on(struct tree *tree, const char *ranks)
{
    return end_here(tree, fail(STATUS_TIMEOUT,
                               TREE_TIMED_OUT ". They arrived, but have stopped answering. See "
                                              "their logs, or raise NCCL_TUTTI_INIT_TIMEOUT.",
                               tree->patience.seconds, ranks));
}

/* Goes by errno. */
static enum status give_up_on(struct tree *tree, const struct branch *link)
{
    if (errno == ECANCELED)
        return tree_fail_aborted(tree);
    if (stream_fault(errno))
        return end_here(tree, fail(STATUS_REMOTE, "A connection of rank %u failed. %s", tree->rank,
                                   stream_fault(errno)));
    if (errno_is_shortage())
        return fail_to("talk to another rank");
    bool late = errno == ETIMEDOUT && now_ms() > tree->patience.until_ms;
    if (leads_to_root(tree, link))
        return end_here(tree, fail(late ? STATUS_TIMEOUT : STATUS_REMOTE,
                                   "Rank %u lost the rendezvous: %m. The process that made the "
                                   "unique id must run until every rank has arrived.",
                                   tree->rank));
    if (!late)
        return end_here(tree, fail(STATUS_REMOTE, TREE_WENT_AWAY, link->rank));
    char rank[sizeof "4294967295"];
    snprintf(rank, sizeof rank, "%u", link->rank);
    return time_out_on(tree, rank);
}

static enum status give_up_on_children(struct tree *tree)
{
    char ranks[TREE_FANOUT * sizeof ", 99999"] = "";
    for (struct branch *child = tree->children; child < tree->children + tree->linked; child++)
        if (!child->heard)
            text_append(ranks, sizeof ranks, "%s%u", *ranks ? ", " : "", child->rank);
    return errno == ECANCELED || !*ranks ? give_up_on(tree, &tree->parent)
                                         : time_out_on(tree, ranks);
}

/* Only a late rank's parent can tell it from the ranks that wait for it. So deadlines come in this
 * order: the root's, those for children from the bottom up, and last those for anything else. */
static struct patience patience_for_children(const struct tree *tree)
{
    unsigned for_root = tree->rounds == 0 ? TREE_GRACE_SECONDS : 0;
    return patience_extend(tree->patience, for_root + levels_below(tree));
}

static struct patience utmost_patience(const struct tree *tree)
{
    return patience_extend(patience_for_children(tree), TREE_GRACE_SECONDS);
}

/* ---- Listening ---- */

/* Gives room for more records, after dropping those of the last round. */
static char *add_room(struct tree *tree, size_t bytes)
{
    size_t kept = tree->complete ? 0 : tree->bytes;
    char *records = realloc(tree->records, kept + bytes + 1);
    if (!records)
        return NULL;
    tree->records = records;
    tree->bytes = kept + bytes;
    tree->complete = false;
    return records + kept;
}

static enum status hear(struct tree *tree, struct branch *link)
{
    uint32_t bytes;
    struct failure cause;
    if (!wire_receive_frame(link->stream, &bytes, &cause, utmost_patience(tree)))
        return give_up_on(tree, link);
    if (cause.status != STATUS_OK)
        return tree_end(tree, &cause);
    errno = EPROTO;
    if (link->heard || bytes > tree->size * (sizeof(struct record) + WIRE_MAX_CONTRIBUTION))
        return give_up_on(tree, link);

    char *room = add_room(tree, bytes);
    if (!room)
        return fail_out_of_memory();
    if (!wire_receive(link->stream, room, bytes, utmost_patience(tree)))
        return give_up_on(tree, link);
    link->heard = true;
    if (leads_to_root(tree, link))
        stream_hang_up(&link->stream);
    return STATUS_OK;
}

static struct door door_of(const struct tree *tree, uint32_t rank)
{
    return (struct door){&tree->guard, tree->token, DOOR_TREE, rank};
}

static enum status take_child(struct tree *tree)
{
    struct greeting greeting;
    struct stream stream;
    struct door door = door_of(tree, tree->rank);
    TRY(lobby_take(tree->lobby, &door, &greeting, &stream));
    if (stream.socket < 0)
        return STATUS_OK;
    tree->children[tree->linked++] = (struct branch){stream, .rank = greeting.rank};
    /* If this fails for the child's sake, so will hearing from it. */
    if (!wire_send_frame(stream, NULL, 0, patience_of(1)) && errno_is_shortage())
        return fail_to("talk to another rank");
    if (tree->linked == tree_children(tree))
        lobby_close(&tree->lobby);
    return STATUS_OK;
}

/* Waits a little, and deals with what has come. Sets errno if it makes `*patient` false. */
static enum status attend(struct tree *tree, int socket, struct patience patience, bool *patient)
{
    struct pollfd watched[TREE_FANOUT + 2 + LOBBY_SOCKETS];
    unsigned children = tree->linked, count = 0;
    for (; count < children; count++)
        watched[count] = (struct pollfd){tree->children[count].stream.socket, POLLIN, 0};
    watched[count++] = (struct pollfd){tree->parent.stream.socket, POLLIN, 0};
    watched[count++] = (struct pollfd){socket, POLLIN, 0};
    count += lobby_watch(tree->lobby, watched + count);

    *patient = patience_poll(patience, watched, count);
    if (patience_aborted(patience))
        return tree_fail_aborted(tree);
    if (watched[children].revents)
        return hear(tree, &tree->parent);
    for (unsigned i = 0; i < children; i++)
        if (watched[i].revents)
            TRY(hear(tree, &tree->children[i]));
    for (unsigned i = children + 2; i < count; i++)
        if (watched[i].revents)
            return take_child(tree);
    return STATUS_OK;
}

enum status tree_watch(struct tree *tree, int socket)
{
    bool patient;
    TRY(failure_restore(&tree->cause));
    tree->watched = true;
    TRY(attend(tree, socket, utmost_patience(tree), &patient));
    if (!patient)
        return end_here(tree, fail(STATUS_TIMEOUT,
                                   "Initialisation timed out after %u s, while rank %u waited for "
                                   "a peer. Raise NCCL_TUTTI_INIT_TIMEOUT.",
                                   tree->patience.seconds, tree->rank));
    return STATUS_OK;
}

/* ---- Linking ---- */

enum status tree_listen(struct tree *tree, union address *address)
{
    return lobby_open(address, &tree->guard, sizeof(struct greeting), &tree->lobby);
}

static enum status fail_to_link(struct tree *tree, const union address *parent)
{
    if (errno_is_shortage()) /* the parent can still be told */
        return fail_to("call another rank");
    stream_hang_up(&tree->parent.stream);
    if (errno == ECANCELED)
        return tree_fail_aborted(tree);
    if (stream_fault(errno))
        return fail(STATUS_REMOTE, "Rank %u cannot talk to rank %u at %s. %s", tree->rank,
                    tree->parent.rank, address_show(parent).text, stream_fault(errno));
    return fail(STATUS_SYSTEM,
                "Rank %u cannot reach rank %u at %s: %m. Set NCCL_SOCKET_IFNAME to a network that "
                "all hosts share, with no firewall between them.",
                tree->rank, tree->parent.rank, address_show(parent).text);
}

enum status tree_greet(struct tree *tree, uint32_t parent_rank, const union address *parent)
{
    struct greeting greeting;
    memset(&greeting, 0, sizeof greeting);
    greeting.token = tree->token;
    greeting.rank = tree->rank;
    struct door door = door_of(tree, parent_rank);
    tree->parent = (struct branch){wire_dial(parent, &door), .rank = parent_rank};
    if (tree->parent.stream.socket < 0 ||
        !wire_send(tree->parent.stream, &greeting, sizeof greeting,
                   patience_limit(patience_extend(tree->patience, 1), WIRE_CALL_SECONDS)))
        return fail_to_link(tree, parent);
    return STATUS_OK;
}

enum status tree_await_welcome(struct tree *tree, const union address *parent)
{
    uint32_t bytes;
    struct failure cause;
    if (!wire_receive_frame(tree->parent.stream, &bytes, &cause,
                            patience_limit(patience_extend(tree->patience, 1), WIRE_CALL_SECONDS)))
        return fail_to_link(tree, parent);
    return cause.status == STATUS_OK ? STATUS_OK : tree_end(tree, &cause);
}

enum status tree_await_children(struct tree *tree)
{
    while (tree->linked < tree_children(tree))
        TRY(tree_watch(tree, -1));
    return STATUS_OK;
}

/* ---- Rounds ---- */

static bool children_heard(const struct tree *tree)
{
    unsigned heard = 0;
    for (unsigned i = 0; i < tree->linked; i++)
        heard += tree->children[i].heard;
    return heard == tree_children(tree);
}

static enum status gather(struct tree *tree, const struct record *record, const void *data)
{
    char *room = add_room(tree, record ? sizeof *record + record->bytes : 0);
    if (!room)
        return fail_out_of_memory();
    if (record)
        memcpy(mempcpy(room, record, sizeof *record), data, record->bytes);
    for (bool patient; !children_heard(tree);) {
        TRY(attend(tree, -1, patience_for_children(tree), &patient));
        if (!patient)
            return give_up_on_children(tree);
    }
    return STATUS_OK;
}

/* If a peer has hung up, its reason is there to be read, now or in the next round. */
static enum status send_records(struct tree *tree, struct branch *link)
{
    if (wire_send_frame(link->stream, tree->records, tree->bytes, utmost_patience(tree)) ||
        (errno != ECANCELED && errno != ETIMEDOUT && !errno_is_shortage()))
        return STATUS_OK;
    /* No failure can follow half a frame. A short one goes whole or not at all. */
    if (!errno_is_shortage() || tree->bytes > WIRE_MAX_CONTRIBUTION)
        stream_hang_up(&link->stream);
    return give_up_on(tree, link);
}

static enum status ask_parent(struct tree *tree)
{
    if (tree->place != 0) {
        TRY(send_records(tree, &tree->parent));
        tree->bytes = 0;
    }
    for (bool patient; tree->parent.stream.socket >= 0 && !tree->parent.heard;) {
        TRY(attend(tree, -1, utmost_patience(tree), &patient));
        if (!patient)
            return give_up_on(tree, &tree->parent);
    }
    return STATUS_OK;
}

enum status tree_round(struct tree *tree, const struct record *record, const void *data)
{
    TRY(failure_restore(&tree->cause));
    if (patience_aborted(tree->patience))
        return tree_fail_aborted(tree);
    TRY(gather(tree, record, data));
    TRY(ask_parent(tree));
    for (struct branch *child = tree->children; child < tree->children + tree->linked; child++) {
        TRY(send_records(tree, child));
        child->heard = false;
    }
    tree->parent.heard = tree->watched = false;
    tree->complete = true;
    tree->rounds++;
    return STATUS_OK;
}
