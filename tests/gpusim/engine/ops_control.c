/* Branches, calls and exits. */
#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/engine/lanes.h"

INLINE void jump(struct warp *warp, const struct instr *in, lanes_t lanes, uint32_t index)
{
    const struct instr *target = warp->frame->code->instrs + index;
    if (target <= in && (warp->spinning || --warp->budget <= 0)) {
        warp->block->progressed |= !warp->spinning;
        warp->spinning = false;
        warp_park(warp, lanes, target, warp->frame, GROUP_ASLEEP);
    } else if (lanes == warp->lanes && warp->stop) {
        warp->pc = target;
    } else {
        warp_park(warp, lanes, target, warp->frame, GROUP_READY);
    }
}

static void branch(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    jump(warp, in, lanes, in->targets[0]);
}

/* The lanes whose operand 0 equals that of the first. */
static lanes_t lanes_agreeing(const struct warp *warp, const struct instr *in, lanes_t lanes,
                              uint64_t *value)
{
    lanes_t same = 0;
    *value = get_lane(warp, in, 0, __builtin_ctz(lanes));
    FOR_LANES (lane, lanes)
        same |= get_lane(warp, in, 0, lane) == *value ? LANE(lane) : 0;
    return same;
}

static void branch_by_index(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    while (lanes) {
        uint64_t index;
        lanes_t same = lanes_agreeing(warp, in, lanes, &index);
        if (index >= in->target_count)
            warp_fail(warp, in, same, "index %u is outside a list of %u branch targets",
                      (unsigned)index, in->target_count);
        jump(warp, in, same, in->targets[index]);
        lanes &= ~same;
    }
}

static handler_t *decode_branch(struct statement *s, int indexed)
{
    take_modifier(s, "uni");
    if (!expect_arguments(s, 1 + indexed) || s->arguments[indexed].count != 1 ||
        (indexed && !take_modifier(s, "idx")))
        return NULL;
    if (indexed)
        bind_argument(s, 0, 0, U32, BIND_INPUT);
    s->label = s->arguments[indexed].terms->name;
    s->in->flow = FLOW_BRANCH;
    return indexed ? branch_by_index : branch;
}

static uint8_t *variable_of(const struct warp *warp, const struct frame *frame,
                            const struct variable *variable, unsigned lane)
{
    return warp->local + (size_t)lane * warp->local_size + frame->local_base + variable->offset;
}

static void check_signature(const struct warp *warp, const struct instr *in, lanes_t lanes,
                            const struct function *callee)
{
    const struct call_form *call = &in->call;
    bool fits = !callee->is_kernel && callee->param_count == call->argument_count &&
                callee->result_count == call->result_count;
    for (uint32_t i = 0; fits && i < call->argument_count; i++)
        fits = call->arguments[i].size == callee->params[i].size;
    if (!fits)
        warp_fail(warp, in, lanes, "the call does not match the parameters of %.*s",
                  TEXT_ARGS(callee->name));
}

static void enter(struct warp *warp, const struct instr *in, lanes_t lanes, struct function *callee)
{
    check_signature(warp, in, lanes, callee);
    const struct code *code = function_code(callee);
    struct frame *frame = warp_frame(warp, code);
    if (frame->inside & lanes)
        warp_fail(warp, in, frame->inside & lanes,
                  "%.*s calls itself, and the simulator has no recursion", TEXT_ARGS(callee->name));
    frame->inside |= lanes;
    frame->depth = warp->frame->depth + 1;
    FOR_LANES (lane, lanes) {
        frame->call[lane] = in;
        frame->caller[lane] = warp->frame;
        for (size_t i = callee->result_count; i < callee->param_count; i++)
            memcpy(variable_of(warp, frame, &callee->params[i], lane),
                   variable_of(warp, warp->frame, &in->call.arguments[i], lane),
                   callee->params[i].size);
    }
    warp_park(warp, lanes, code->instrs, frame, GROUP_READY);
}

static void call_directly(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    enter(warp, in, lanes, in->call.callee);
}

static void call_by_address(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    const struct engine_program *program = warp->frame->code->function->module->program;
    while (lanes) {
        uint64_t address;
        lanes_t same = lanes_agreeing(warp, in, lanes, &address);
        uint64_t index = (address - FUNCTION_ADDRESS(0)) / 16;
        if (index >= program->function_count || address != FUNCTION_ADDRESS(index))
            warp_fail(warp, in, same, "a call to %#llx, which is not a function",
                      (unsigned long long)address);
        enter(warp, in, same, program->functions[index]);
        lanes &= ~same;
    }
}

static void add_arguments(struct statement *s, const struct argument *list)
{
    struct call_form *call = &s->in->call;
    for (int i = 0; i < list->count; i++) {
        if (list->terms[i].kind != TERM_VARIABLE || list->terms[i].variable.base != BASE_FRAME)
            statement_reject(s, "the simulator passes arguments only in .param variables");
        call->arguments[call->argument_count++] = list->terms[i].variable;
    }
}

static handler_t *decode_call(struct statement *s, int variant)
{
    (void)variant;
    struct call_form *call = &s->in->call;
    take_modifier(s, "uni");
    call->arguments = statement_allocate(s, s->term_count * sizeof *call->arguments);
    int at = s->argument_count > 0 && s->arguments[0].bracket == '(';
    if (at >= s->argument_count || s->arguments[at].count != 1)
        return NULL;
    if (at > 0)
        add_arguments(s, &s->arguments[0]);
    call->result_count = call->argument_count;
    if (at + 1 < s->argument_count && s->arguments[at + 1].bracket == '(')
        add_arguments(s, &s->arguments[at + 1]);

    const struct term *callee = s->arguments[at].terms;
    if (callee->kind == TERM_REGISTER) {
        bind_term(s, 0, callee, U64, BIND_INPUT);
        return call_by_address;
    }
    call->callee = callee->function;
    handler_t *builtin = builtin_named(callee->name, call->argument_count, call->result_count);
    if (!call->callee && !builtin) {
        char *problem = statement_allocate(s, callee->name.length + sizeof "no module defines ");
        memcpy(stpcpy(problem, "no module defines "), callee->name.start, callee->name.length);
        statement_reject(s, problem);
    }
    return call->callee || !builtin ? call_directly : builtin;
}

static void return_to_callers(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    (void)in;
    struct frame *frame = warp->frame;
    const struct function *function = frame->code->function;
    frame->inside &= ~lanes;
    while (lanes) {
        const struct instr *call = frame->call[__builtin_ctz(lanes)];
        struct frame *caller = frame->caller[__builtin_ctz(lanes)];
        lanes_t same = 0;
        FOR_LANES (lane, lanes) {
            if (frame->call[lane] != call)
                continue;
            same |= LANE(lane);
            for (size_t i = 0; i < function->result_count; i++)
                memcpy(variable_of(warp, caller, &call->call.arguments[i], lane),
                       variable_of(warp, frame, &function->params[i], lane),
                       function->params[i].size);
        }
        warp_park(warp, same, call + 1, caller, GROUP_READY);
        lanes &= ~same;
    }
}

static void exit_threads(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    (void)in;
    warp_exit(warp, lanes);
}

static void trap(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    warp_fail(warp, in, lanes, "the kernel ran into a trap");
}

enum ending { RET, EXIT, TRAP };

static handler_t *decode_end(struct statement *s, int ending)
{
    take_modifier(s, "uni");
    expect_arguments(s, 0);
    s->in->flow = FLOW_END;
    if (ending == TRAP)
        return trap;
    return ending == EXIT || s->code->function->is_kernel ? exit_threads : return_to_callers;
}

static void doze(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    (void)in, (void)lanes;
    warp->spinning = true;
}

static handler_t *decode_nanosleep(struct statement *s, int variant)
{
    (void)variant;
    expect_arguments(s, 1);
    bind_argument(s, 0, 0, U32, BIND_INPUT);
    return take_type(s) == U32 ? doze : NULL;
}

static void do_nothing(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    (void)warp, (void)in, (void)lanes;
}

/* A kernel never starts here before the one that it depends on has ended. */
static handler_t *decode_griddepcontrol(struct statement *s, int variant)
{
    (void)variant;
    statement_needs(s, 90);
    return take_choice(s, "wait launch_dependents") < 0 ? NULL : do_nothing;
}

static handler_t *decode_prefetch(struct statement *s, int variant)
{
    (void)variant;
    take_space(s);
    return take_choice(s, "L1 L2 L2::evict_last L2::evict_normal") < 0 ? NULL : do_nothing;
}

const struct opcode control_opcodes[] = {
    {"bra", decode_branch, false},
    {"brx", decode_branch, true},
    {"call", decode_call, 0},
    {"ret", decode_end, RET},
    {"exit", decode_end, EXIT},
    {"trap", decode_end, TRAP},
    {"brkpt", decode_end, TRAP},
    {"nanosleep", decode_nanosleep, 0},
    {"griddepcontrol", decode_griddepcontrol, 0},
    {"prefetch", decode_prefetch, 0},
    {0},
};
