/* The arena: the fixed memory of a rank that its peers have mapped and push into.
 *
 * It is divided among lanes. Lane i is run by team i of every rank and touches no other lane's
 * memory but to count an arrival, so teams of one rank never wait for each other. With n ranks:
 *
 *   per lane, zeroed:  counters | n sets of tallies | FLAG_SLOTS x n senders x 2 halves of lines
 *   per lane, after:   BULK_SLOTS x 2 halves x n parts of part_capacity bytes | n - 1 rings
 *
 * With other domains to reach, each lane also has the counts of its ports after its lines and one
 * kept part after its rings, and the lanes are followed by the roster of all ranks. Last comes
 * the ledger of algorithms/counted.h.
 */
#ifndef TUTTI_BASE_LAYOUT_H
#define TUTTI_BASE_LAYOUT_H

#include "src/base/alarm.h"
#include "src/base/ports.h"

enum {
    MAX_DOMAIN_RANKS = 72, /* the largest NVLink domain */
    MAX_LANES = 64,
    VECTOR_BYTES = 16,
    CACHE_LINE_BYTES = 128,
    TALLIES_PITCH = 128,

    /* A line is two 8-byte words, each with 4 bytes of data below a 4-byte flag. */
    LINE_BYTES = 16,
    LINE_DATA_BYTES = 8,

    FLAG_SLOTS = 2, /* see algorithms/flag_steps.h */
    BULK_SLOTS = 4, /* see algorithms/pipeline.h */

    /* In parts. Between two of 8 ranks, 32 lanes then keep 3 MiB in flight. */
    RING_PARTS = 6,

    /* A ring's slack is a part and an envelope, as far as all rings together have so many. */
    SLACK_PARTS = 8,
};

/* The steps that a lane has taken. They live in the arena so that a graph replays unaided. */
enum counter { FLAG_COUNTER, BULK_COUNTER, STAMP_COUNTER, RAIL_COUNTER, COUNTERS };

/* Beside them, other lanes of the same rank count their arrivals: see algorithms/norm.h. */
enum { ARRIVAL_COUNTS = 16 };

/* What a lane counts for each peer. The peer writes all but those of `sent` and `received`. */
enum tally {
    TALLY_SIGNAL,
    TALLY_FILLED,
    TALLY_FREED,
    TALLY_SENT,
    TALLY_RECEIVED,
    TALLY_SENT_UNFREED, /* by how much those two are ahead of a queue's `freed` */
    TALLY_RECEIVED_UNFREED,
    TALLY_EVEN_STAMP, /* see algorithms/stamps.h */
    TALLY_ODD_STAMP,
    TALLY_ENVELOPE, /* see algorithms/across.h */
};

/* In the counters of a lane that was aborted, and can no longer keep in step with its peers. */
#define STEP_ABORTED UINT64_MAX

struct layout {
    uint32_t ranks;
    uint32_t lanes;
    uint32_t part_capacity; /* a multiple of CACHE_LINE_BYTES */
    uint32_t ring_slack;    /* what a receiver may have taken from a ring without saying so */
    uint32_t flag_slots_offset;
    uint32_t control_pitch;
    uint32_t bulk_pitch;
    uint32_t roster_bytes;
};

/* One rank's view of the ranks whose arenas it has mapped. */
struct domain {
    struct layout layout;
    uint32_t rank;
    uint32_t patience; /* polls that a wait makes between looks at `abort` */
    uint32_t digest;   /* of the collectives that this launch is for, or 0 if it has none */
    uint64_t entry;    /* of its calls, in the host's journal */
    const uint32_t *abort;
    char *multicast; /* all arenas at once, or NULL */
    struct uplink uplink;
    char *arenas[MAX_DOMAIN_RANKS];
};

/* The bytes of lines in half of one sender's share of a flag slot. */
PORTABLE uint32_t layout_flag_half_bytes(const struct layout *layout)
{
    return layout->part_capacity / 4;
}

PORTABLE uint32_t layout_flag_sender_pitch(const struct layout *layout)
{
    return 2 * layout_flag_half_bytes(layout);
}

PORTABLE uint32_t layout_slot_bytes(const struct layout *layout)
{
    return 2 * layout->ranks * layout->part_capacity;
}

PORTABLE uint32_t layout_ring_bytes(const struct layout *layout)
{
    return RING_PARTS * layout->part_capacity + layout->ring_slack;
}

/* `chunk_bytes` is what a lane should move in one step, over all ranks' parts. */
PORTABLE struct layout layout_make(uint32_t ranks, uint32_t lanes, uint32_t chunk_bytes)
{
    struct layout layout;
    layout.ranks = ranks;
    layout.lanes = lanes;
    layout.part_capacity = larger(chunk_bytes / ranks / CACHE_LINE_BYTES, 1) * CACHE_LINE_BYTES;
    uint32_t slack = (uint64_t)layout.part_capacity * SLACK_PARTS / larger(ranks, SLACK_PARTS);
    layout.ring_slack = (slack / CACHE_LINE_BYTES + 1) * CACHE_LINE_BYTES;
    layout.flag_slots_offset = round_up(CACHE_LINE_BYTES + ranks * TALLIES_PITCH, CACHE_LINE_BYTES);
    layout.control_pitch =
        layout.flag_slots_offset + FLAG_SLOTS * ranks * layout_flag_sender_pitch(&layout);
    layout.bulk_pitch =
        BULK_SLOTS * layout_slot_bytes(&layout) + (ranks - 1) * layout_ring_bytes(&layout);
    layout.roster_bytes = 0;
    return layout;
}

enum { PORT_COUNTS_BYTES = 10 * CACHE_LINE_BYTES };

PORTABLE void layout_add_uplink(struct layout *layout, uint32_t roster_bytes)
{
    layout->control_pitch += PORT_COUNTS_BYTES;
    layout->bulk_pitch += layout->part_capacity;
    layout->roster_bytes = roster_bytes;
}

/* The zeroed parts of all lanes stay far below 4 GiB. */
PORTABLE uint32_t layout_control(const struct layout *layout, uint32_t lane)
{
    return lane * layout->control_pitch;
}

PORTABLE size_t layout_zeroed_bytes(const struct layout *layout)
{
    return layout_control(layout, layout->lanes);
}

PORTABLE size_t layout_counter(const struct layout *layout, uint32_t lane, enum counter counter)
{
    return layout_control(layout, lane) + counter * sizeof(uint64_t);
}

PORTABLE size_t layout_arrivals(const struct layout *layout, uint32_t lane, uint32_t index)
{
    return layout_control(layout, lane) + CACHE_LINE_BYTES - (index + 1) * sizeof(uint32_t);
}

PORTABLE size_t layout_tally(const struct layout *layout, uint32_t lane, uint32_t peer,
                             enum tally tally)
{
    return layout_control(layout, lane) + CACHE_LINE_BYTES + peer * TALLIES_PITCH +
           tally * sizeof(uint64_t);
}

PORTABLE size_t layout_port_counts(const struct layout *layout, uint32_t lane)
{
    return layout_control(layout, lane + 1) - PORT_COUNTS_BYTES;
}

/* Where sender 0's lines begin. */
PORTABLE uint32_t layout_flag_slot(const struct layout *layout, uint32_t lane, uint64_t step)
{
    uint32_t slot = step % FLAG_SLOTS;
    return layout_control(layout, lane) + layout->flag_slots_offset +
           slot * layout->ranks * layout_flag_sender_pitch(layout);
}

PORTABLE size_t layout_bulk(const struct layout *layout, uint32_t lane)
{
    return layout_zeroed_bytes(layout) + (size_t)lane * layout->bulk_pitch;
}

PORTABLE size_t layout_bulk_slot(const struct layout *layout, uint32_t lane, uint64_t step)
{
    uint32_t slot = step % BULK_SLOTS;
    return layout_bulk(layout, lane) + slot * layout_slot_bytes(layout);
}

/* The ring for the rank that lies `distance` places before this one. */
PORTABLE size_t layout_ring(const struct layout *layout, uint32_t lane, uint32_t distance)
{
    return layout_bulk(layout, lane) + BULK_SLOTS * layout_slot_bytes(layout) +
           (distance - 1) * layout_ring_bytes(layout);
}

PORTABLE size_t layout_kept(const struct layout *layout, uint32_t lane)
{
    return layout_bulk(layout, lane + 1) - layout->part_capacity;
}

PORTABLE size_t layout_roster(const struct layout *layout)
{
    return layout_bulk(layout, layout->lanes);
}

/* A count for each rank of all domains, and then a verdict for each. */
PORTABLE size_t layout_ledger(const struct layout *layout)
{
    return round_up(layout_roster(layout) + layout->roster_bytes, CACHE_LINE_BYTES);
}

PORTABLE size_t layout_bytes(const struct layout *layout)
{
    size_t ranks = larger(layout->ranks, layout->roster_bytes / sizeof(uint32_t)); /* or more */
    return layout_ledger(layout) + ranks * (sizeof(int64_t) + sizeof(struct verdict));
}

#endif
