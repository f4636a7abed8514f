#include "tests/gpusim/engine/decode.h"

#include "tests/gpusim/engine/warp.h"

static void stop_by_name(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    const char *text = warp->frame->code->origins[in - warp->frame->code->instrs].text;
    warp_fail(warp, in, lanes, "cannot run \"%.*s\": %s", (int)smaller(200, strcspn(text, ";")),
              text, in->problem);
}

void statement_reject(struct statement *s, const char *problem)
{
    if (!s->problem)
        s->problem = problem;
}

void statement_needs(struct statement *s, int target)
{
    if (s->code->function->module->target < target)
        statement_reject(s, "the module's .target is too old for this instruction");
}

void *statement_allocate(struct statement *s, size_t size)
{
    void *memory = memset(ptx_aligned(size), 0, size);
    APPEND(s->code->owned, s->code->owned_count) = memory;
    return memory;
}

static handler_t *find_handler(struct statement *s)
{
    static const struct opcode *const tables[] = {
        move_opcodes,    integer_opcodes, memory_opcodes, compare_opcodes, control_opcodes,
        convert_opcodes, float_opcodes,   atomic_opcodes, barrier_opcodes, warp_opcodes,
    };
    for (size_t i = 0; i < LENGTH(tables); i++) {
        for (const struct opcode *row = tables[i]; row->name; row++) {
            handler_t *run = text_is(s->opcode, row->name) ? row->decode(s, row->variant) : NULL;
            if (run)
                return run;
        }
    }
    return NULL;
}

void statement_decode(struct statement *s)
{
    struct instr *in = s->in;
    in->run = find_handler(s);
    if (!in->run || s->modifier_count > 0)
        s->problem = "the instruction is illegal, or unknown to the simulator";
    if (s->problem) {
        *in = (struct instr){.run = stop_by_name,
                             .guard = in->guard,
                             .guard_flip = in->guard_flip,
                             .flow = FLOW_END,
                             .problem = s->problem};
    }
}

static void remove_modifier(struct statement *s, int index)
{
    s->modifier_count--;
    for (int i = index; i < s->modifier_count; i++)
        s->modifiers[i] = s->modifiers[i + 1];
}

int take_choice(struct statement *s, const char *names)
{
    for (int choice = 0; *names && s->modifier_count > 0; choice++) {
        struct text name = {names, (int)(strchrnul(names, ' ') - names)};
        for (int i = 0; i < s->modifier_count; i++) {
            if (text_equal(s->modifiers[i], name)) {
                remove_modifier(s, i);
                return choice;
            }
        }
        names += name.length + (names[name.length] == ' ');
    }
    return -1;
}

bool take_modifier(struct statement *s, const char *name)
{
    return take_choice(s, name) == 0;
}

enum type peek_type(const struct statement *s)
{
    enum type type = NO_TYPE;
    for (int i = 0; i < s->modifier_count && !type; i++)
        type = ptx_type_named(s->modifiers[i]);
    return type;
}

enum type take_type(struct statement *s)
{
    enum type type = peek_type(s);
    if (type)
        take_modifier(s, ptx_types[type].name);
    return type;
}

enum space take_space(struct statement *s)
{
    static const enum space spaces[] = {SPACE_GENERIC, SPACE_GLOBAL, SPACE_CONST,
                                        SPACE_SHARED,  SPACE_SHARED, SPACE_LOCAL,
                                        SPACE_PARAM,   SPACE_PARAM,  SPACE_PARAM};
    return spaces[1 + take_choice(s, "global const shared shared::cta local param param::entry "
                                     "param::func")];
}

/* The simulator has no clusters, or rather each block is one. */
enum scope take_scope(struct statement *s)
{
    static const enum scope scopes[] = {SCOPE_NONE, SCOPE_BLOCK, SCOPE_BLOCK, SCOPE_GPU,
                                        SCOPE_SYSTEM};
    return scopes[1 + take_choice(s, "cta cluster gpu sys")];
}

bool expect_arguments(struct statement *s, int count)
{
    if (s->argument_count != count)
        statement_reject(s, "the number of operands is wrong");
    return s->argument_count == count;
}

static operand_t constant(struct statement *s, uint64_t value, bool wide)
{
    struct text kind = text_of(wide ? "64" : "32");
    void *values = names_find(s->constants, kind, value);
    if (!values) {
        values = statement_allocate(s, LANES * (wide ? sizeof(uint64_t) : sizeof(uint32_t)));
        for (int lane = 0; lane < LANES; lane++) {
            if (wide)
                ((uint64_t *)values)[lane] = value;
            else
                ((uint32_t *)values)[lane] = value;
        }
        names_add(s->constants, kind, value, values);
    }
    return (operand_t)values + 1;
}

static uint64_t constant_value(struct statement *s, const struct term *term, enum type type)
{
    switch (term->kind) {
    case TERM_INTEGER:
        if (type == F32 || type == F64)
            return float_round(type, (double)(int64_t)term->value, ROUND_NEAREST, false);
        return type == PRED && term->value ? ALL_LANES : term->value;
    case TERM_F32: return type == F64 ? f64_bits(as_f32(term->value)) : term->value;
    case TERM_F64: return type == F32 ? f32_bits((float)as_f64(term->value)) : term->value;
    case TERM_FUNCTION: return FUNCTION_ADDRESS(term->function->index);
    case TERM_VARIABLE:
        if (term->variable.base != BASE_ZERO)
            break;
        return term->variable.offset + term->offset +
               (term->variable.space == SPACE_PARAM ? WINDOW_OF(SPACE_PARAM) : 0);
    default:
        if (text_is(term->name, "WARP_SZ"))
            return LANES;
    }
    statement_reject(s, "an operand is not defined, or not allowed here");
    return 0;
}

void bind_term(struct statement *s, int slot, const struct term *term, enum type type, int binding)
{
    struct instr *in = s->in;
    unsigned width = type_bytes(type);
    if (slot >= MAX_OPERANDS) {
        statement_reject(s, "there are too many operands");
        return;
    }
    if (term->kind == TERM_REGISTER) {
        if (term->width < width || (term->width > width && !(binding & BIND_WIDER)))
            statement_reject(s, "a register's size does not suit the instruction's type");
        width = term->width;
        in->operands[slot] = 2 * term->value;
    } else if (!(binding & BIND_OUTPUT)) {
        in->operands[slot] = constant(s, constant_value(s, term, type), width == 8);
    } else if (term->kind != TERM_NAME || !text_is(term->name, "_")) {
        statement_reject(s, "the result must go to a register");
    }
    in->outputs |= (binding & BIND_OUTPUT) << slot;
    in->negated |= term->negated << slot;
    in->wide |= (width == 8) << slot;
}

void bind_argument(struct statement *s, int slot, int argument, enum type type, int binding)
{
    const struct argument *a = &s->arguments[argument];
    if (argument >= s->argument_count || a->count != 1 || (a->bracket && a->bracket != '{'))
        statement_reject(s, "an operand is missing or has the wrong form");
    else
        bind_term(s, slot, a->terms, type, binding);
}

void bind_all(struct statement *s, const enum type *types)
{
    int count = 0;
    for (; types[count] != NO_TYPE; count++)
        bind_argument(s, count, count, types[count], count == 0 ? BIND_OUTPUT : BIND_INPUT);
    expect_arguments(s, count);
}
