/* What a launch keeps under --races or --stats, shared by order.c, signals.c and counts.c. */
#ifndef GPUSIM_ENGINE_TRACKING_H
#define GPUSIM_ENGINE_TRACKING_H

#include "tests/gpusim/engine/order.h"
#include "tests/gpusim/engine/races.h"

enum { POLLS = 16 };

/* Lanes that have learned the same since the kernel began. A warp's views divide its lanes. */
struct view {
    lanes_t lanes;
    struct knowledge *learned;
};

/* What lanes had learned at their latest release fence of at least one scope. */
struct snapshot {
    lanes_t lanes;
    enum scope scope;
    uint32_t time;
    struct knowledge *learned;
};

/* Read by a relaxed load, and waiting for an acquire fence. */
struct pending {
    lanes_t lanes;
    struct hearsay hearsay;
};

/* The longest chain that leads to a thread. */
struct chain {
    uint16_t hops;
    uint16_t hops_in_flight; /* counting remote loads since the last barrier, release or acquiring
                                load */
    uint16_t fences;
    uint16_t fences_owed; /* what `fences` becomes at the next system-scope release */
};

/* A strong load as each lane last did it, with the lane's count just before. */
struct poll {
    uint64_t addresses[LANES];
    uint64_t values[LANES];
    uint32_t executed[LANES];
};

/* A strong load of host memory that may turn out to have been part of a wait. */
struct glance {
    uint64_t after;  /* the address that the lane had polled last */
    lanes_t company; /* the lanes that made the load together */
    uint32_t polls;  /* the most that any of them had made before it */
};

struct glances {
    uint64_t last_polls[LANES];
    uint32_t polls[LANES]; /* since the lane's last store or glance */
    lanes_t open;
    lanes_t weary;           /* those that have glanced after many polls, since their last store */
    uint32_t reports[LANES]; /* their stores to host memory, until they poll again */
    struct glance latest[LANES];
};

struct warp_order {
    uint32_t view_count;
    struct view views[LANES];
    struct snapshot *snapshots;
    size_t snapshot_count;
    struct pending *pending;
    size_t pending_count;
    uint32_t acquired[LANES]; /* the signal that each lane acquired last */
    uint32_t floors[LANES];   /* the latest signal at each lane's last fence.sc */
    bool has_floors;

    bool stored; /* since its last barrier */
    lanes_t polling;
    lanes_t repeating;         /* in the latest strong load */
    lanes_t poll_lanes[POLLS]; /* those that have stored nothing since */
    bool poll_acquires[POLLS];
    uint32_t next_poll;
    struct poll *polls;
    struct glances glances;
    struct chain chains[LANES];
};

struct barrier_order {
    struct knowledge *learned;
    struct chain chain;
    uint32_t floor;
    bool stored;
};

struct block_order {
    uint32_t id;
    uint32_t time;
    struct barrier_order barriers[BARRIERS];
};

struct counts {
    uint64_t instructions;
    uint64_t longest_thread;
    uint64_t failed_polls;
    uint64_t link_bytes_out;
    uint64_t link_bytes_in;
    uint64_t host_accesses;
    uint64_t host_polls;
    uint32_t patience; /* 0 until a wait touches host memory */
    uint32_t hops;
    uint32_t fences;
};

struct launch_order {
    struct actor actor;
    bool races;
    struct knowledge *learned; /* by the blocks that have ended */
    struct traffic *traffic;   /* NULL without --stats */
    struct counts counts;
    struct acquaintance *acquaintances;
    size_t acquaintance_count;
};

/* order.c */
const struct view *view_of(const struct warp *warp, unsigned lane);
void lanes_acquire(struct warp *warp, lanes_t lanes, const struct hearsay *hearsay);

/* polls.c. Returns the load's entry, and the lanes for which it repeats a poll that failed. */
struct poll *poll_begin(const struct access *access, lanes_t *repeating);
void polls_end(struct warp_order *order, lanes_t lanes);

/* glances.c. Counts a strong load's accesses to host memory, and learns what earlier ones were. */
void glances_note(const struct access *access, lanes_t repeating);

/* Whether a store may be one that only tells the host of a long wait, which then goes on. */
bool glances_note_store(const struct access *access);
void glances_end(struct glances *glances, lanes_t lanes);

/* counts.c; each does nothing without --stats. */
void counts_launch_starts(struct launch *launch);
void counts_launch_ends(struct launch *launch);
void counts_block_ends(const struct block *block);
void counts_read(const struct access *access, lanes_t repeating);
void counts_write(const struct access *access);
void counts_release(struct warp *warp, lanes_t lanes, enum scope scope);
/* Lengthens the chains of lanes that have read a signal. */
void counts_hear(const struct access *access, lanes_t lanes, const struct signal *signal);
/* Gives a signal the longest chain among the lanes that write it. */
void counts_tell(const struct access *access, lanes_t lanes, struct signal *signal);
/* Merges the chains of some lanes into one, and the reverse. */
void counts_gather(const struct warp *warp, lanes_t lanes, struct chain *chain);
void counts_spread(struct warp *warp, lanes_t lanes, struct chain chain);

#endif
