/* The primitives that algorithms are written against. Each executor defines them: for CUDA a team
 * is a block, on the host it is one thread.
 *
 * The whole team calls each primitive with the same arguments. Its members drift apart between
 * calls of team_sync, so what one primitive wrote, another may rely on only after one. */
#ifndef TUTTI_ALGORITHMS_TEAM_H
#define TUTTI_ALGORITHMS_TEAM_H

#include "algorithms/work.h"

struct team {
    const struct domain *domain;
    const struct work *work;
    uint32_t lane;
    uint32_t place; /* among the lanes of this work */
    bool aborted;   /* one of this member's waits gave up */
};

/* One member's. */
struct wait {
    uint32_t polls;
    uint32_t since_ms;    /* from the first look at the clock on */
    uint32_t reported_ms; /* how long it had lasted when a report was last due */
    bool report_is_due;
};

/* How a chunk divides into one part per rank. Algorithms choose the form at compile time. */
struct parts {
    bool listed;
    bool terms;     /* of a reduction, which may have a scale */
    uint32_t bytes; /* of a whole part */

    /* Listed: the same stretch of each rank's block. */
    const struct block *blocks;
    uint64_t offset;

    /* Otherwise: evenly spaced, leaving out one rank unless that is NO_ROOT. */
    char *start;
    uint32_t stride;
    uint32_t absent;
    uint64_t limit; /* the end of the buffer, which may cut the last parts short */
};

/* A place in every arena with one entry per rank. */
struct inbox {
    size_t offset;
    uint32_t pitch;
    uint32_t flag; /* for flag-in-data: what this step's lines carry */
};

PORTABLE uint32_t part_start(struct parts parts, uint32_t rank)
{
    return (rank - (rank > parts.absent)) * parts.stride;
}

PORTABLE char *part_address(struct parts parts, uint32_t rank)
{
    return parts.listed ? parts.blocks[rank].address + parts.offset
                        : parts.start + part_start(parts, rank);
}

PORTABLE uint32_t part_bytes(struct parts parts, uint32_t rank)
{
    uint64_t start = parts.listed ? parts.offset : part_start(parts, rank);
    uint64_t end = parts.listed ? parts.blocks[rank].bytes : rank == parts.absent ? 0 : parts.limit;
    return start < end ? smaller(parts.bytes, end - start) : 0;
}

/* The rank `distance` places after this one. Starting there spreads the ranks' stores over all
 * links at every moment. */
PORTABLE uint32_t rank_after(const struct team *team, uint32_t distance)
{
    uint32_t rank = team->domain->rank + distance, ranks = team->domain->layout.ranks;
    return rank < ranks ? rank : rank - ranks;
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

PORTABLE char *tally_at(const struct team *team, uint32_t owner, uint32_t peer, enum tally tally)
{
    return team->domain->arenas[owner] +
           layout_tally(&team->domain->layout, team->lane, peer, tally);
}

PORTABLE struct wait wait_begin(void)
{
    struct wait wait = {0, 0, 0, false};
    return wait;
}

PORTABLE void wait_note_time(struct wait *wait, uint32_t now_ms)
{
    if (!wait->since_ms)
        wait->since_ms = now_ms;
    wait->report_is_due = now_ms - wait->since_ms - wait->reported_ms >= REPORT_INTERVAL_MS;
    if (wait->report_is_due)
        wait->reported_ms = now_ms - wait->since_ms;
}

/* ---- Single members ---- */

PORTABLE uint32_t team_member(void);
PORTABLE uint32_t team_members(void);

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is declared */
#define FOR_MEMBERS(i, count) for (uint32_t i = team_member(); i < (count); i += team_members())

/* A few members, the stewards, signal, wait and look after queues while the others copy. */
PORTABLE bool team_is_steward(void);
PORTABLE uint32_t team_steward(void);
PORTABLE uint32_t team_stewards(void);

/* NOLINTNEXTLINE(bugprone-macro-parentheses): likewise */
#define FOR_STEWARDS(i, count) for (uint32_t i = team_steward(); i < (count); i += team_stewards())

/* For a word that vouches only for itself, and that others may touch at the same time. */
PORTABLE void member_store(void *word, uint64_t value);
PORTABLE uint64_t member_load(const void *word);

/* Makes the member's later posts release all that the team did before its latest team_sync,
 * and the stewards before their latest stewards_sync. */
PORTABLE void member_release(void);
PORTABLE void member_post(void *word, uint64_t value);

/* Acquires a post, for the team from the next team_sync on. */
PORTABLE uint64_t member_peek(const void *word);

/* Follows each failed poll, and is false once the communicator is aborted. If a report is then due,
 * the caller must say whom it waits for, with algorithms/reports.h. */
PORTABLE bool member_keep_waiting(struct team *team, struct wait *wait);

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

/* ---- Bulk data. The work's scale applies to copied inputs and to scattered terms. ---- */

PORTABLE void team_copy(struct team *team, char *to, const char *from, uint32_t bytes);
PORTABLE void team_copy_input(struct team *team, char *to, const char *input, uint32_t bytes);

/* Pushes part r to rank r, as this rank's entry. The rank's own part goes to `own`, or nowhere if
 * that is NULL. */
PORTABLE void team_scatter(struct team *team, struct inbox to, char *own, struct parts input);

/* Copies entry r of this rank's inbox to part r. */
PORTABLE void team_gather(struct team *team, struct parts output, struct inbox from, bool with_own);

/* Reduces this rank's inbox in rank order and pushes the result to `root`, or with NO_ROOT to every
 * rank. `own_input` and `own_output` stand in for its own entries. They are whole, aligned vectors,
 * and may be the same. */
PORTABLE void team_reduce(struct team *team, struct inbox to, uint32_t root, char *own_output,
                          struct inbox from, const char *own_input, uint32_t bytes);

/* Sums this rank's entry over all arenas, and stores the sum in all of them. */
PORTABLE void team_multicast_reduce(struct team *team, struct inbox to, struct inbox from,
                                    uint32_t bytes);

/* ---- Flag-in-data. Ranks send to themselves as to any peer. ----
 *
 * Given equal parts, the member that reads a byte in team_flag_scatter is the one that writes it in
 * team_flag_gather, so the pair works in place with no team_sync between. */

PORTABLE void team_flag_scatter(struct team *team, struct inbox to, struct parts input);
PORTABLE void team_flag_gather(struct team *team, struct parts output, struct inbox from);

/* Reduces lines in rank order as they arrive: into `output`, or on to every rank. */
PORTABLE void team_flag_reduce(struct team *team, char *output, struct inbox from, uint32_t bytes);
PORTABLE void team_flag_reduce_and_send(struct team *team, struct inbox to, struct inbox from,
                                        uint32_t bytes);

/* Zeroes this rank's whole entry at every rank. */
PORTABLE void team_flag_erase(struct team *team, struct inbox to);

/* ---- Norms. Sets of places have a bit for each. ---- */

/* Counts this lane's arrival at each place that reaches it. That releases, to this rank's other
 * lanes, what the team did before its latest team_sync, and acquires what earlier arrivals did. */
PORTABLE void team_arrive(struct team *team);

/* The places where it was the last to arrive, from the next team_sync on. */
PORTABLE uint64_t team_came_last(void);
PORTABLE uint32_t lowest_place(uint64_t places);

/* Two passes over the same rows, which have at most NORM_STRETCHES stretches. The first writes the
 * new residual, and may leave sums of squares for the second, which writes the output. */
PORTABLE void team_add_residual(struct team *team, uint64_t first_row, uint32_t rows);
PORTABLE void team_normalise(struct team *team, uint64_t first_row, uint32_t rows);

/* ---- Queues ---- */

/* What a steward has asked to be copied. */
struct transfer {
    char *to;
    const char *from;
    uint64_t position; /* of the queue afterwards, or 0 if nothing is asked */
    uint32_t bytes;    /* 0 copies nothing */
};

/* A place in a queue's messages. */
struct bookmark {
    uint64_t done;                 /* of this lane's share of the message */
    const struct message *message; /* NULL at the end */
};

struct queue {
    uint64_t position; /* all the bytes that have passed through its ring, or its port's tickets */
    struct bookmark next;
    uint64_t asked; /* the same for the asks of a remote queue, which run ahead */
    struct bookmark unasked;
    uint64_t copied; /* the position after the copies that are over */
    uint64_t freed;  /* the latest count that the sender has acquired, or the receiver has posted */
    uint64_t odd_envelope; /* that came in place of the next message's, or 0 */
};

/* Memory that all members see. Even and odd rounds each have their own half of the arrays. */
struct board {
    struct transfer transfers[2][MAX_QUEUES];
    bool finished[2];
    struct queue queues[MAX_QUEUES];
};

/* The sources reduced in order, and stored at every target that is not NULL. All are whole, aligned
 * vectors, and a target may be a source too. */
struct fold {
    const char *sources[MAX_TERMS];
    char *targets[MAX_TERMS];
    uint32_t source_count, target_count;
    uint32_t bytes;
    struct reduction reduction;
};

/* The same for a collective between domains, which has two of these. */
struct round {
    bool ready, finished;
    uint32_t input_count, output_count;
    char *buffers[COLLECTIVE_PORTS][PORT_DEPTH];
    struct transfer inputs[MAX_DOMAIN_RANKS], outputs[MAX_DOMAIN_RANKS];
    struct fold fold;
};

PORTABLE struct board *team_board(void);
PORTABLE struct round *team_rounds(void);

/* Shared among those who are not stewards. */
PORTABLE void team_transfer(struct team *team, const struct transfer *transfers, uint32_t count);
PORTABLE void team_fold(struct team *team, const struct fold *fold);

/* Inputs are scaled. With a `widening` above 1 they also become f32, and outputs are rounded from
 * f32. The bytes are those of the program's buffer. */
PORTABLE void team_transfer_inputs(struct team *team, const struct transfer *transfers,
                                   uint32_t count, uint32_t widening);
PORTABLE void team_transfer_outputs(struct team *team, const struct transfer *transfers,
                                    uint32_t count, uint32_t widening);

/* The rest is for stewards. All of them call these together, and the first shows each what
 * the others have written. */
PORTABLE void stewards_sync(void);
PORTABLE bool stewards_any(bool mine);
PORTABLE bool stewards_keep_waiting(struct team *team, struct wait *wait);

#endif
