#include "tests/experts/scenario.h"

#include "tests/support/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP = 128, MOST_IDS = 32 };
enum purpose { FOR_COUNT, FOR_ID, FOR_WEIGHT, FOR_INPUT, FOR_SCALE, FOR_RESULT };

static uint64_t dice(const struct scenario *scenario, enum purpose purpose, struct token token,
                     uint64_t detail)
{
    uint64_t name = (uint64_t)purpose << 56 | (uint64_t)token.rank << 32 | token.index;
    return scramble(scramble(name ^ scramble(scenario->seed)) + detail);
}

static int local_experts(const struct scenario *scenario)
{
    return scenario->config->experts / scenario->job->ranks;
}

int scenario_tokens(const struct scenario *scenario, int rank)
{
    int most = scenario->config->maxTokens;
    if (scenario->tokens || scenario->pattern == NO_TOKENS)
        return scenario->tokens;
    if (scenario->pattern != SCATTERED)
        return most;
    if ((rank + scenario->seed) % 3 == 0)
        return rank % 2 ? 0 : most;
    return (int)(dice(scenario, FOR_COUNT, (struct token){rank, 0}, 0) % (most + 1));
}

static int distinct_id(const struct scenario *scenario, struct token token, int k)
{
    int ids[MOST_IDS], count = 0;
    for (uint64_t attempt = 0; count <= k; attempt++) {
        int id = (int)(dice(scenario, FOR_ID, token, attempt) % scenario->config->experts), i = 0;
        while (i < count && ids[i] != id)
            i++;
        if (i == count)
            ids[count++] = id;
    }
    return ids[k];
}

int scenario_id(const struct scenario *scenario, struct token token, int k)
{
    int experts = scenario->config->experts;
    uint64_t roll = dice(scenario, FOR_ID, token, k);
    switch (scenario->pattern) {
    case UNIFORM: return distinct_id(scenario, token, k);
    case ONE_EXPERT: return (int)(scenario->seed % experts);
    case ONE_RANK: return experts - 1 - k % local_experts(scenario);
    case SCATTERED: break;
    default: return -1;
    }
    if (token.index % 7 == 3 || roll % 6 == 0)
        return -1;
    return (int)(dice(scenario, FOR_ID, token, roll % 6 == 1 ? 0 : k) / 6 % experts);
}

float scenario_weight(const struct scenario *scenario, struct token token, int k)
{
    return (float)(dice(scenario, FOR_WEIGHT, token, k) % 1000003) / 700001 - 0.25F;
}

static int first_choice(const struct scenario *scenario, struct token token, int expert)
{
    for (int k = 0; k < scenario->config->topk; k++)
        if (scenario_id(scenario, token, k) == expert)
            return k;
    return -1;
}

bool scenario_chooses(const struct scenario *scenario, struct token token, int expert)
{
    return first_choice(scenario, token, expert) >= 0;
}

size_t input_bytes(const struct scenario *scenario)
{
    return scenario->shape.format == tuttiTokenBytes ? scenario->shape.rowBytes
                                                     : 2 * scenario->config->hidden;
}

size_t row_bytes(const struct scenario *scenario)
{
    tuttiTokenFormat_t format = scenario->shape.format;
    return input_bytes(scenario) / (format == tuttiTokenBf16 || format == tuttiTokenBytes ? 1 : 2);
}

size_t scale_bytes(const struct scenario *scenario)
{
    size_t groups = scenario->config->hidden / GROUP;
    switch (scenario->shape.format) {
    case tuttiTokenBf16: return 0;
    case tuttiTokenBytes: return scenario->shape.scaleBytes;
    case tuttiTokenFp8Ue8m0: return groups;
    default: return groups * sizeof(float);
    }
}

/* Either sign, and the eight binades from 2^lowest up. */
static uint16_t random_bf16(uint64_t roll, int lowest)
{
    return (roll & 0x8000) | ((roll & 0x3ff) + ((127 + lowest) << 7));
}

static float widen(uint16_t bf16)
{
    union {
        uint32_t bits;
        float value;
    } wide = {(uint32_t)bf16 << 16};
    return wide.value;
}

/* Groups differ in size. Some lie below the least magnitude, and some top out at 448 exactly. */
void make_input(const struct scenario *scenario, struct token token, void *row, void *scales)
{
    uint16_t *elements = row;
    uint64_t start = dice(scenario, FOR_INPUT, token, 0);
    for (size_t i = 0; i < input_bytes(scenario) / 2; i++) {
        uint64_t roll = scramble(start + i), kind = (start + i / GROUP) % 8;
        bool casts = row_bytes(scenario) < input_bytes(scenario);
        elements[i] = !casts                    ? roll
                      : kind == 4 && i % 9 == 0 ? 0x43e0
                                                : random_bf16(roll, 6 * (int)kind - 30);
    }
    for (size_t i = 0; scenario->shape.format == tuttiTokenBytes && i < scale_bytes(scenario); i++)
        ((uint8_t *)scales)[i] = dice(scenario, FOR_SCALE, token, i);
}

static void cast_group(tuttiTokenFormat_t format, const uint16_t *elements, uint8_t *cast,
                       void *scales, int group)
{
    float largest = 1e-4F;
    for (int i = 0; i < GROUP; i++)
        largest = fmaxf(largest, fabsf(widen(elements[i])));
    float scale = largest * (1.0F / 448), multiplier = 448 / largest;
    int exponent = (int)ceil(log2((double)scale));
    if (format != tuttiTokenFp8) {
        scale = ldexpf(1, exponent);
        multiplier = ldexpf(1, -exponent);
    }
    for (int i = 0; i < GROUP; i++)
        cast[i] = float_element(ncclFloat8e4m3, widen(elements[i]) * multiplier);
    if (format == tuttiTokenFp8Ue8m0)
        ((uint8_t *)scales)[group] = exponent + 127;
    else
        ((float *)scales)[group] = scale;
}

void make_dispatched(const struct scenario *scenario, struct token token, void *row, void *scales)
{
    if (row_bytes(scenario) == input_bytes(scenario)) {
        make_input(scenario, token, row, scales);
        return;
    }
    uint16_t *input = calloc(1, input_bytes(scenario));
    make_input(scenario, token, input, NULL);
    for (size_t at = 0; at < row_bytes(scenario); at += GROUP)
        cast_group(scenario->shape.format, input + at, (uint8_t *)row + at, scales, at / GROUP);
    free(input);
}

float dispatched_weight(const struct scenario *scenario, struct token token, int expert)
{
    bool given = scenario->weighing == WEIGHTS_IN_DISPATCH || scenario->weighing == UNWEIGHTED;
    float sum = 0;
    for (int k = 0; k < scenario->config->topk; k++)
        if (scenario_id(scenario, token, k) == expert)
            sum += given ? scenario_weight(scenario, token, k) : 1;
    return sum;
}

void make_result(const struct scenario *scenario, struct token token, int expert, uint16_t *row)
{
    uint64_t start = dice(scenario, FOR_RESULT, token, expert);
    for (int i = 0; i < scenario->config->hidden; i++)
        row[i] = random_bf16(scramble(start + i), -4);
}

/* ---- The sums. Ids that share a group at some level are summed and rounded on their own. ---- */

enum level { AT_HOME, AT_RELAY, AT_EXPERTS };

static int host_of_rank(const struct scenario *scenario, int rank)
{
    return scenario->job->hosts ? scenario->job->hosts[rank] : 0;
}

static bool is_far(const struct scenario *scenario, struct token token, int rank)
{
    return host_of_rank(scenario, rank) != host_of_rank(scenario, token.rank);
}

static int rank_of_id(const struct scenario *scenario, struct token token, int k)
{
    int id = scenario_id(scenario, token, k);
    return id < 0 ? -1 : id / local_experts(scenario);
}

/* The ids, as bits, that go to the same rank as id k or to the same host. */
static uint32_t companions(const struct scenario *scenario, struct token token, int k, bool by_host)
{
    uint32_t ids = 0;
    int rank = rank_of_id(scenario, token, k);
    for (int other = 0; other < scenario->config->topk; other++) {
        int its = rank_of_id(scenario, token, other);
        if (its >= 0 &&
            (by_host ? host_of_rank(scenario, its) == host_of_rank(scenario, rank) : its == rank))
            ids |= 1U << other;
    }
    return ids;
}

/* NOLINTNEXTLINE(misc-no-recursion): three levels at most */
static void sum_ids(const struct scenario *scenario, struct token token, uint32_t ids,
                    enum level level, uint16_t *row)
{
    int hidden = scenario->config->hidden;
    float *sums = calloc(hidden, sizeof *sums);
    while (ids) {
        int k = __builtin_ctz(ids), id = scenario_id(scenario, token, k);
        uint32_t taken = 1U << k;
        float weight = 1;
        ids &= ~taken;
        if (id < 0 || (scenario->weighing == UNWEIGHTED && first_choice(scenario, token, id) != k))
            continue;
        if (level == AT_EXPERTS) {
            make_result(scenario, token, id, row);
            if (scenario->weighing < NO_WEIGHTS)
                weight = scenario_weight(scenario, token, k);
        } else {
            bool relayed =
                level == AT_HOME && is_far(scenario, token, id / local_experts(scenario));
            taken = companions(scenario, token, k, relayed);
            sum_ids(scenario, token, taken, relayed ? AT_RELAY : AT_EXPERTS, row);
            ids &= ~taken;
        }
        for (int i = 0; i < hidden; i++)
            sums[i] += weight * widen(row[i]);
    }
    for (int i = 0; i < hidden; i++)
        row[i] = float_element(ncclBfloat16, sums[i]);
    free(sums);
}

void make_combined(const struct scenario *scenario, struct token token, uint16_t *row)
{
    sum_ids(scenario, token, (UINT64_C(1) << scenario->config->topk) - 1,
            scenario->config->mode == tuttiRouteLatency ? AT_EXPERTS : AT_HOME, row);
}

int count_destinations(const struct scenario *scenario, struct token token, bool hosts)
{
    int count = 0;
    for (int k = 0; k < scenario->config->topk; k++) {
        int rank = rank_of_id(scenario, token, k);
        if (rank >= 0 && (hosts ? is_far(scenario, token, rank) : rank != token.rank))
            count += __builtin_ctz(companions(scenario, token, k, hosts)) == k;
    }
    return count;
}
