/* Operations among the lanes of a warp. Each waits for the lanes in its member mask. */
#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/lanes.h"
#include "tests/gpusim/engine/order.h"

enum { RESULT, A, B, C, MEMBERS, SECOND_RESULT };

static handler_t synchronize;

/* Returns the lanes, whether running or woken now, whose members have all come. The rest wait. */
static lanes_t gather(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    const lanes_t *masks = operand(warp, in, MEMBERS);
    lanes_t present = lanes, complete = 0;
    FOR_LANES (lane, lanes) {
        if (!(masks[lane] & LANE(lane)))
            warp_fail(warp, in, LANE(lane), "the thread is not in its member mask %#x",
                      masks[lane]);
        warp->members[lane] = masks[lane];
    }
    if (lanes == warp->live)
        return lanes;
    for (const struct group *g = warp->groups; g < warp->groups + warp->group_count; g++)
        if (g->state == GROUP_GATHERING &&
            (g->pc - 1 == in || (in->run == synchronize && g->pc[-1].run == synchronize)))
            present |= g->lanes;
    FOR_LANES (lane, present)
        complete |= warp->members[lane] & warp->live & ~present ? 0 : LANE(lane);
    warp_wake(warp, complete, GROUP_GATHERING);
    if (lanes & ~complete)
        warp_park(warp, lanes & ~complete, in + 1, warp->frame, GROUP_GATHERING);
    return complete;
}

void gatherings_note_exit(struct warp *warp)
{
    lanes_t waiting = 0;
    for (struct group *g = warp->groups; g < warp->groups + warp->group_count; g++) {
        if (g->state == GROUP_GATHERING) {
            waiting |= g->lanes;
            g->pc--; /* to try again */
        }
    }
    FOR_LANES (lane, waiting)
        warp->executed[lane]--;
    warp_wake(warp, waiting, GROUP_GATHERING);
}

static void synchronize(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    lanes = gather(warp, in, lanes);
    while (lanes && warp->order) {
        lanes_t team = lanes & warp->members[__builtin_ctz(lanes)];
        order_lanes_meet(warp, team);
        lanes &= ~team;
    }
}

static handler_t *decode_synchronize(struct statement *s, int variant)
{
    (void)variant;
    expect_arguments(s, 1);
    bind_argument(s, MEMBERS, 0, B32, BIND_INPUT);
    return take_modifier(s, "warp") && take_modifier(s, "sync") ? synchronize : NULL;
}

enum shuffle { UP, DOWN, BUTTERFLY, INDEX };

/* The lane to read, or -1 if it is out of range. */
static int source_lane(enum shuffle mode, int lane, uint32_t b, uint32_t c)
{
    int step = (int)(b & 31), segment = (int)(c >> 8 & 31);
    int low = lane & segment, limit = low | ((int)(c & 31) & ~segment);
    int source = mode == UP          ? lane - step
                 : mode == DOWN      ? lane + step
                 : mode == BUTTERFLY ? lane ^ step
                                     : low | (step & ~segment);
    return (mode == UP ? source >= limit : source <= limit) ? source : -1;
}

static void shuffle(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    /* Reading a lane that takes no part gives an undefined value, not an error. */
    const uint32_t undefined = 0xdeadbeef;
    const uint32_t *b = operand(warp, in, B), *c = operand(warp, in, C);
    uint32_t a[LANES], *results = operand(warp, in, RESULT);
    lanes_t in_range = 0;
    lanes = gather(warp, in, lanes);
    memcpy(a, operand(warp, in, A), sizeof a);
    FOR_LANES (lane, lanes) {
        int source = source_lane(in->numbers[0], (int)lane, b[lane], c[lane]);
        in_range |= source < 0 ? 0 : LANE(lane);
        results[lane] = source < 0 ? a[lane] : lanes & LANE(source) ? a[source] : undefined;
    }
    put_predicate(warp, in, SECOND_RESULT, lanes, in_range);
}

/* Binds `result|predicate, inputs..., members`. */
static bool bind_collective(struct statement *s, enum type result, enum type input, int inputs)
{
    if (!take_modifier(s, "sync") || !expect_arguments(s, inputs + 2))
        return false;
    if (s->arguments[0].count == 2)
        bind_term(s, SECOND_RESULT, &s->arguments[0].terms[--s->arguments[0].count], PRED,
                  BIND_OUTPUT);
    bind_argument(s, RESULT, 0, result, BIND_OUTPUT);
    for (int i = 0; i < inputs; i++)
        bind_argument(s, A + i, 1 + i, input, BIND_INPUT);
    bind_argument(s, MEMBERS, inputs + 1, B32, BIND_INPUT);
    return true;
}

static handler_t *decode_shuffle(struct statement *s, int variant)
{
    (void)variant;
    int mode = take_choice(s, "up down bfly idx");
    s->in->numbers[0] = mode;
    return mode >= 0 && take_type(s) == B32 && bind_collective(s, B32, B32, 3) ? shuffle : NULL;
}

enum vote { ALL, ANY, UNIFORM, BALLOT };

static void vote(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    enum vote mode = in->numbers[0];
    lanes_t truth = 0;
    lanes = gather(warp, in, lanes);
    lanes_t votes = get_predicate(warp, in, A);
    FOR_LANES (lane, lanes) {
        lanes_t team = warp->members[lane] & lanes, yes = votes & team;
        if (mode == BALLOT)
            set_lane(warp, in, RESULT, lane, yes);
        else if (mode == ANY ? yes != 0 : yes == team || (mode == UNIFORM && !yes))
            truth |= LANE(lane);
    }
    if (mode != BALLOT)
        put_predicate(warp, in, RESULT, lanes, truth);
}

static handler_t *decode_vote(struct statement *s, int variant)
{
    (void)variant;
    int mode = take_choice(s, "all any uni ballot");
    enum type type = mode == BALLOT ? B32 : PRED;
    s->in->numbers[0] = mode;
    return mode >= 0 && take_type(s) == type && bind_collective(s, type, PRED, 1) ? vote : NULL;
}

static void match(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    lanes_t same[LANES] = {0}, unanimous = 0;
    lanes = gather(warp, in, lanes);
    FOR_LANES (lane, lanes) {
        FOR_LANES (other, warp->members[lane] & lanes)
            if (get_lane(warp, in, A, other) == get_lane(warp, in, A, lane))
                same[lane] |= LANE(other);
        unanimous |= same[lane] == (warp->members[lane] & lanes) ? LANE(lane) : 0;
    }
    FOR_LANES (lane, lanes)
        set_lane(warp, in, RESULT, lane,
                 in->numbers[0] == ANY || unanimous & LANE(lane) ? same[lane] : 0);
    put_predicate(warp, in, SECOND_RESULT, lanes, unanimous);
}

static handler_t *decode_match(struct statement *s, int variant)
{
    (void)variant;
    int mode = take_choice(s, "all any");
    enum type type = take_type(s);
    s->in->numbers[0] = mode;
    return mode >= 0 && (type == B32 || type == B64) && bind_collective(s, B32, type, 1) ? match
                                                                                         : NULL;
}

static void reduce(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    uint32_t a[LANES];
    lanes = gather(warp, in, lanes);
    memcpy(a, operand(warp, in, A), sizeof a);
    FOR_LANES (lane, lanes) {
        uint64_t result = a[lane];
        FOR_LANES (other, warp->members[lane] & lanes & ~LANE(lane))
            result = reduction_step(in->operation, in->type, result, a[other]);
        set_lane(warp, in, RESULT, lane, result);
    }
}

static handler_t *decode_reduce(struct statement *s, int variant)
{
    (void)variant;
    int operation = take_choice(s, "add min max and or xor");
    enum type type = s->in->type = take_type(s);
    s->in->operation = operation;
    if (operation < 0 || type_bytes(type) != 4 || type_is_float(type))
        return NULL;
    return bind_collective(s, type, type, 1) ? reduce : NULL;
}

static void read_active(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    PUT(uint32_t, RESULT, lanes);
}

static handler_t *decode_activemask(struct statement *s, int variant)
{
    (void)variant;
    BIND(s, B32);
    return take_type(s) == B32 ? read_active : NULL;
}

const struct opcode warp_opcodes[] = {
    {"bar", decode_synchronize, 0},
    {"shfl", decode_shuffle, 0},
    {"vote", decode_vote, 0},
    {"match", decode_match, 0},
    {"redux", decode_reduce, 0},
    {"activemask", decode_activemask, 0},
    {0},
};
