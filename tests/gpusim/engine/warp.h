/* A running kernel. One host thread takes turns among its blocks, and a block among its warps. */
#ifndef GPUSIM_ENGINE_WARP_H
#define GPUSIM_ENGINE_WARP_H

#include "tests/gpusim/engine/arena.h"
#include "tests/gpusim/engine/code.h"
#include "tests/gpusim/engine/watch.h"

enum { MAX_WARPS = 32, BARRIERS = 16, REGION_CACHE = 256 };

/* A warp's storage for one function. Lanes use it independently, so recursion is not possible. */
struct frame {
    const struct code *code;
    uint8_t *registers;
    uint32_t local_base;
    uint32_t depth;
    lanes_t inside;
    struct frame *next;
    const struct instr *call[LANES];
    struct frame *caller[LANES];
};

enum group_state {
    GROUP_READY,
    GROUP_ASLEEP, /* until the block's next turn */
    GROUP_AT_BARRIER,
    GROUP_GATHERING, /* for the other members of a warp-wide operation */
};

/* Lanes that are not running and will resume at the same instruction. */
struct group {
    const struct instr *pc;
    struct frame *frame;
    lanes_t lanes;
    enum group_state state;
};

struct warp {
    /* The running lanes go on while pc < stop, where other lanes may be waiting to join them. */
    const struct instr *pc;
    uintptr_t stop;
    uint8_t *registers;
    struct frame *frame;
    lanes_t lanes;
    lanes_t live;
    uint32_t steps;     /* instructions that the running lanes have done and `executed` lacks */
    int budget;         /* backward branches left in this turn */
    bool spinning;      /* yield at the next backward branch */
    bool watches_clock; /* then telling the host, or looking about, does not end its wait */
    uint32_t paused_turns;
    uint32_t index;
    struct block *block;
    struct launch *launch;
    struct warp_order *order;

    uint8_t *local; /* local_size bytes for each lane */
    uint32_t local_size;
    struct frame *frames;
    lanes_t carry;

    lanes_t at_barrier;
    const struct instr *barrier_instr;
    uint32_t barrier_id;
    uint32_t barrier_threads;
    uint32_t barrier_votes;

    uint32_t quiet_polls; /* since the last store */
    uint32_t group_count;
    struct group groups[LANES];
    struct watches watches;
    lanes_t members[LANES]; /* whom each lane gathers with */
    uint32_t executed[LANES];
};

struct barrier {
    uint32_t arrivals;
    uint32_t warps;   /* that have arrived */
    uint32_t waiting; /* those of them that wait */
    uint32_t threads; /* expected, or 0 for the whole block */
    uint32_t voters;
    uint32_t votes;
};

struct block {
    struct launch *launch;
    struct block *next;
    uint64_t number;
    uint32_t id[3];
    uint32_t live_warps;
    uint32_t ready_warps;
    uint32_t paused_turns;
    bool progressed; /* in its latest turn */
    uint8_t *shared;
    uint8_t *shared_shadow;
    struct block_order *order;
    struct store_buffer *delayed;
    struct barrier barriers[BARRIERS];
    struct warp *warps;
};

struct launch {
    struct engine_launch request;
    const struct code *code;
    uint32_t threads; /* in a block */
    uint32_t warp_count;
    uint32_t shared_size;
    uint64_t block_count;
    const struct block *last_block; /* that ran */
    struct arena arena;

    uint64_t mapping_epoch;
    struct region *regions;
    const struct region *region_cache[REGION_CACHE];

    struct launch_order *order; /* NULL unless --races or --stats is on */
    bool hostile;
    uint64_t random;
};

void block_start(struct block *block, uint64_t number);
/* Runs warps until each has exited, spins, or waits for one that does. */
void block_take_turn(struct block *block);
/* False if its last turn did nothing, and what it polls has not changed since. */
bool block_wants_turn(struct block *block);
/* "kernel K on GPU G, block B, thread T: OPCODE at FILE:LINE". The caller frees it. */
char *warp_describe(const struct warp *warp, const struct code *code, const struct instr *in,
                    lanes_t lanes);
_Noreturn void warp_fail(const struct warp *warp, const struct instr *in, lanes_t lanes,
                         const char *format, ...) PRINTF_LIKE(4);

struct frame *warp_frame(struct warp *warp, const struct code *code);
/* Stops some of the running lanes, to resume at `pc`. */
void warp_park(struct warp *warp, lanes_t lanes, const struct instr *pc, struct frame *frame,
               enum group_state state);
/* Makes ready those of `lanes` that are in `state`. */
void warp_wake(struct warp *warp, lanes_t lanes, enum group_state state);
void warp_exit(struct warp *warp, lanes_t lanes);
void warp_thread_id(const struct warp *warp, unsigned lane, uint32_t id[3]);

/* Follows a strong load. A warp that sees the same again is spinning. */
void warp_polled(struct warp *warp, enum sight sight);

INLINE void warp_progressed(struct warp *warp)
{
    warp->block->progressed = true;
    warp->spinning = false;
    warp->quiet_polls = 0;
    warp->watches_clock = false;
}

INLINE uint64_t warp_base(const struct warp *warp, enum base base)
{
    switch (base) {
    case BASE_GLOBALS: return warp->launch->request.globals;
    case BASE_DYNAMIC_SHARED: return warp->launch->code->function->shared_end;
    case BASE_FRAME: return WINDOW_OF(SPACE_LOCAL) + warp->frame->local_base;
    default: return 0;
    }
}

/* Lets barriers and warp-wide operations go ahead without lanes that have just exited. */
void barriers_note_exit(struct warp *warp);
void gatherings_note_exit(struct warp *warp);

/* One step of an atomic or a reduction, on a scalar or packed value. */
uint64_t reduction_step(enum operation operation, enum type type, uint64_t old, uint64_t value);

/* The handler of a function that the CUDA runtime provides, or NULL. */
handler_t *builtin_named(struct text name, uint32_t argument_count, uint32_t result_count);

#endif
