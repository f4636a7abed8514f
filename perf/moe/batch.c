#include "perf/moe/batch.h"

#include <math.h>

/* As DeepSeek-V3 has them. */
enum { GROUPS = 8, CHOSEN_GROUPS = 4 };

enum { FP8_SIGN = 0x80, FP8_LARGEST = 0x7E, FP8_SMALLEST_NORMAL = 0x08 };

/* Each token has a stream of noise for each of these, and one for each expert. */
enum { NOISE_OF_IDS = MAX_EXPERTS, NOISE_OF_ROW };

/* SplitMix64. */
static uint64_t draw(uint64_t *noise)
{
    uint64_t x = *noise += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static uint64_t noise_of(const struct batch *batch, struct token token, int64_t purpose)
{
    uint64_t noise = batch->seed;
    noise = draw(&noise) + ((uint64_t)token.rank << 32 | (uint32_t)token.index);
    noise = draw(&noise) + purpose;
    return draw(&noise);
}

static uint16_t bf16_of(float exact)
{
    uint32_t bits;
    memcpy(&bits, &exact, sizeof bits);
    return bits >> 16;
}

/* ---- Routing ---- */

static unsigned group_bit(const struct options *options, int64_t expert)
{
    return 1U << expert * GROUPS / options->experts;
}

/* More than CHOSEN_GROUPS only where those would hold too few experts. */
static unsigned choose_groups(const struct options *options, uint64_t *noise)
{
    unsigned groups = 0;
    for (long held = 0; __builtin_popcount(groups) < CHOSEN_GROUPS || held < options->topk;) {
        groups |= 1U << draw(noise) % GROUPS;
        held = 0;
        for (long expert = 0; expert < options->experts; expert++)
            held += (groups & group_bit(options, expert)) != 0;
    }
    return groups;
}

/* The cube gives the first eighth of the experts half of the draws. */
static int64_t draw_expert(const struct batch *batch, uint64_t *noise)
{
    double place = ldexp((double)(draw(noise) >> 32), -32);
    if (batch->routing == ROUTING_SKEWED)
        place *= place * place;
    return (int64_t)(place * (double)batch->plan->options.experts);
}

void batch_ids(const struct batch *batch, struct token token, int64_t ids[MAX_TOPK])
{
    const struct options *options = &batch->plan->options;
    uint64_t noise = noise_of(batch, token, NOISE_OF_IDS);
    unsigned groups = batch->routing == ROUTING_GROUPED ? choose_groups(options, &noise) : ~0U;

    for (long chosen = 0; chosen < options->topk;) {
        long first = 0;
        ids[chosen] = draw_expert(batch, &noise);
        while (ids[first] != ids[chosen])
            first++;
        chosen += first == chosen && (groups & group_bit(options, ids[chosen]));
    }
}

/* ---- Dispatch ---- */

static float real_of_fp8(uint8_t bits, float scale)
{
    float magnitude = (float)((8 + (bits & 7)) << (bits >> 3 & 15)) / 1024 * scale;
    return bits & FP8_SIGN ? -magnitude : magnitude;
}

/* Each stretch that shares a scale holds e4m3's largest number, times a power of two. So that power
 * is its scale, and the cast rounds nothing. */
void batch_row(const struct batch *batch, struct token token, uint16_t *bf16, uint8_t *fp8,
               float *scales)
{
    uint64_t noise = noise_of(batch, token, NOISE_OF_ROW), peak = 0;
    float scale = 0;

    for (long i = 0; i < batch->plan->options.hidden; i++) {
        if (i % ELEMENTS_PER_SCALE == 0) {
            scale = ldexpf(1, -(int)(draw(&noise) % 16));
            peak = i + draw(&noise) % ELEMENTS_PER_SCALE;
            if (scales)
                scales[i / ELEMENTS_PER_SCALE] = scale;
        }
        uint64_t dice = draw(&noise);
        uint8_t bits = FP8_SMALLEST_NORMAL + (dice >> 8) % (FP8_LARGEST - FP8_SMALLEST_NORMAL);
        bits = ((uint64_t)i == peak ? FP8_LARGEST : bits) | (dice & FP8_SIGN);
        if (fp8)
            fp8[i] = bits;
        if (bf16)
            bf16[i] = bf16_of(real_of_fp8(bits, scale));
    }
}

/* ---- Combine. MAX_TOPK terms of at most 2 * 4 add up to no more than bf16's 256. ---- */

float batch_weight(const struct batch *batch, struct token token, int64_t expert)
{
    return (float)(1 + noise_of(batch, token, expert) % 2);
}

static float draw_result(uint64_t *noise)
{
    static const float values[] = {-4, -3, -2, -1, 1, 2, 3, 4};
    return values[draw(noise) % (sizeof values / sizeof *values)];
}

void batch_result(const struct batch *batch, struct token token, int64_t expert, uint16_t *bf16)
{
    uint64_t noise = noise_of(batch, token, expert);
    for (long i = 0; i < batch->plan->options.hidden; i++)
        bf16[i] = bf16_of(draw_result(&noise));
}

void batch_sum(const struct batch *batch, struct token token, uint16_t *bf16)
{
    const struct options *options = &batch->plan->options;
    int64_t ids[MAX_TOPK] = {0};
    uint64_t noises[MAX_TOPK];
    float weights[MAX_TOPK];

    batch_ids(batch, token, ids);
    for (long k = 0; k < options->topk; k++) {
        noises[k] = noise_of(batch, token, ids[k]);
        weights[k] = batch_weight(batch, token, ids[k]);
    }
    for (long i = 0; i < options->hidden; i++) {
        float sum = 0;
        for (long k = 0; k < options->topk; k++)
            sum += weights[k] * draw_result(&noises[k]);
        bf16[i] = bf16_of(sum);
    }
}
