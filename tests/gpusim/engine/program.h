/* Loaded modules: their symbols, and their functions before and after decoding. */
#ifndef GPUSIM_ENGINE_PROGRAM_H
#define GPUSIM_ENGINE_PROGRAM_H

#include <pthread.h>
#include <stdatomic.h>

#include "tests/gpusim/engine/engine.h"
#include "tests/gpusim/engine/lexer.h"
#include "tests/gpusim/engine/types.h"

enum space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_CONST, SPACE_SHARED, SPACE_LOCAL, SPACE_PARAM };

/* Where the other state spaces lie among generic addresses: above any address of the host. Local
 * and parameter addresses are always generic; shared ones are offsets until cvta converts them. */
#define WINDOW_OF(space) ((uint64_t)(space) << 56)
#define FUNCTION_ADDRESS(index) ((UINT64_C(8) << 56) + 16 * (uint64_t)(index))

/* What a symbol's offset counts from. All but the first are known only while a kernel runs. */
enum base { BASE_ZERO, BASE_GLOBALS, BASE_DYNAMIC_SHARED, BASE_FRAME };

struct variable {
    struct text name;
    enum space space;
    enum type type;
    enum base base;
    uint64_t offset;
    uint64_t size;
    uint64_t align;
    const char *initializer;
};

struct symbol {
    struct variable variable;
    struct function *function; /* NULL for a variable */
    struct module *module;
};

struct module {
    struct engine_program *program;
    char *text;
    struct names symbols; /* those that other modules cannot see */
    struct text *files;   /* by the number of their .file directive */
    size_t file_count;
    int target;
};

struct engine_kernel {
    struct engine_kernel_info info;
    struct function *function;
    uint32_t required_block[3]; /* from .reqntid, else zeros */
};

struct function {
    struct text name;
    struct module *module;
    struct text body;
    uint32_t index;
    bool is_kernel;
    struct variable *params; /* the results come first */
    size_t param_count;
    size_t result_count;
    uint32_t param_bytes;
    struct variable *shared; /* declared in the body */
    size_t shared_count;
    uint32_t shared_end; /* in a kernel, where dynamic shared memory starts */
    struct engine_kernel kernel;
    _Atomic(struct code *) code;
};

struct engine_program {
    pthread_mutex_t lock; /* over everything that is worked out on first use */
    struct module *modules;
    size_t module_count;
    struct names exported;
    struct symbol **symbols;
    size_t symbol_count;
    struct function **functions;
    size_t function_count;
    uint64_t globals_size;
    uint64_t shared_size; /* of the variables that belong to no kernel */
};

/* Reads a declaration from its state space to its dimensions. False if none starts here. */
bool variable_parse(struct lexer *lexer, struct variable *variable);
/* Gives a variable the next free offset, and moves `end` past it. */
void variable_place(struct variable *variable, uint64_t *end);

const struct symbol *module_find(const struct module *module, struct text name);
_Noreturn void module_fail(const struct module *module, const struct lexer *lexer);

/* Decodes the function if this is its first use. */
const struct code *function_code(struct function *function);
void function_free_code(struct function *function);

#endif
