/* The team primitives for norms, with the same order and roundings as the GPU's. */
#ifndef TUTTI_KERNELS_HOST_NORM_H
#define TUTTI_KERNELS_HOST_NORM_H

#include "kernels/host/bulk.h"

#include <math.h>

enum { STRETCH_ELEMENTS = NORM_STRETCH_BYTES / NORM_ELEMENT_BYTES };

/* There is one lane, so it is always the last. */
PORTABLE void team_arrive(struct team *team)
{
    (void)team;
}

PORTABLE uint64_t team_came_last(void)
{
    return 1;
}

PORTABLE uint32_t lowest_place(uint64_t places)
{
    return __builtin_ctzll(places);
}

PORTABLE void team_add_residual(struct team *team, uint64_t first_row, uint32_t rows)
{
    const struct norm *norm = &work_norm(team->work)->norm;
    uint64_t at = first_row * norm->row_bytes;
    uint32_t bytes = rows * norm->row_bytes;
    const char *sums = team->work->recv + at;
    if (norm->residual)
        arithmetic_best()->reduce(norm->residual_out + at,
                                  (const char *[]){sums, norm->residual + at}, 2, bytes,
                                  &team->work->reduction);
    else if (norm->residual_out && norm->residual_out != team->work->recv)
        team_copy(team, norm->residual_out + at, sums, bytes);
}

/* Gives the number of elements in the stretch of a row that begins at `column`. */
static uint32_t widen_stretch(const struct work *work, float *values, const char *row,
                              uint32_t column)
{
    uint32_t bytes = smaller(work_norm(work)->norm.row_bytes - column, NORM_STRETCH_BYTES);
    arithmetic_best()->widen((char *)values, row + column, bytes, &work->reduction);
    return bytes / NORM_ELEMENT_BYTES;
}

static float sum_of_strands(float *strands)
{
    for (uint32_t width = NORM_STRANDS / 2; width > 0; width /= 2)
        for (uint32_t i = 0; i < width; i++)
            strands[i] += strands[i + width];
    return strands[0];
}

static float row_factor(const struct work *work, const char *row)
{
    const struct planned_norm *planned = work_norm(work);
    uint32_t hidden = planned->norm.row_bytes / NORM_ELEMENT_BYTES;
    float totals[NORM_STRANDS] = {0};
    for (uint32_t stretch = 0; stretch < planned->row_stretches; stretch++) {
        float values[STRETCH_ELEMENTS], strands[NORM_STRANDS] = {0};
        uint32_t count = widen_stretch(work, values, row, stretch * NORM_STRETCH_BYTES);
        arithmetic_best()->add_squares(strands, values, count);
        totals[stretch % NORM_STRANDS] += sum_of_strands(strands);
    }
    return 1 / sqrtf(sum_of_strands(totals) / (float)hidden + planned->norm.epsilon);
}

/* The values are rounded to the input's type on their way. */
static void quantise_stretch(const struct work *work, char *output, float *values, uint32_t count)
{
    static const struct reduction e4m3 = {.format = FORMAT_E4M3, .element_bytes = 1};
    const struct arithmetic *arithmetic = arithmetic_best();
    float inverse_scale = 1 / *(const float *)work_norm(work)->norm.scale;
    char rounded[NORM_STRETCH_BYTES];
    arithmetic->narrow(rounded, (char *)values, count * NORM_ELEMENT_BYTES, &work->reduction);
    arithmetic->widen((char *)values, rounded, count * NORM_ELEMENT_BYTES, &work->reduction);
    for (uint32_t i = 0; i < count; i++)
        values[i] *= inverse_scale;
    arithmetic->narrow(output, (char *)values, count, &e4m3);
}

static void normalise_row(const struct work *work, uint64_t offset)
{
    const struct norm *norm = &work_norm(work)->norm;
    const char *row = (norm->residual_out ? norm->residual_out : work->recv) + offset;
    float factor = row_factor(work, row);
    for (uint32_t column = 0; column < norm->row_bytes; column += NORM_STRETCH_BYTES) {
        float values[STRETCH_ELEMENTS], weights[STRETCH_ELEMENTS];
        uint32_t count = widen_stretch(work, values, row, column);
        widen_stretch(work, weights, norm->weight, column);
        for (uint32_t i = 0; i < count; i++)
            values[i] = values[i] * factor * (weights[i] + norm->weight_offset);
        if (norm->scale)
            quantise_stretch(work, norm->output + (offset + column) / NORM_ELEMENT_BYTES, values,
                             count);
        else
            arithmetic_best()->narrow(norm->output + offset + column, (char *)values,
                                      count * NORM_ELEMENT_BYTES, &work->reduction);
    }
}

PORTABLE void team_normalise(struct team *team, uint64_t first_row, uint32_t rows)
{
    for (uint64_t row = first_row; row < first_row + rows; row++)
        normalise_row(team->work, row * work_norm(team->work)->norm.row_bytes);
}

#endif
