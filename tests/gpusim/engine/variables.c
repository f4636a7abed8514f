/* Declarations of variables, and the first values of global ones. */
#include "tests/gpusim/engine/program.h"

#include "tests/gpusim/gpusim.h"

static enum space take_space(struct lexer *lexer)
{
    static const char *const names[] = {
        [SPACE_GLOBAL] = "global", [SPACE_CONST] = "const", [SPACE_SHARED] = "shared",
        [SPACE_LOCAL] = "local",   [SPACE_PARAM] = "param",
    };
    for (enum space space = SPACE_GLOBAL; space <= SPACE_PARAM; space++)
        if (lexer_take_dotted(lexer, names[space]))
            return space;
    return SPACE_GENERIC;
}

bool variable_parse(struct lexer *lexer, struct variable *variable)
{
    *variable = (struct variable){.space = take_space(lexer), .size = 1};
    if (variable->space == SPACE_GENERIC)
        return false;
    while (lexer->token == TOKEN_DOTTED) {
        if (lexer_take_dotted(lexer, "align")) {
            variable->align = lexer_expect_integer(lexer);
        } else if (lexer_take_dotted(lexer, "v2")) {
            variable->size = 2;
        } else if (lexer_take_dotted(lexer, "v4")) {
            variable->size = 4;
        } else if (lexer_take_dotted(lexer, "ptr")) { /* what follows describes the target */
            take_space(lexer);
            if (lexer_take_dotted(lexer, "align"))
                lexer_expect_integer(lexer);
        } else {
            variable->type = ptx_type_named(lexer->text);
            if (type_bytes(variable->type) == 0)
                break;
            lexer_advance(lexer);
        }
    }
    if (type_bytes(variable->type) == 0)
        lexer_fail(lexer, "a variable has a type or attribute that the simulator does not know");
    variable->size *= type_bytes(variable->type);
    variable->align = larger(larger(variable->align, variable->size), 1);
    variable->name = lexer_expect_name(lexer);
    while (lexer_take_mark(lexer, '[')) {
        variable->size *= lexer_at_mark(lexer, ']') ? 0 : lexer_expect_integer(lexer);
        lexer_expect_mark(lexer, ']');
    }
    return true;
}

void variable_place(struct variable *variable, uint64_t *end)
{
    variable->offset = round_up(*end, variable->align);
    *end = variable->offset + variable->size;
}

/* NAME or generic(NAME), with an optional offset. */
static uint64_t parse_address(struct lexer *lexer, const struct module *module, uint64_t globals)
{
    struct text name = lexer_expect_name(lexer);
    if (text_is(name, "generic") && lexer_take_mark(lexer, '(')) {
        name = lexer_expect_name(lexer);
        lexer_expect_mark(lexer, ')');
    }
    uint64_t offset = lexer_take_mark(lexer, '+') ? lexer_expect_integer(lexer) : 0;
    const struct symbol *symbol = module_find(module, name);
    if (!symbol)
        gpusim_fatal("an initializer names %.*s, which no module defines", TEXT_ARGS(name));
    if (symbol->function)
        return FUNCTION_ADDRESS(symbol->function->index);
    return globals + symbol->variable.offset + offset;
}

static uint64_t parse_value(struct lexer *lexer, const struct symbol *symbol, uint64_t globals)
{
    if (lexer->token == TOKEN_NAME)
        return parse_address(lexer, symbol->module, globals);
    if (lexer->token == TOKEN_F32 || lexer->token == TOKEN_F64) {
        uint64_t bits = lexer->value;
        if (lexer->token == TOKEN_F64 && symbol->variable.type == F32)
            bits = f32_bits((float)as_f64(bits));
        lexer_advance(lexer);
        return bits;
    }
    uint64_t value = lexer_expect_integer(lexer);
    if (value && lexer_take_mark(lexer, '(')) { /* a mask that picks one byte of an address */
        value = (parse_address(lexer, symbol->module, globals) & value) >> __builtin_ctzll(value);
        lexer_expect_mark(lexer, ')');
    }
    return value;
}

static void fill_variable(const struct symbol *symbol, uint64_t globals, uint8_t *data)
{
    const struct variable *variable = &symbol->variable;
    unsigned width = type_bytes(variable->type);
    struct lexer lexer = lexer_at(variable->initializer);
    for (uint64_t at = 0; lexer.token != TOKEN_END && !lexer_at_mark(&lexer, ';');) {
        if (lexer_take_mark(&lexer, '{') || lexer_take_mark(&lexer, '}') ||
            lexer_take_mark(&lexer, ','))
            continue;
        if (at + width > variable->size) {
            lexer_fail(&lexer, "an initializer is longer than its variable");
            break;
        }
        uint64_t value = parse_value(&lexer, symbol, globals);
        memcpy(data + variable->offset + at, &value, smaller(width, sizeof value));
        at += width;
    }
    if (lexer.error)
        module_fail(symbol->module, &lexer);
}

size_t engine_globals_size(const struct engine_program *program)
{
    return program->globals_size;
}

void engine_globals_fill(const struct engine_program *program, uint64_t address, uint8_t *data)
{
    if (program->globals_size)
        memset(data, 0, program->globals_size);
    for (size_t i = 0; i < program->symbol_count; i++)
        if (program->symbols[i]->variable.initializer)
            fill_variable(program->symbols[i], address, data);
}
