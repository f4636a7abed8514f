#include "tests/support/norm_trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the output before it is rounded, and of its quotient by the scale. */
#define NORM_BOUND 0x1p-19
#define QUOTIENT_BOUND 0x1p-22

enum { GUARD_BYTES = 32, BLANK = 0xa5 };

enum buffer { INPUT, RESIDUAL, WEIGHT, SCALE, RESIDUAL_OUT, OUTPUT, SCRATCH, ABSENT };

static const char *const buffer_names[] = {"input",       "residual", "weight", "scale",
                                           "residualOut", "output",   "scratch"};

/* ---- Where things are ---- */

/* The buffer whose block this one uses. */
static enum buffer home_of(const struct norm_trial *trial, enum buffer buffer)
{
    enum norm_form form = trial->form;
    switch (buffer) {
    case RESIDUAL: return form < NO_RESIDUAL_IN ? RESIDUAL : ABSENT;
    case SCALE: return trial->fp8 ? SCALE : ABSENT;
    case RESIDUAL_OUT:
        return (enum buffer[]){RESIDUAL_OUT, RESIDUAL, INPUT, RESIDUAL_OUT, ABSENT}[form];
    case OUTPUT: return form == BOTH_IN_PLACE && !trial->fp8 ? INPUT : OUTPUT;
    case SCRATCH:
        return trial->fp8 ? (enum buffer[]){SCRATCH, INPUT, INPUT, RESIDUAL_OUT, SCRATCH}[form]
                          : ABSENT;
    default: return buffer;
    }
}

static ncclDataType_t type_of(const struct norm_trial *trial, enum buffer buffer)
{
    if (buffer == SCALE)
        return ncclFloat32;
    return buffer == OUTPUT && trial->fp8 ? ncclFloat8e4m3 : trial->type;
}

static size_t count_of(const struct norm_trial *trial, enum buffer buffer)
{
    return buffer == SCALE ? 1 : buffer == WEIGHT ? trial->hidden : trial->rows * trial->hidden;
}

static size_t start_of(const struct rank *rank, const struct norm_trial *trial, enum buffer buffer)
{
    size_t shift = trial->misaligned ? (rank->rank + 3 * buffer + trial->seed) % 8 : 0;
    return GUARD_BYTES + shift * element_bytes(type_of(trial, buffer));
}

static size_t block_bytes(const struct rank *rank, const struct norm_trial *trial,
                          enum buffer buffer)
{
    return start_of(rank, trial, buffer) +
           count_of(trial, buffer) * element_bytes(type_of(trial, buffer)) + GUARD_BYTES;
}

/* ---- Inputs ---- */

static float scale_of(const struct norm_trial *trial)
{
    return trial->seed % 2 ? 0.003f : 0.7f; /* the first saturates, the other gives subnormals */
}

/* Rows differ in size, so a factor that is taken from another row shows. */
static double term_value(const struct norm_trial *trial, uint64_t source, size_t index)
{
    size_t row = trial->first_row + index / trial->hidden, column = index % trial->hidden;
    uint64_t dice = scramble(trial->seed << 52 ^ source << 44 ^ row << 20 ^ column);
    if (trial->special && row == 0)
        return 0;
    if (trial->special && row < 3 && source == 1 && column == trial->hidden / 2)
        return row == 1 ? INFINITY : NAN;
    if (trial->exact)
        return (double)(dice % 31) - 15;
    return ((double)(dice % 4001) - 2000) / 777 / (double)(1 << row % 5 * 2);
}

/* `rank` counts for the input only. */
static element given(const struct norm_trial *trial, enum buffer buffer, int rank, size_t index)
{
    double value = buffer == SCALE    ? scale_of(trial)
                   : buffer == WEIGHT ? (double)(scramble(~trial->seed ^ index) % 999) / 333 - 1
                                      : term_value(trial, buffer == INPUT ? rank + 1 : 0, index);
    return float_element(type_of(trial, buffer), value);
}

/* The block as it is before the call. The caller frees it. */
static char *image_of(const struct rank *rank, const struct norm_trial *trial, enum buffer buffer)
{
    size_t bytes = block_bytes(rank, trial, buffer), size = element_bytes(type_of(trial, buffer));
    char *image = malloc(bytes);
    require(image, "out of memory");
    memset(image, BLANK, bytes);
    for (size_t i = 0; buffer <= SCALE && i < count_of(trial, buffer); i++) {
        element bits = given(trial, buffer, rank->rank, i);
        memcpy(image + start_of(rank, trial, buffer) + i * size, &bits, size);
    }
    return image;
}

void norm_fill(const struct rank *rank, const struct norm_trial *trial)
{
    for (enum buffer buffer = 0; buffer < ABSENT; buffer++) {
        if (!trial->blocks[buffer])
            continue;
        char *image = image_of(rank, trial, buffer);
        rank->memory->write(trial->blocks[buffer], image, block_bytes(rank, trial, buffer),
                            rank->stream);
        free(image);
    }
}

void norm_prepare(const struct rank *rank, struct norm_trial *trial)
{
    void *at[NORM_BUFFERS];
    for (enum buffer buffer = 0; buffer < ABSENT; buffer++) {
        enum buffer home = home_of(trial, buffer);
        trial->blocks[buffer] =
            home == buffer ? rank->memory->allocate(block_bytes(rank, trial, buffer)) : NULL;
        at[buffer] = home == ABSENT ? NULL : trial->blocks[home] + start_of(rank, trial, home);
    }
    trial->args = (tuttiRmsNorm_t){
        .size = sizeof trial->args,
        .input = at[INPUT],
        .residual = at[RESIDUAL],
        .weight = at[WEIGHT],
        .residualOut = at[RESIDUAL_OUT],
        .output = at[OUTPUT],
        .scale = at[SCALE],
        .scratch = at[SCRATCH],
        .rows = trial->rows,
        .hidden = trial->hidden,
        .datatype = trial->type,
        .outputType = type_of(trial, OUTPUT),
        .epsilon = trial->hidden % 3 ? 1e-5f : 0.25f,
        .weightOffset = trial->weight_offset,
    };
    norm_fill(rank, trial);
}

/* The library must have no further use for the struct. */
void norm_issue(const struct rank *rank, const struct norm_trial *trial)
{
    static _Thread_local tuttiRmsNorm_t args;
    args = trial->args;
    require_ok(tuttiAllReduceRmsNorm(&args, rank->comm, rank->stream));
    memset(&args, BLANK, sizeof args);
}

/* ---- The reference ---- */

static element new_residual(const struct rank *rank, const struct norm_trial *trial, size_t index)
{
    element terms[MAX_TEST_RANKS];
    for (int r = 0; r < rank->ranks; r++)
        terms[r] = given(trial, INPUT, r, index);
    element sum = reference_reduce(trial->type, ncclSum, rank->ranks, terms, NULL);
    if (home_of(trial, RESIDUAL) == ABSENT)
        return sum;
    return reference_reduce(trial->type, ncclSum, 2,
                            (element[]){sum, given(trial, RESIDUAL, 0, index)}, NULL);
}

static double rounded(ncclDataType_t type, double value)
{
    return float_value(type, float_element(type, value));
}

/* The output nearest to zero that the bounds allow if `side` is -1, and the farthest if it is 1. */
static double output_limit(const struct norm_trial *trial, double exact, int side)
{
    double limit = rounded(trial->type, exact * (1 + side * NORM_BOUND));
    return trial->fp8
               ? rounded(ncclFloat8e4m3, limit / scale_of(trial) * (1 + side * QUOTIENT_BOUND))
               : limit;
}

/* ---- Checking ---- */

static element found_in(const struct rank *rank, const struct norm_trial *trial,
                        char *const *images, enum buffer buffer, size_t index)
{
    enum buffer home = home_of(trial, buffer);
    size_t size = element_bytes(type_of(trial, buffer));
    element bits = 0;
    memcpy(&bits, images[home] + start_of(rank, trial, home) + index * size, size);
    return bits;
}

#define require_element(condition, buffer, format, ...)                                        \
    require(condition, "rank %d, %zu x %zu in form %d: %s element %zu is " format, rank->rank, \
            trial->rows, trial->hidden, trial->form, buffer_names[buffer], __VA_ARGS__)

static void check_row(const struct rank *rank, const struct norm_trial *trial, char *const *images,
                      size_t first)
{
    double *values = calloc(trial->hidden, sizeof *values), squares = 0;
    require(values, "out of memory");
    for (size_t column = 0; column < trial->hidden; column++) {
        element wanted = new_residual(rank, trial, first + column);
        values[column] = float_value(trial->type, wanted);
        squares += values[column] * values[column];
        if (home_of(trial, RESIDUAL_OUT) == ABSENT)
            continue;
        element found = found_in(rank, trial, images, RESIDUAL_OUT, first + column);
        require_element(same_element(trial->type, found, wanted), RESIDUAL_OUT, "%#lx, not %#lx",
                        first + column, found, wanted);
    }
    double root = sqrt(squares / (double)trial->hidden + trial->args.epsilon);
    for (size_t column = 0; column < trial->hidden; column++) {
        double weight = float_value(trial->type, given(trial, WEIGHT, 0, column));
        double exact = values[column] / root * (weight + trial->weight_offset);
        double near = output_limit(trial, exact, -1), far = output_limit(trial, exact, 1);
        double found = float_value(type_of(trial, OUTPUT),
                                   found_in(rank, trial, images, OUTPUT, first + column));
        require_element(isnan(exact) ? isnan(found)
                                     : fmin(near, far) <= found && found <= fmax(near, far),
                        OUTPUT, "%g, not %g to %g", first + column, found, near, far);
    }
    free(values);
}

static void check_unchanged(const struct rank *rank, const struct norm_trial *trial,
                            enum buffer buffer, const char *after)
{
    bool written = false;
    for (enum buffer output = RESIDUAL_OUT; output < ABSENT; output++)
        written |= home_of(trial, output) == buffer;
    size_t start = start_of(rank, trial, buffer), bytes = block_bytes(rank, trial, buffer);
    char *before = image_of(rank, trial, buffer);
    for (size_t at = 0; at < bytes; at++)
        require(before[at] == after[at] || (written && at >= start && at < bytes - GUARD_BYTES),
                "rank %d, %zu x %zu: byte %td of %s was changed", rank->rank, trial->rows,
                trial->hidden, (ptrdiff_t)(at - start), buffer_names[buffer]);
    free(before);
}

void norm_check(const struct rank *rank, const struct norm_trial *trial)
{
    char *images[NORM_BUFFERS] = {0};
    for (enum buffer buffer = 0; buffer < ABSENT; buffer++) {
        if (!trial->blocks[buffer])
            continue;
        size_t bytes = block_bytes(rank, trial, buffer);
        images[buffer] = malloc(bytes);
        require(images[buffer], "out of memory");
        rank->memory->read(images[buffer], trial->blocks[buffer], bytes, rank->stream);
        check_unchanged(rank, trial, buffer, images[buffer]);
    }
    for (size_t row = 0; row < trial->rows; row++)
        check_row(rank, trial, images, row * trial->hidden);
    for (enum buffer buffer = 0; buffer < ABSENT; buffer++)
        free(images[buffer]);
}

void norm_release(const struct rank *rank, struct norm_trial *trial)
{
    for (enum buffer buffer = 0; buffer < ABSENT; buffer++)
        if (trial->blocks[buffer])
            rank->memory->release(trial->blocks[buffer]);
}

/* Allocating and freeing may wait for a GPU, so ranks that share one meet around the calls. */
void run_norms(const struct rank *rank, struct norm_trial *trials, size_t count, bool grouped)
{
    for (size_t i = 0; i < count; i++) {
        trials[i].seed = i;
        norm_prepare(rank, &trials[i]);
    }
    rank_meet(rank);
    if (grouped)
        require_ok(ncclGroupStart());
    for (size_t i = 0; i < count; i++)
        norm_issue(rank, &trials[i]);
    if (grouped)
        require_ok(ncclGroupEnd());
    for (size_t i = 0; i < count; i++)
        norm_check(rank, &trials[i]);
    rank_meet(rank);
    for (size_t i = 0; i < count; i++)
        norm_release(rank, &trials[i]);
}
