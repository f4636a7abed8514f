/* Barriers of a block, and fences. */
#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/hostile.h"
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/engine/order.h"

/* The kind is in numbers[0], and numbers[1] tells whether the instruction is .aligned. */
enum kind { SYNC, ARRIVE, COUNT_VOTES, ALL_VOTES, ANY_VOTE };
enum { RESULT, ID, THREADS, VOTE };

static void deliver_votes(struct warp *warp, const struct barrier *barrier)
{
    for (struct group *g = warp->groups; g < warp->groups + warp->group_count; g++) {
        const struct instr *in = g->pc - 1;
        if (in->numbers[0] < COUNT_VOTES)
            continue;
        uint32_t *result = operand_in(g->frame->registers, in, RESULT);
        bool truth =
            in->numbers[0] == ANY_VOTE ? barrier->votes : barrier->votes == barrier->voters;
        if (in->numbers[0] != COUNT_VOTES)
            *result = truth ? *result | g->lanes : *result & ~g->lanes;
        else
            FOR_LANES (lane, g->lanes)
                result[lane] = barrier->votes;
    }
}

static void release_if_complete(struct block *block, unsigned id)
{
    struct barrier *barrier = &block->barriers[id];
    if (barrier->threads ? barrier->arrivals * LANES < barrier->threads
                         : !barrier->arrivals || (block->live_warps & ~barrier->warps))
        return;
    if (block->order)
        order_barrier_opens(block, id);
    FOR_LANES (i, barrier->waiting) {
        struct warp *warp = &block->warps[i];
        deliver_votes(warp, barrier);
        warp->at_barrier = 0;
        warp_wake(warp, ALL_LANES, GROUP_AT_BARRIER);
    }
    *barrier = (struct barrier){0};
}

/* A warp arrives once all of its threads have. */
static void arrive_if_gathered(struct warp *warp)
{
    if (!warp->at_barrier || warp->at_barrier != warp->live)
        return;
    struct barrier *barrier = &warp->block->barriers[warp->barrier_id];
    uint32_t everyone = warp->launch->warp_count * LANES;
    uint32_t threads = warp->barrier_threads;
    if (barrier->arrivals &&
        (barrier->threads ? barrier->threads : everyone) != (threads ? threads : everyone))
        warp_fail(warp, warp->pc - 1, warp->live,
                  "warps disagree on the number of threads at barrier %u", warp->barrier_id);
    barrier->threads = threads;
    barrier->arrivals++;
    barrier->warps |= LANE(warp->index);
    barrier->voters += __builtin_popcount(warp->live);
    barrier->votes += warp->barrier_votes;
    bool waits = warp->barrier_instr->numbers[0] != ARRIVE;
    if (warp->order)
        order_barrier_reached(warp, warp->barrier_id, waits);
    if (!waits) {
        warp->at_barrier = 0;
        warp_wake(warp, ALL_LANES, GROUP_AT_BARRIER);
    } else {
        barrier->waiting |= LANE(warp->index);
    }
    release_if_complete(warp->block, warp->barrier_id);
}

void barriers_note_exit(struct warp *warp)
{
    arrive_if_gathered(warp);
    for (unsigned id = 0; !warp->live && id < BARRIERS; id++)
        release_if_complete(warp->block, id);
}

static void reach_barrier(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    unsigned first = __builtin_ctz(lanes);
    uint32_t id = get_lane(warp, in, ID, first);
    uint32_t threads = in->operands[THREADS] ? get_lane(warp, in, THREADS, first) : 0;
    if (id >= BARRIERS || threads % LANES != 0)
        warp_fail(warp, in, lanes, "there is no barrier %u for %u threads", id, threads);
    if (!warp->at_barrier) {
        warp->barrier_instr = in;
        warp->barrier_id = id;
        warp->barrier_threads = threads;
        warp->barrier_votes = 0;
    } else if (id != warp->barrier_id ||
               (in != warp->barrier_instr && (in->numbers[1] | warp->barrier_instr->numbers[1]))) {
        warp_fail(warp, in, lanes, "threads of one warp wait at different barriers");
    }
    if (in->numbers[0] >= COUNT_VOTES)
        warp->barrier_votes += __builtin_popcount(get_predicate(warp, in, VOTE) & lanes);
    warp->at_barrier |= lanes;
    warp_park(warp, lanes, in + 1, warp->frame, GROUP_AT_BARRIER);
    arrive_if_gathered(warp);
}

static handler_t *decode_barrier(struct statement *s, int aligned)
{
    if (s->modifier_count > 0 && text_is(s->modifiers[0], "warp"))
        return NULL;
    take_modifier(s, "cta");
    int kind = take_choice(s, "sync arrive red");
    if (kind == COUNT_VOTES) {
        int vote = take_choice(s, "popc and or");
        if (vote < 0 || take_type(s) != (vote == 0 ? U32 : PRED))
            return NULL;
        kind += vote;
    }
    bool votes = kind >= COUNT_VOTES;
    int numbers = s->argument_count - 2 * votes;
    if (kind < 0 || numbers < (kind == ARRIVE ? 2 : 1) || numbers > 2)
        return NULL;
    s->in->numbers[0] = kind;
    s->in->numbers[1] = take_modifier(s, "aligned") || aligned;
    for (int i = 0; i < numbers; i++)
        bind_argument(s, ID + i, votes + i, U32, BIND_INPUT);
    if (votes) {
        bind_argument(s, RESULT, 0, kind == COUNT_VOTES ? U32 : PRED, BIND_OUTPUT);
        bind_argument(s, VOTE, s->argument_count - 1, PRED, BIND_INPUT);
    }
    return reach_barrier;
}

/* numbers[0] is the scope, and numbers[1] a set of enum fence_effect. */
static void fence(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    enum scope scope = in->numbers[0];
    unsigned effects = in->numbers[1];
    if (warp->block->delayed && effects != FENCE_ACQUIRES && scope != SCOPE_BLOCK)
        hostile_flush(warp->block);
    if (warp->order)
        order_fence(warp, lanes, scope, effects);
    atomic_thread_fence(memory_order_seq_cst);
}

static handler_t *decode_fence(struct statement *s, int is_membar)
{
    enum { BOTH = FENCE_ACQUIRES | FENCE_RELEASES };
    static const unsigned effects[] = {BOTH, BOTH, BOTH | FENCE_SEQUENTIAL, FENCE_ACQUIRES,
                                       FENCE_RELEASES};
    uint64_t *numbers = s->in->numbers;
    expect_arguments(s, 0);
    if (take_modifier(s, "proxy")) {
        numbers[1] = FENCE_ALIASES;
        return take_modifier(s, "alias") ? fence : NULL;
    }
    if (is_membar) {
        numbers[0] = 1 + take_choice(s, "cta gl sys");
        numbers[1] = BOTH | FENCE_SEQUENTIAL;
    } else {
        numbers[0] = take_scope(s);
        numbers[1] = effects[1 + take_choice(s, "acq_rel sc acquire release")];
    }
    return numbers[0] == SCOPE_NONE ? NULL : fence;
}

const struct opcode barrier_opcodes[] = {
    {"bar", decode_barrier, true},
    {"barrier", decode_barrier, false},
    {"fence", decode_fence, false},
    {"membar", decode_fence, true},
    {0},
};
