/* A decoded function. Each instruction runs for the 32 lanes of a warp at once. */
#ifndef GPUSIM_ENGINE_CODE_H
#define GPUSIM_ENGINE_CODE_H

#include "tests/gpusim/engine/program.h"

enum { LANES = 32, MAX_OPERANDS = 10 };

/* A set of lanes, and also the value of a predicate register. */
typedef uint32_t lanes_t;
#define ALL_LANES UINT32_MAX
#define LANE(index) (UINT32_C(1) << (index))
#define FOR_LANES(lane, lanes)                                       \
    for (lanes_t rest_##lane = (lanes), lane;                        \
         rest_##lane && ((lane) = __builtin_ctz(rest_##lane), true); \
         rest_##lane &= rest_##lane - 1)

/* An operand is a value for each lane: 32 bits wide, where narrower values leave the upper bits
 * unspecified, or 64. If even, it is an offset among the registers, and 0 is a register that nobody
 * reads; if odd, it is one more than the address of a constant. */
typedef uintptr_t operand_t;

enum scope { SCOPE_NONE, SCOPE_BLOCK, SCOPE_GPU, SCOPE_SYSTEM };

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to one of `targets` */
    FLOW_END,
};

/* clang-format off */
enum operation {
    OP_ADD, OP_MIN, OP_MAX, OP_AND, OP_OR, OP_XOR, OP_INC, OP_DEC, OP_EXCH, OP_CAS,
    OP_SUB, OP_MUL, OP_FMA, OP_DIV, OP_ABS, OP_NEG, OP_RCP, OP_SQRT, OP_RSQRT, OP_EX2, OP_LG2,
    OP_SIN, OP_COS, OP_TANH, OP_COPYSIGN,
};
/* clang-format on */

struct warp;
struct instr;
typedef void handler_t(struct warp *warp, const struct instr *in, lanes_t lanes);
/* Moves values between registers and `bytes`, where each lane has in->memory.size of them. */
typedef void transfer_t(struct warp *warp, const struct instr *in, lanes_t lanes, uint8_t *bytes);

/* Operand 0 is the address register, and the values follow: first the results, then the inputs. */
struct memory_form {
    uint64_t offset;
    transfer_t *transfer;
    uint8_t base;  /* enum base */
    uint8_t space; /* enum space */
    uint8_t scope; /* enum scope; SCOPE_NONE for a weak access */
    uint8_t size;
    uint8_t count;       /* of vector elements */
    uint8_t accumulator; /* enum type */
    bool acquires : 1;
    bool releases : 1;
    bool multimem : 1;
    bool noncoherent : 1; /* ld.global.nc or ldu */
    bool indivisible : 1; /* a .b128 scalar */
};

struct call_form {
    struct function *callee;    /* NULL if operand 0 holds its address, or for a built-in */
    struct variable *arguments; /* the results come first */
    uint32_t argument_count;
    uint32_t result_count;
};

struct instr {
    handler_t *run;
    uint32_t guard; /* the offset of a predicate register, or 0 */
    lanes_t guard_flip;
    operand_t operands[MAX_OPERANDS];
    uint16_t outputs; /* these three have a bit for each operand */
    uint16_t negated;
    uint16_t wide;
    uint8_t type; /* enum type */
    uint8_t source_type;
    uint8_t operation; /* usually an enum operation */
    uint8_t flow;      /* enum flow */
    union {
        struct memory_form memory;
        struct float_form real;
        struct call_form call;
        struct {
            uint32_t *targets; /* indices of instructions */
            uint32_t target_count;
        };
        uint64_t numbers[3];
        const char *problem;
    };
};

/* A .loc directive. */
struct position {
    uint32_t at[3]; /* file, line, column */
    uint32_t inlined_at[3];
};

/* Where an instruction came from. */
struct origin {
    const char *text;
    uint32_t position;     /* one more than its index, or 0 */
    _Atomic uint32_t site; /* its description in the ledger, once the race checker needs one */
};

struct code {
    struct function *function;
    struct instr *instrs;
    struct origin *origins;
    size_t count;
    struct position *positions;
    size_t position_count;
    uint32_t register_bytes; /* for a warp */
    uint32_t local_bytes; /* for a thread: parameters, arguments of calls, and .local variables */
    void **owned;         /* constants and whatever else instructions point to */
    size_t owned_count;
};

/* Gives registers that are never live together the same storage. On entry a register operand or a
 * guard is twice its index in `widths`, which holds 0 for a predicate and otherwise bytes. */
void code_allocate_registers(struct code *code, const uint8_t *widths, size_t register_count);

/* "OPCODE at FILE:LINE, inlined at FILE:LINE". The caller frees it. */
char *code_describe(const struct code *code, const struct instr *in);

#endif
