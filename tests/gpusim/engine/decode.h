/* One parsed instruction, and the means by which each opcode turns it into a struct instr. */
#ifndef GPUSIM_ENGINE_DECODE_H
#define GPUSIM_ENGINE_DECODE_H

#include "tests/gpusim/engine/code.h"

enum { MAX_MODIFIERS = 12, MAX_ARGUMENTS = 8, MAX_TERMS = 96 };

enum term_kind {
    TERM_REGISTER,
    TERM_INTEGER,
    TERM_F32,
    TERM_F64,
    TERM_VARIABLE,
    TERM_FUNCTION,
    TERM_NAME, /* a label, a special register, a built-in function, "_" or a mistake */
};

struct term {
    enum term_kind kind;
    bool negated;
    uint8_t width;  /* of a register: its bytes, or 0 for a predicate */
    uint64_t value; /* a number, or the index of a register */
    uint64_t offset;
    struct text name;
    struct text component; /* the x of %tid.x */
    struct variable variable;
    struct function *function;
};

/* One term, a pair p|q, a list in braces or parentheses, or an address in brackets. */
struct argument {
    char bracket;
    int count;
    struct term *terms;
};

struct statement {
    struct instr *in;
    struct code *code;
    struct names *constants;
    struct text opcode;
    struct text modifiers[MAX_MODIFIERS]; /* those not yet taken */
    int modifier_count;
    struct argument arguments[MAX_ARGUMENTS];
    int argument_count;
    struct term terms[MAX_TERMS];
    int term_count;
    struct text label;   /* set by a branch: its target, or its list of targets */
    const char *problem; /* why the instruction stops the run if it is ever reached */
};

struct opcode {
    const char *name;
    /* Returns NULL if the instruction, with its type, is some other table's. */
    handler_t *(*decode)(struct statement *s, int variant);
    int variant;
};

/* Each ends with an empty row. */
extern const struct opcode integer_opcodes[], float_opcodes[], compare_opcodes[], convert_opcodes[],
    move_opcodes[], memory_opcodes[], atomic_opcodes[], control_opcodes[], barrier_opcodes[],
    warp_opcodes[];

void statement_decode(struct statement *s);
void statement_reject(struct statement *s, const char *problem);
/* Rejects the instruction if the module's .target is older. */
void statement_needs(struct statement *s, int target);
/* Returns zeroed memory that lives as long as the code. */
void *statement_allocate(struct statement *s, size_t size);

bool take_modifier(struct statement *s, const char *name);
/* Takes one of the names in a list separated by spaces, and returns its index or -1. */
int take_choice(struct statement *s, const char *names);
enum space take_space(struct statement *s);
enum scope take_scope(struct statement *s);
enum type take_type(struct statement *s);
/* The type that take_type() would return. */
enum type peek_type(const struct statement *s);

enum binding {
    BIND_INPUT = 0,
    BIND_OUTPUT = 1,
    BIND_WIDER = 2, /* the register may be wider than the type, as in ld, st and cvt */
};

/* Checks the number of arguments, and rejects the instruction if it differs. */
bool expect_arguments(struct statement *s, int count);
void bind_term(struct statement *s, int slot, const struct term *term, enum type type, int binding);
void bind_argument(struct statement *s, int slot, int argument, enum type type, int binding);
/* Binds the usual form: a result and then inputs, one for each type given. */
#define BIND(s, ...) bind_all(s, (const enum type[]){__VA_ARGS__, NO_TYPE})
void bind_all(struct statement *s, const enum type *types);

/* Takes the ordering, scope and state space of an access, then its vector length and type. */
void take_memory_form(struct statement *s, bool strong_by_default);
void bind_address(struct statement *s, int argument);
/* Binds the registers of a vector from `slot` on, and returns what moves them to or from bytes. */
transfer_t *bind_values(struct statement *s, int slot, int argument, int binding);

#endif
