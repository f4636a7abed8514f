/* Register allocation. PTX names tens of thousands of registers where a few hundred are live. */
#include <stdlib.h>

#include "tests/gpusim/engine/code.h"

/* Lanes of one warp can be at different instructions, so only registers with the same layout may
 * share storage. */
enum pool { POOL_PREDICATE, POOL_32, POOL_64, POOL_COUNT };

/* A straight run of instructions. */
struct stretch {
    uint32_t first;
    uint32_t last;
    uint32_t *sources; /* the stretches that lead here */
    size_t source_count;
    uint32_t defined; /* these two hold the register being traced, if it is so here */
    uint32_t live_in;
};

struct mention {
    uint32_t instr;
    bool writes;   /* unconditionally */
    uint32_t next; /* of the same register, in order; 0 ends the list */
};

struct lifetime {
    uint32_t first_mention;
    uint32_t last_mention;
    uint32_t start;
    uint32_t end;
    uint32_t next_starting;
    uint32_t next_ending;
    uint32_t slot;
};

struct allocator {
    struct code *code;
    struct stretch *stretches;
    size_t stretch_count;
    uint32_t *stretch_of;
    struct mention *mentions;
    size_t mention_count;
    struct lifetime *lifetimes;
    uint32_t *pending;
};

static void add_edge(struct allocator *a, uint32_t from, uint32_t to_instr)
{
    struct stretch *to = &a->stretches[a->stretch_of[to_instr]];
    APPEND(to->sources, to->source_count) = from;
}

static void find_stretches(struct allocator *a)
{
    const struct code *code = a->code;
    bool *starts = ptx_zeroed(code->count + 1);
    for (size_t i = 0; i < code->count; i++) {
        const struct instr *in = &code->instrs[i];
        starts[i + 1] |= in->flow != FLOW_NEXT;
        for (uint32_t t = 0; in->flow == FLOW_BRANCH && t < in->target_count; t++)
            starts[in->targets[t]] = true;
    }
    for (size_t i = 0; i < code->count; i++) {
        if (i == 0 || starts[i])
            APPEND(a->stretches, a->stretch_count) = (struct stretch){.first = i};
        a->stretch_of[i] = a->stretch_count - 1;
        a->stretches[a->stretch_count - 1].last = i;
    }
    for (size_t s = 0; s < a->stretch_count; s++) {
        const struct instr *in = &code->instrs[a->stretches[s].last];
        if (in->flow == FLOW_NEXT || in->guard)
            add_edge(a, s, a->stretches[s].last + 1);
        for (uint32_t t = 0; in->flow == FLOW_BRANCH && t < in->target_count; t++)
            add_edge(a, s, in->targets[t]);
    }
    free(starts);
}

static void mention(struct allocator *a, operand_t operand, uint32_t instr, bool writes)
{
    if (operand == 0 || operand & 1)
        return;
    struct lifetime *life = &a->lifetimes[operand / 2];
    uint32_t index = a->mention_count;
    APPEND(a->mentions, a->mention_count) = (struct mention){instr, writes, 0};
    if (life->first_mention) {
        a->mentions[life->last_mention].next = index;
    } else {
        life->first_mention = index;
        life->start = instr;
    }
    life->last_mention = index;
    life->end = instr;
}

static void find_mentions(struct allocator *a)
{
    APPEND(a->mentions, a->mention_count) = (struct mention){0};
    for (size_t i = 0; i < a->code->count; i++) {
        const struct instr *in = &a->code->instrs[i];
        mention(a, in->guard, i, false);
        for (int k = 0; k < MAX_OPERANDS; k++)
            if (!(in->outputs >> k & 1))
                mention(a, in->operands[k], i, false);
        for (int k = 0; k < MAX_OPERANDS; k++)
            if (in->outputs >> k & 1)
                mention(a, in->operands[k], i, !in->guard);
    }
}

/* Widens a lifetime over every path from a use back to a definition. */
static void trace(struct allocator *a, uint32_t index)
{
    struct lifetime *life = &a->lifetimes[index];
    size_t pending = 0;
    for (uint32_t m = life->first_mention; m; m = a->mentions[m].next) {
        uint32_t s = a->stretch_of[a->mentions[m].instr];
        struct stretch *stretch = &a->stretches[s];
        if (a->mentions[m].writes) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a mention lies in a stretch */
            stretch->defined = index;
        } else if (stretch->defined != index && stretch->live_in != index) {
            stretch->live_in = index;
            a->pending[pending++] = s;
        }
    }
    while (pending > 0) {
        const struct stretch *stretch = &a->stretches[a->pending[--pending]];
        life->start = smaller(life->start, stretch->first);
        for (size_t i = 0; i < stretch->source_count; i++) {
            struct stretch *source = &a->stretches[stretch->sources[i]];
            life->end = larger(life->end, source->last);
            if (source->defined != index && source->live_in != index) {
                source->live_in = index;
                a->pending[pending++] = stretch->sources[i];
            }
        }
    }
}

static enum pool pool_of(uint8_t width)
{
    return width == 0 ? POOL_PREDICATE : width == 8 ? POOL_64 : POOL_32;
}

/* A linear scan. An instruction's results never share storage with its inputs. */
static void assign_slots(struct allocator *a, const uint8_t *widths, size_t register_count,
                         uint32_t used[POOL_COUNT])
{
    uint32_t *starting = ptx_zeroed(a->code->count * sizeof *starting);
    uint32_t *ending = ptx_zeroed(a->code->count * sizeof *ending);
    for (size_t r = 1; r < register_count; r++) {
        struct lifetime *life = &a->lifetimes[r];
        if (!life->first_mention)
            continue;
        trace(a, r);
        life->next_starting = starting[life->start];
        life->next_ending = ending[life->end];
        starting[life->start] = ending[life->end] = r;
    }
    uint32_t *spare[POOL_COUNT] = {0};
    size_t spares[POOL_COUNT] = {0};
    for (size_t i = 0; i < a->code->count; i++) {
        for (uint32_t r = starting[i]; r; r = a->lifetimes[r].next_starting) {
            enum pool pool = pool_of(widths[r]);
            a->lifetimes[r].slot = spares[pool] ? spare[pool][--spares[pool]] : used[pool]++;
        }
        for (uint32_t r = ending[i]; r; r = a->lifetimes[r].next_ending) {
            enum pool pool = pool_of(widths[r]);
            APPEND(spare[pool], spares[pool]) = a->lifetimes[r].slot;
        }
    }
    for (int pool = 0; pool < POOL_COUNT; pool++)
        free(spare[pool]);
    free(starting);
    free(ending);
}

static void rewrite_operands(struct allocator *a, const uint8_t *widths, size_t register_count,
                             const uint32_t used[POOL_COUNT])
{
    static const uint32_t sizes[POOL_COUNT] = {sizeof(lanes_t), 4 * LANES, 8 * LANES};
    uint32_t starts[POOL_COUNT], end = sizes[POOL_64]; /* after register 0 */
    for (int pool = 0; pool < POOL_COUNT; pool++) {
        starts[pool] = end;
        end = round_up(end + used[pool] * sizes[pool], 64);
    }
    a->code->register_bytes = end;
    for (size_t r = 1; r < register_count; r++) {
        enum pool pool = pool_of(widths[r]);
        a->lifetimes[r].slot = starts[pool] + a->lifetimes[r].slot * sizes[pool];
    }
    for (size_t i = 0; i < a->code->count; i++) {
        struct instr *in = &a->code->instrs[i];
        in->guard = a->lifetimes[in->guard / 2].slot;
        for (int k = 0; k < MAX_OPERANDS; k++)
            if (!(in->operands[k] & 1))
                in->operands[k] = a->lifetimes[in->operands[k] / 2].slot;
    }
}

void code_allocate_registers(struct code *code, const uint8_t *widths, size_t register_count)
{
    struct allocator a = {.code = code};
    a.stretch_of = ptx_zeroed(code->count * sizeof *a.stretch_of);
    a.pending = ptx_zeroed(code->count * sizeof *a.pending);
    a.lifetimes = ptx_zeroed(register_count * sizeof *a.lifetimes);
    find_stretches(&a);
    find_mentions(&a);

    uint32_t used[POOL_COUNT] = {0};
    assign_slots(&a, widths, register_count, used);
    rewrite_operands(&a, widths, register_count, used);

    for (size_t s = 0; s < a.stretch_count; s++)
        free(a.stretches[s].sources);
    free(a.stretches);
    free(a.stretch_of);
    free(a.mentions);
    free(a.lifetimes);
    free(a.pending);
}
