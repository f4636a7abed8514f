/* The primitives that algorithms are written against. Each executor defines them: for CUDA a team
 * is a block, on the host it is one thread.
 *
 * The whole team calls each primitive with the same arguments. Its members drift apart between
 * calls of team_sync, so what one primitive wrote, another may rely on only after one. */
#ifndef TUTTI_ALGORITHMS_TEAM_H
#define TUTTI_ALGORITHMS_TEAM_H

#include "algorithms/work.h"
#include "src/base/layout.h"

struct team {
    const struct domain *domain;
    const struct work *work;
    uint32_t lane;
    bool aborted; /* one of this member's waits gave up */
};

/* How a chunk of a user buffer divides into one part per rank. */
struct parts {
    uint64_t stride; /* from one part to the next */
    uint32_t bytes;  /* of a whole part */
    uint64_t limit;  /* the end of the buffer, which may cut the last parts short */
};

/* A place in every arena with one entry per rank. */
struct inbox {
    size_t offset;
    uint32_t pitch;
    uint32_t flag; /* for flag-in-data: what this step's lines carry */
};

PORTABLE uint32_t part_bytes(struct parts parts, uint32_t rank)
{
    uint64_t start = rank * parts.stride;
    return start < parts.limit ? smaller(parts.bytes, parts.limit - start) : 0;
}

/* Never 0, so that a rank hears from every peer in every step. */
PORTABLE uint32_t lines_for(uint32_t bytes)
{
    return bytes ? (bytes + LINE_DATA_BYTES - 1) / LINE_DATA_BYTES : 1;
}

PORTABLE size_t inbox_offset(struct inbox inbox, uint32_t entry)
{
    return inbox.offset + entry * inbox.pitch;
}

PORTABLE char *inbox_entry(const struct team *team, struct inbox inbox, uint32_t owner,
                           uint32_t entry)
{
    return team->domain->arenas[owner] + inbox_offset(inbox, entry);
}

/* ---- Order ---- */

/* Joins the members. False once any wait has been aborted. */
PORTABLE bool team_sync(struct team *team);

/* Tells every rank that this lane has finished `step`, and releases all that the team did before
 * its latest team_sync. */
PORTABLE void team_signal(struct team *team, uint64_t step);

/* Acquires every rank's signal of `step`. It may run beside the primitives around it, and holds for
 * the team from the next team_sync on. `aliased` also orders multicast and unicast addresses. */
PORTABLE void team_wait(struct team *team, uint64_t step, bool aliased);

/* The team must have synchronised since it read the counter. */
PORTABLE void team_store_counter(struct team *team, uint64_t *counter, uint64_t value);

/* ---- Bulk data. Whatever reads `input` applies the work's scale to it. ---- */

PORTABLE void team_copy(struct team *team, char *output, const char *input, uint32_t bytes);

/* Pushes part r to rank r, as this rank's entry. The rank's own part goes to `own`, or nowhere if
 * that is NULL. */
PORTABLE void team_scatter(struct team *team, struct inbox to, char *own, const char *input,
                           struct parts parts);

/* Copies part r to entry r of this rank's own inbox. */
PORTABLE void team_stage(struct team *team, struct inbox to, const char *input, struct parts parts);

/* Copies entry r of this rank's inbox to part r. */
PORTABLE void team_gather(struct team *team, char *output, struct inbox from, struct parts parts,
                          bool with_own);

/* Reduces this rank's inbox in rank order and pushes the result to every rank. `own_input` and
 * `own_output` stand in for its own entries, and are whole, aligned vectors. */
PORTABLE void team_reduce(struct team *team, struct inbox to, char *own_output, struct inbox from,
                          const char *own_input, uint32_t bytes);

/* Sums this rank's entry over all arenas, and stores the sum in all of them. */
PORTABLE void team_multicast_reduce(struct team *team, struct inbox to, struct inbox from,
                                    uint32_t bytes);

/* ---- Flag-in-data. Ranks send to themselves as to any peer. ----
 *
 * Given equal parts, the member that reads a byte in team_flag_scatter is the one that writes it in
 * team_flag_gather, so the pair works in place with no team_sync between. */

PORTABLE void team_flag_scatter(struct team *team, struct inbox to, const char *input,
                                struct parts parts);
PORTABLE void team_flag_gather(struct team *team, char *output, struct inbox from,
                               struct parts parts);

/* Reduces lines in rank order as they arrive: into `output`, or on to every rank. */
PORTABLE void team_flag_reduce(struct team *team, char *output, struct inbox from, uint32_t bytes);
PORTABLE void team_flag_reduce_and_send(struct team *team, struct inbox to, struct inbox from,
                                        uint32_t bytes);

/* Zeroes this rank's whole entry at every rank. */
PORTABLE void team_flag_erase(struct team *team, struct inbox to);

#endif
