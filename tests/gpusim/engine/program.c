/* Indexes and links modules. Bodies are only skipped over, since few of them will ever run. */
#include "tests/gpusim/engine/program.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/gpusim/gpusim.h"

enum linkage { LINK_PRIVATE, LINK_EXPORTED, LINK_EXTERN };

enum { MAX_THREADS = 1024, MAX_FILES = 1 << 16 };

const struct symbol *module_find(const struct module *module, struct text name)
{
    const struct symbol *own = names_find(&module->symbols, name, 0);
    if (own && own->variable.base != BASE_DYNAMIC_SHARED)
        return own;
    /* An external shared variable is dynamic only if no module defines it. */
    const struct symbol *exported = names_find(&module->program->exported, name, 0);
    return exported ? exported : own;
}

static void describe_error(const struct module *module, const struct lexer *lexer, char *error,
                           size_t size)
{
    snprintf(error, size, "line %u of the PTX, at \"%.*s\": %s",
             lexer_line(module->text, lexer->error_at),
             (int)smaller(60, strcspn(lexer->error_at, "\n")), lexer->error_at, lexer->error);
}

void module_fail(const struct module *module, const struct lexer *lexer)
{
    char error[256];
    describe_error(module, lexer, error, sizeof error);
    gpusim_fatal("%s", error);
}

/* Returns NULL for a second definition, as weak symbols have. */
static struct symbol *define(struct module *module, struct text name, enum linkage linkage)
{
    struct engine_program *program = module->program;
    struct names *names = linkage == LINK_EXPORTED ? &program->exported : &module->symbols;
    if (names_find(names, name, 0))
        return NULL;
    struct symbol *symbol = ptx_zeroed(sizeof *symbol);
    symbol->module = module;
    names_add(names, name, 0, symbol);
    APPEND(program->symbols, program->symbol_count) = symbol;
    return symbol;
}

static void index_variable(struct module *module, struct lexer *lexer, struct variable variable,
                           enum linkage linkage)
{
    if (lexer_at_mark(lexer, '='))
        variable.initializer = lexer->next;
    lexer_skip_statement(lexer);
    bool shared = variable.space == SPACE_SHARED;
    if (linkage == LINK_EXTERN && !shared)
        return;
    struct symbol *symbol = define(module, variable.name, linkage);
    if (!symbol)
        return;
    if (linkage == LINK_EXTERN) {
        variable.base = BASE_DYNAMIC_SHARED;
    } else if (shared) {
        variable_place(&variable, &module->program->shared_size);
    } else {
        variable.base = BASE_GLOBALS;
        variable_place(&variable, &module->program->globals_size);
    }
    if (shared)
        variable.initializer = NULL;
    symbol->variable = variable;
}

static void parse_params(struct lexer *lexer, struct function *function)
{
    if (!lexer_take_mark(lexer, '('))
        return;
    uint64_t end = function->param_bytes;
    struct variable param;
    while (variable_parse(lexer, &param)) {
        param.base = function->is_kernel ? BASE_ZERO : BASE_FRAME;
        variable_place(&param, &end);
        APPEND(function->params, function->param_count) = param;
        lexer_take_mark(lexer, ',');
    }
    function->param_bytes = end;
    lexer_expect_mark(lexer, ')');
}

static uint32_t parse_extent(struct lexer *lexer, uint32_t extent[3])
{
    for (int i = 0; i < 3; i++)
        extent[i] = i == 0 || lexer_take_mark(lexer, ',') ? lexer_expect_integer(lexer) : 1;
    return extent[0] * extent[1] * extent[2];
}

static void parse_limits(struct lexer *lexer, struct engine_kernel *kernel)
{
    uint32_t extent[3];
    kernel->info.max_threads = MAX_THREADS;
    while (lexer->token == TOKEN_DOTTED) {
        if (lexer_take_dotted(lexer, "maxntid"))
            kernel->info.max_threads = parse_extent(lexer, extent);
        else if (lexer_take_dotted(lexer, "reqntid"))
            kernel->info.max_threads = parse_extent(lexer, kernel->required_block);
        else if (lexer_take_dotted(lexer, "maxnreg") || lexer_take_dotted(lexer, "minnctapersm") ||
                 lexer_take_dotted(lexer, "maxclusterrank"))
            lexer_expect_integer(lexer);
        else if (!lexer_take_dotted(lexer, "noreturn"))
            lexer_fail(lexer, "the simulator does not know this attribute of a function");
    }
}

/* Finds the next declaration in a body that starts with `directive`. */
static bool next_declaration(struct text *body, const char *directive, struct variable *variable)
{
    const char *end = body->start + body->length, *found;
    while ((found = memmem(body->start, body->length, directive, strlen(directive)))) {
        *body = (struct text){found + 1, (int)(end - found - 1)};
        if (!strchr(" \t\n{;", found[-1]))
            continue;
        struct lexer lexer = lexer_at(found);
        if (variable_parse(&lexer, variable) && !lexer.error)
            return true;
    }
    return false;
}

static void place_shared(struct function *function, uint64_t *end)
{
    struct variable variable;
    for (struct text rest = function->body; next_declaration(&rest, ".shared", &variable);) {
        variable_place(&variable, end);
        APPEND(function->shared, function->shared_count) = variable;
    }
}

static void index_function(struct module *module, struct lexer *lexer, bool is_kernel,
                           enum linkage linkage)
{
    struct engine_program *program = module->program;
    struct function parsed = {.module = module, .is_kernel = is_kernel};
    parse_params(lexer, &parsed);
    parsed.result_count = parsed.param_count;
    parsed.name = lexer_expect_name(lexer);
    parse_params(lexer, &parsed);
    parse_limits(lexer, &parsed.kernel);

    struct symbol *symbol = NULL;
    if (!lexer_take_mark(lexer, ';')) {
        parsed.body = lexer_skip_braces(lexer);
        symbol = define(module, parsed.name, linkage);
    }
    if (!symbol) {
        free(parsed.params);
        return;
    }
    parsed.index = program->function_count;
    if (!is_kernel)
        place_shared(&parsed, &program->shared_size);
    symbol->function = memcpy(ptx_zeroed(sizeof parsed), &parsed, sizeof parsed);
    APPEND(program->functions, program->function_count) = symbol->function;
}

static void index_file(struct module *module, struct lexer *lexer)
{
    uint64_t number = lexer_expect_integer(lexer);
    if (number >= MAX_FILES || lexer->token != TOKEN_STRING) {
        lexer_fail(lexer, "a .file directive is malformed");
        return;
    }
    while (module->file_count <= number)
        APPEND(module->files, module->file_count) = text_of("?");
    module->files[number] = lexer->text;
    lexer_advance(lexer);
    while (lexer_take_mark(lexer, ','))
        lexer_expect_integer(lexer);
}

static void index_header(struct module *module, struct lexer *lexer)
{
    if (!lexer_take_dotted(lexer, "version"))
        lexer_fail(lexer, "PTX starts with .version");
    lexer_advance(lexer);
    if (!lexer_take_dotted(lexer, "target"))
        lexer_fail(lexer, ".target must follow .version");
    do {
        struct text target = lexer_expect_name(lexer);
        if (strncmp(target.start, "sm_", 3) == 0)
            module->target = (int)strtol(target.start + 3, NULL, 10);
    } while (lexer_take_mark(lexer, ','));
    if (!lexer_take_dotted(lexer, "address_size") || lexer_expect_integer(lexer) != 64)
        lexer_fail(lexer, "the simulator needs .address_size 64");
}

static void index_directive(struct module *module, struct lexer *lexer)
{
    enum linkage linkage = LINK_PRIVATE;
    if (lexer_take_dotted(lexer, "extern"))
        linkage = LINK_EXTERN;
    else if (lexer_take_dotted(lexer, "visible") || lexer_take_dotted(lexer, "weak") ||
             lexer_take_dotted(lexer, "common"))
        linkage = LINK_EXPORTED;

    struct variable variable;
    if (lexer_take_dotted(lexer, "entry")) {
        index_function(module, lexer, true, linkage);
    } else if (lexer_take_dotted(lexer, "func")) {
        index_function(module, lexer, false, linkage);
    } else if (variable_parse(lexer, &variable)) {
        index_variable(module, lexer, variable, linkage);
    } else if (lexer_take_dotted(lexer, "file")) {
        index_file(module, lexer);
    } else if (lexer_take_dotted(lexer, "section")) {
        lexer_advance(lexer);
        lexer_skip_braces(lexer);
    } else if (lexer_take_dotted(lexer, "pragma")) {
        lexer_skip_statement(lexer);
    } else {
        lexer_fail(lexer, "the simulator does not know this directive");
    }
}

struct engine_program *engine_program_load(const char *const *texts, size_t count, char *error,
                                           size_t error_size)
{
    struct engine_program *program = ptx_zeroed(sizeof *program);
    pthread_mutex_init(&program->lock, NULL);
    program->modules = ptx_zeroed(count * sizeof *program->modules);
    while (program->module_count < count) {
        size_t size = strlen(texts[program->module_count]) + 1;
        struct module *module = &program->modules[program->module_count];
        module->program = program;
        module->text = memcpy(ptx_aligned(size), texts[program->module_count++], size);

        struct lexer lexer = lexer_at(module->text);
        index_header(module, &lexer);
        while (lexer.token != TOKEN_END)
            index_directive(module, &lexer);
        if (lexer.error) {
            describe_error(module, &lexer, error, error_size);
            engine_program_free(program);
            return NULL;
        }
    }
    return program;
}

void engine_program_free(struct engine_program *program)
{
    if (!program)
        return;
    for (size_t i = 0; i < program->function_count; i++) {
        struct function *function = program->functions[i];
        function_free_code(function);
        free((void *)function->kernel.info.name);
        free((void *)function->kernel.info.params);
        free(function->params);
        free(function->shared);
        free(function);
    }
    for (size_t i = 0; i < program->symbol_count; i++)
        free(program->symbols[i]);
    for (size_t i = 0; i < program->module_count; i++) {
        names_free(&program->modules[i].symbols);
        free(program->modules[i].files);
        free(program->modules[i].text);
    }
    names_free(&program->exported);
    pthread_mutex_destroy(&program->lock);
    free(program->functions);
    free(program->symbols);
    free(program->modules);
    free(program);
}

int engine_program_target(const struct engine_program *program)
{
    int target = 0;
    for (size_t i = 0; i < program->module_count; i++)
        target = (int)larger(target, program->modules[i].target);
    return target;
}

static const struct symbol *find_anywhere(const struct engine_program *program, const char *name)
{
    const struct symbol *symbol = names_find(&program->exported, text_of(name), 0);
    for (size_t i = 0; !symbol && i < program->module_count; i++)
        symbol = names_find(&program->modules[i].symbols, text_of(name), 0);
    return symbol;
}

bool engine_global_find(const struct engine_program *program, const char *name, size_t *offset,
                        size_t *size)
{
    const struct symbol *symbol = find_anywhere(program, name);
    if (!symbol || symbol->variable.base != BASE_GLOBALS)
        return false;
    *offset = symbol->variable.offset;
    *size = symbol->variable.size;
    return true;
}

/* The bytes of shared variables outside the kernel that its own body names. */
static uint64_t outer_shared_bytes(const struct function *function)
{
    const struct engine_program *program = function->module->program;
    uint64_t bytes = 0;
    for (size_t i = 0; i < program->symbol_count; i++) {
        const struct variable *variable = &program->symbols[i]->variable;
        if (variable->space == SPACE_SHARED && variable->base == BASE_ZERO &&
            memmem(function->body.start, function->body.length, variable->name.start,
                   variable->name.length))
            bytes += variable->size;
    }
    return bytes;
}

static void describe_kernel(struct function *function)
{
    struct engine_kernel_info *info = &function->kernel.info;
    struct engine_param *params = ptx_zeroed(function->param_count * sizeof *params);
    for (size_t i = 0; i < function->param_count; i++)
        params[i] = (struct engine_param){function->params[i].offset, function->params[i].size};
    info->name = ptx_format("%.*s", TEXT_ARGS(function->name));
    info->params = params;
    info->param_count = function->param_count;
    info->param_bytes = function->param_bytes;

    uint64_t start = round_up(function->module->program->shared_size, 16), end = start;
    place_shared(function, &end);
    function->shared_end = round_up(end, 16);
    info->shared_bytes = end - start + outer_shared_bytes(function);

    struct variable variable;
    for (struct text rest = function->body; next_declaration(&rest, ".local", &variable);)
        info->local_bytes += variable.size;
    function->kernel.function = function;
}

struct engine_kernel *engine_kernel_find(struct engine_program *program, const char *name)
{
    const struct symbol *symbol = find_anywhere(program, name);
    if (!symbol || !symbol->function || !symbol->function->is_kernel)
        return NULL;
    pthread_mutex_lock(&program->lock);
    if (!symbol->function->kernel.function)
        describe_kernel(symbol->function);
    pthread_mutex_unlock(&program->lock);
    return &symbol->function->kernel;
}

const struct engine_kernel_info *engine_kernel_info(const struct engine_kernel *kernel)
{
    return &kernel->info;
}
