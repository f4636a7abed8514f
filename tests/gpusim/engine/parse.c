/* Parses the body of a function: scopes, declarations, labels and instructions. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/gpusim/engine/decode.h"
#include "tests/gpusim/gpusim.h"

enum { MAX_REGISTERS = 1 << 24, MAX_INLINE_DEPTH = 12 };

/* A variable, one register, or the registers NAME<count>. */
struct local {
    struct variable variable;
    uint32_t first_register; /* 0 for a variable */
    uint32_t count;
};

struct lexical_scope {
    size_t parent;
    size_t local_count; /* when it opened */
    uint64_t frame_end;
};

struct label {
    uint32_t instr;
    struct text *targets; /* of a .branchtargets list */
    size_t target_count;
};

struct jump {
    uint32_t instr;
    size_t scope;
    struct text label;
};

struct parser {
    struct lexer lexer;
    struct code *code;
    struct local *locals;
    size_t local_count;
    struct lexical_scope *scopes;
    size_t scope_count;
    size_t scope;
    uint8_t *widths;
    size_t register_count;
    struct label **labels;
    size_t label_count;
    struct names label_names;
    struct jump *jumps;
    size_t jump_count;
    struct names constants;
    uint64_t frame_end;
    struct statement statement;
};

static void declare_registers(struct parser *p)
{
    struct lexer *lexer = &p->lexer;
    enum type type = ptx_type_named(lexer->text);
    if (lexer->token != TOKEN_DOTTED || !type)
        lexer_fail(lexer, "the simulator does not know this type of register");
    lexer_advance(lexer);
    do {
        struct local local = {.variable = {.name = lexer_expect_name(lexer), .type = type},
                              .first_register = p->register_count};
        if (lexer_take_mark(lexer, '<')) {
            local.count = smaller(lexer_expect_integer(lexer), MAX_REGISTERS);
            lexer_expect_mark(lexer, '>');
        }
        APPEND(p->locals, p->local_count) = local;
        /* A .b128 register is kept as two of 64 bits. */
        for (size_t i = larger(local.count, 1) * (type == B128 ? 2 : 1); i > 0; i--)
            APPEND(p->widths, p->register_count) = smaller(type_bytes(type), 8);
    } while (lexer_take_mark(lexer, ','));
    lexer_expect_mark(lexer, ';');
}

static void declare_variable(struct parser *p, struct variable variable)
{
    const struct function *function = p->code->function;
    if (variable.space == SPACE_SHARED) {
        for (size_t i = 0; i < function->shared_count; i++)
            if (function->shared[i].name.start == variable.name.start)
                variable = function->shared[i];
    } else if (variable.space == SPACE_LOCAL || variable.space == SPACE_PARAM) {
        variable.base = BASE_FRAME;
        variable_place(&variable, &p->frame_end);
        p->code->local_bytes = larger(p->code->local_bytes, p->frame_end);
    } else {
        lexer_fail(&p->lexer, "the simulator takes global variables only outside functions");
    }
    APPEND(p->locals, p->local_count) = (struct local){.variable = variable};
    lexer_expect_mark(&p->lexer, ';');
}

/* The index of `name` among a declaration's registers, or -1. */
static long index_in(const struct local *local, struct text name)
{
    struct text prefix = local->variable.name;
    if (local->count == 0)
        return text_equal(prefix, name) ? 0 : -1;
    if (name.length <= prefix.length || memcmp(name.start, prefix.start, prefix.length) != 0)
        return -1;
    long index = 0;
    for (int i = prefix.length; i < name.length && index < local->count; i++) {
        if (name.start[i] < '0' || name.start[i] > '9')
            return -1;
        index = index * 10 + (name.start[i] - '0');
    }
    return index < local->count ? index : -1;
}

static void resolve_name(const struct parser *p, struct term *term)
{
    for (size_t i = p->local_count; i-- > 0;) {
        const struct local *local = &p->locals[i];
        long index = index_in(local, term->name);
        if (index < 0)
            continue;
        term->kind = local->first_register ? TERM_REGISTER : TERM_VARIABLE;
        term->variable = local->variable;
        term->value = local->first_register + index * (local->variable.type == B128 ? 2 : 1);
        term->width = smaller(type_bytes(local->variable.type), 8);
        return;
    }
    const struct symbol *symbol = module_find(p->code->function->module, term->name);
    if (symbol) {
        term->kind = symbol->function ? TERM_FUNCTION : TERM_VARIABLE;
        term->function = symbol->function;
        term->variable = symbol->variable;
    }
}

static struct term parse_term(struct parser *p)
{
    struct lexer *lexer = &p->lexer;
    struct term term = {.kind = TERM_NAME, .negated = lexer_take_mark(lexer, '!')};
    if (lexer->token == TOKEN_NAME) {
        term.name = lexer_expect_name(lexer);
        resolve_name(p, &term);
        if (lexer->token == TOKEN_DOTTED) {
            term.kind = TERM_NAME;
            term.component = lexer->text;
            lexer_advance(lexer);
        }
        if (lexer_take_mark(lexer, '+') || lexer_at_mark(lexer, '-'))
            term.offset = lexer_expect_integer(lexer);
        return term;
    }
    bool minus = lexer_take_mark(lexer, '-');
    if (lexer->token == TOKEN_F32 || lexer->token == TOKEN_F64) {
        term.kind = lexer->token == TOKEN_F32 ? TERM_F32 : TERM_F64;
        term.value = lexer->value ^ (uint64_t)minus << (term.kind == TERM_F32 ? 31 : 63);
        lexer_advance(lexer);
    } else {
        term.kind = TERM_INTEGER;
        term.value = minus ? -lexer_expect_integer(lexer) : lexer_expect_integer(lexer);
    }
    return term;
}

static void add_term(struct parser *p, struct argument *argument)
{
    struct statement *s = &p->statement;
    if (s->term_count + 2 > MAX_TERMS) {
        lexer_fail(&p->lexer, "there are too many operands");
        return;
    }
    struct term term = parse_term(p);
    int parts = term.kind == TERM_REGISTER && term.variable.type == B128 ? 2 : 1;
    for (int i = 0; i < parts; i++, term.value++, argument->count++)
        s->terms[s->term_count++] = term;
}

static void parse_argument(struct parser *p, struct argument *argument)
{
    struct lexer *lexer = &p->lexer;
    *argument = (struct argument){.terms = &p->statement.terms[p->statement.term_count]};
    for (const char *pair = "{}[]()"; *pair; pair += 2) {
        if (!lexer_take_mark(lexer, pair[0]))
            continue;
        argument->bracket = pair[0];
        while (!lexer_at_mark(lexer, pair[1]) && (!argument->count || lexer_take_mark(lexer, ',')))
            add_term(p, argument);
        lexer_expect_mark(lexer, pair[1]);
        return;
    }
    do
        add_term(p, argument);
    while (lexer_take_mark(lexer, '|'));
}

static struct instr *new_instr(struct parser *p, const char *text)
{
    struct code *code = p->code;
    size_t count = code->count;
    APPEND(code->origins, count) = (struct origin){.text = text, .position = code->position_count};
    APPEND(code->instrs, code->count) = (struct instr){0};

    struct statement *s = &p->statement;
    s->in = &code->instrs[code->count - 1];
    s->modifier_count = s->argument_count = s->term_count = 0;
    s->label = (struct text){0};
    s->problem = NULL;
    return s->in;
}

static void parse_instruction(struct parser *p, struct text opcode, const struct term *guard)
{
    struct lexer *lexer = &p->lexer;
    struct statement *s = &p->statement;
    struct instr *in = new_instr(p, opcode.start);
    if (guard) {
        in->guard = 2 * guard->value;
        in->guard_flip = guard->negated ? ALL_LANES : 0;
    }
    s->opcode = opcode;
    for (; lexer->token == TOKEN_DOTTED && s->modifier_count < MAX_MODIFIERS; lexer_advance(lexer))
        s->modifiers[s->modifier_count++] = lexer->text;
    while (!lexer_at_mark(lexer, ';') && s->argument_count < MAX_ARGUMENTS &&
           (s->argument_count == 0 || lexer_take_mark(lexer, ',')))
        parse_argument(p, &s->arguments[s->argument_count++]);
    lexer_expect_mark(lexer, ';');

    statement_decode(s);
    if (in->flow == FLOW_BRANCH)
        APPEND(p->jumps, p->jump_count) = (struct jump){p->code->count - 1, p->scope, s->label};
}

static void parse_label(struct parser *p, struct text name)
{
    struct lexer *lexer = &p->lexer;
    struct label *label = ptx_zeroed(sizeof *label);
    label->instr = p->code->count;
    APPEND(p->labels, p->label_count) = label;
    names_add(&p->label_names, name, p->scope, label);
    if (lexer_take_dotted(lexer, "branchtargets")) {
        do
            APPEND(label->targets, label->target_count) = lexer_expect_name(lexer);
        while (lexer_take_mark(lexer, ','));
        lexer_expect_mark(lexer, ';');
    } else if (lexer_take_dotted(lexer, "callprototype") ||
               lexer_take_dotted(lexer, "calltargets")) {
        lexer_skip_statement(lexer);
    }
}

static void parse_position(struct parser *p)
{
    struct lexer *lexer = &p->lexer;
    struct position position = {0};
    for (int i = 0; i < 3; i++)
        position.at[i] = lexer_expect_integer(lexer);
    while (lexer_take_mark(lexer, ',')) {
        if (text_is(lexer_expect_name(lexer), "inlined_at")) {
            for (int i = 0; i < 3; i++)
                position.inlined_at[i] = lexer_expect_integer(lexer);
        } else {
            lexer_expect_name(lexer);
            if (lexer_take_mark(lexer, '+'))
                lexer_expect_integer(lexer);
        }
    }
    APPEND(p->code->positions, p->code->position_count) = position;
}

static void open_scope(struct parser *p)
{
    APPEND(p->scopes, p->scope_count) =
        (struct lexical_scope){p->scope, p->local_count, p->frame_end};
    p->scope = p->scope_count - 1;
}

static void close_scope(struct parser *p)
{
    const struct lexical_scope *scope = &p->scopes[p->scope];
    p->local_count = scope->local_count;
    p->frame_end = scope->frame_end;
    p->scope = scope->parent;
}

static void parse_statement(struct parser *p)
{
    struct lexer *lexer = &p->lexer;
    struct variable variable;
    if (lexer->token == TOKEN_NAME) {
        struct text name = lexer_expect_name(lexer);
        if (lexer_take_mark(lexer, ':'))
            parse_label(p, name);
        else
            parse_instruction(p, name, NULL);
    } else if (lexer_take_dotted(lexer, "loc")) {
        parse_position(p);
    } else if (lexer_take_mark(lexer, '@')) {
        struct term guard = parse_term(p);
        if (guard.kind != TERM_REGISTER || guard.width != 0)
            lexer_fail(lexer, "a guard must be a predicate register");
        parse_instruction(p, lexer_expect_name(lexer), &guard);
    } else if (lexer_take_mark(lexer, '{')) {
        open_scope(p);
    } else if (lexer_take_mark(lexer, '}')) {
        close_scope(p);
    } else if (lexer_take_dotted(lexer, "reg")) {
        declare_registers(p);
    } else if (variable_parse(lexer, &variable)) {
        declare_variable(p, variable);
    } else if (lexer_take_dotted(lexer, "pragma")) {
        lexer_skip_statement(lexer);
    } else if (!lexer_take_mark(lexer, ';')) {
        lexer_fail(lexer, "the simulator does not know this statement");
    }
}

static const struct label *find_label(const struct parser *p, struct text name, size_t scope)
{
    for (;; scope = p->scopes[scope].parent) {
        const struct label *label = names_find(&p->label_names, name, scope);
        if (label)
            return label;
        if (scope == 0)
            gpusim_fatal("%.*s branches to %.*s, which it does not define",
                         TEXT_ARGS(p->code->function->name), TEXT_ARGS(name));
    }
}

static void resolve_jump(struct parser *p, const struct jump *jump)
{
    struct instr *in = &p->code->instrs[jump->instr];
    const struct label *label = find_label(p, jump->label, jump->scope);
    in->target_count = larger(label->target_count, 1);
    in->targets = statement_allocate(&p->statement, in->target_count * sizeof *in->targets);
    in->targets[0] = label->instr;
    for (size_t i = 0; i < label->target_count; i++)
        in->targets[i] = find_label(p, label->targets[i], jump->scope)->instr;
}

static void free_parser(struct parser *p)
{
    for (size_t i = 0; i < p->label_count; i++) {
        free(p->labels[i]->targets);
        free(p->labels[i]);
    }
    names_free(&p->label_names);
    names_free(&p->constants);
    free(p->labels);
    free(p->locals);
    free(p->scopes);
    free(p->widths);
    free(p->jumps);
    free(p);
}

static struct code *decode_function(struct function *function)
{
    struct code *code = ptx_zeroed(sizeof *code);
    struct parser *p = ptx_zeroed(sizeof *p);
    code->function = function;
    p->code = p->statement.code = code;
    p->statement.constants = &p->constants;
    p->lexer = lexer_at(function->body.start);
    code->local_bytes = p->frame_end = function->is_kernel ? 0 : function->param_bytes;
    APPEND(p->widths, p->register_count) = 8; /* register 0, which nobody reads */
    for (size_t i = 0; i < function->param_count; i++)
        APPEND(p->locals, p->local_count) = (struct local){.variable = function->params[i]};
    open_scope(p);

    const char *end = function->body.start + function->body.length;
    while (p->lexer.token != TOKEN_END && p->lexer.text.start < end)
        parse_statement(p);
    if (p->lexer.error)
        module_fail(function->module, &p->lexer);
    p->lexer = lexer_at(";"); /* a body may end without a ret */
    parse_instruction(p, text_of("ret"), NULL);

    for (size_t i = 0; i < p->jump_count; i++)
        resolve_jump(p, &p->jumps[i]);
    code_allocate_registers(code, p->widths, p->register_count);
    free_parser(p);
    return code;
}

const struct code *function_code(struct function *function)
{
    if (!atomic_load(&function->code)) {
        pthread_mutex_lock(&function->module->program->lock);
        if (!atomic_load(&function->code))
            atomic_store(&function->code, decode_function(function));
        pthread_mutex_unlock(&function->module->program->lock);
    }
    return atomic_load(&function->code);
}

void function_free_code(struct function *function)
{
    struct code *code = atomic_load(&function->code);
    if (!code)
        return;
    for (size_t i = 0; i < code->owned_count; i++)
        free(code->owned[i]);
    free(code->owned);
    free(code->instrs);
    free(code->origins);
    free(code->positions);
    free(code);
}

static char *describe_position(const struct code *code, char *so_far, const char *link,
                               const uint32_t at[3])
{
    const struct module *module = code->function->module;
    struct text file = at[0] < module->file_count ? module->files[at[0]] : text_of("?");
    char *longer = ptx_format("%s%s %.*s:%u", so_far, link, TEXT_ARGS(file), at[1]);
    free(so_far);
    return longer;
}

char *code_describe(const struct code *code, const struct instr *in)
{
    const struct origin *origin = &code->origins[in - code->instrs];
    struct text opcode = {origin->text, (int)strcspn(origin->text, " \t\n;")};
    if (!origin->position)
        return ptx_format("%.*s at line %u of the PTX", TEXT_ARGS(opcode),
                          lexer_line(code->function->module->text, origin->text));

    const struct position *position = &code->positions[origin->position - 1];
    char *text = ptx_format("%.*s", TEXT_ARGS(opcode));
    text = describe_position(code, text, " at", position->at);
    for (int depth = 0; position->inlined_at[0] && depth < MAX_INLINE_DEPTH; depth++) {
        const uint32_t *caller = position->inlined_at;
        text = describe_position(code, text, ", inlined at", caller);
        do { /* the caller's own .loc says where that was inlined in turn */
            if (position == code->positions)
                return text;
        } while (memcmp((--position)->at, caller, sizeof position->at) != 0);
    }
    return text;
}
