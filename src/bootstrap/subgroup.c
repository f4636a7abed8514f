/* A subgroup has a tree of its own, in which a rank's place is its rank. While that is being
 * linked, the parent's rounds keep anyone from waiting for a rank that has failed. */
#include "src/bootstrap/bootstrap.h"

#include <stdlib.h>

/* Gives the parent's rank that is this one's parent in the child's tree. */
static uint32_t enrol(const struct bootstrap *parent, const uint32_t *groups,
                      struct bootstrap *child)
{
    for (uint32_t rank = 0; rank < parent->ranks; rank++) {
        if (rank == parent->rank)
            child->rank = child->ranks;
        if (groups[rank] == groups[parent->rank])
            child->names[child->ranks++] = rank;
    }
    uint32_t above = child->names[tree_parent_of(child->rank)];
    for (uint32_t rank = 0; rank < child->ranks; rank++)
        child->names[rank] = bootstrap_rank_name(parent, child->names[rank]);
    child->tree.place = child->rank;
    child->tree.size = child->ranks;
    return above;
}

static enum status agree_on(struct bootstrap *parent, struct bootstrap *child, enum status mine)
{
    struct failure verdict;
    if (mine != STATUS_OK)
        tree_close(&child->tree, mine);
    TRY(bootstrap_vote(parent, mine, &verdict));
    if (verdict.status != STATUS_OK)
        return fail(verdict.status, "The ranks of a domain cannot connect: %s", verdict.text);
    return STATUS_OK;
}

static enum status complete_links(struct tree *tree, const union address *above)
{
    if (tree->place != 0)
        TRY(tree_await_welcome(tree, above));
    return tree_await_children(tree);
}

static enum status link_up(struct bootstrap *parent, const uint32_t *groups,
                           struct bootstrap *child, union address *listeners)
{
    struct tree *tree = &child->tree;
    uint32_t above = enrol(parent, groups, child);
    union address own = child->address;
    if (tree_children(tree) > 0)
        TRY(tree_listen(tree, &own));
    TRY(bootstrap_allgather(parent, &own, listeners, sizeof own));

    enum status greeted =
        tree->place == 0 ? STATUS_OK
                         : tree_greet(tree, bootstrap_rank_name(parent, above), &listeners[above]);
    TRY(agree_on(parent, child, greeted));
    TRY(agree_on(parent, child, complete_links(tree, &listeners[above])));
    /* The vote has settled the watching, and there is no root to wait for. */
    tree->watched = false;
    tree->rounds = 1;
    return STATUS_OK;
}

enum status bootstrap_subgroup(struct bootstrap *parent, const uint32_t *groups,
                               struct bootstrap *child)
{
    *child = (struct bootstrap){
        .token = parent->token,
        .address = parent->address,
        .names = calloc(parent->ranks, sizeof *child->names),
        .tree = {.rank = parent->tree.rank,
                 .guard = parent->tree.guard,
                 .token = parent->token,
                 .patience = parent->tree.patience,
                 .parent.stream = NO_STREAM},
    };
    union address *listeners = calloc(parent->ranks, sizeof *listeners);
    enum status status = child->names && listeners ? link_up(parent, groups, child, listeners)
                                                   : fail_out_of_memory();
    free(listeners);
    if (status != STATUS_OK)
        bootstrap_leave(child, status);
    return status;
}
