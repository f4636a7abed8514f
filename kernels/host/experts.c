#include "kernels/host/experts.h"

/* Of the primitives that algorithms/team.h declares, routing needs only a few. */
#pragma GCC diagnostic ignored "-Wunused-function"

#include "algorithms/experts/dispatch.h"
#include "kernels/host/order.h"
#include "kernels/scaling.h"

#include <math.h>

PORTABLE uint32_t team_crew(void)
{
    return 0;
}

PORTABLE uint32_t team_crews(void)
{
    return 1;
}

PORTABLE uint32_t crew_member(void)
{
    return 0;
}

PORTABLE uint32_t crew_members(void)
{
    return 1;
}

PORTABLE void member_count(uint32_t *counter)
{
    ++*counter;
}

PORTABLE void member_keep_least(uint64_t *least, uint64_t value)
{
    *least = smaller(*least, value);
}

PORTABLE uint32_t crew_number(uint32_t *counters, uint32_t key)
{
    return key == NO_KEY ? 0 : counters[key]++;
}

PORTABLE uint32_t crew_append(struct term *terms, uint32_t count, struct term mine)
{
    if (mine.row)
        terms[count++] = mine;
    return count;
}

PORTABLE void crew_copy(char *to, const char *from, uint32_t bytes)
{
    memcpy(to, from, bytes);
}

PORTABLE void crew_zero(char *to, uint32_t bytes)
{
    memset(to, 0, bytes);
}

PORTABLE void crew_cast(char *to, char *scales, const char *from, uint32_t at, uint32_t bytes,
                        enum token_format format)
{
    const uint16_t *elements = (const uint16_t *)from;
    for (size_t first = at / 2; first < (at + bytes) / 2; first += SCALE_GROUP) {
        float magnitude = LEAST_MAGNITUDE;
        for (size_t i = first; i < first + SCALE_GROUP; i++) {
            float next = fabsf(bf16_widen(elements[i]));
            magnitude = next > magnitude ? next : magnitude;
        }
        struct group_scale group = group_scale_for(magnitude, format);
        for (size_t i = first; i < first + SCALE_GROUP; i++)
            to[i] = (char)minifloat_narrow(minifloat_e4m3(),
                                           bf16_widen(elements[i]) * group.multiplier);
        store_group_scale(scales, first / SCALE_GROUP, group.scale, format);
    }
}

PORTABLE void crew_sum(char *to, const struct term *terms, uint32_t count, uint32_t at,
                       uint32_t bytes)
{
    float sums[STRETCH_BYTES / 2] = {0};
    for (const struct term *term = terms; term < terms + count; term++)
        for (size_t i = 0; i < bytes / 2; i++)
            sums[i] += term->weight * bf16_widen(((const uint16_t *)(term->row + at))[i]);
    for (size_t i = 0; i < bytes / 2; i++)
        ((uint16_t *)(to + at))[i] = bf16_narrow(sums[i]);
}

void host_route(const struct routed_call *call)
{
    struct slate slate;
    if (call->trip == TRIP_OUT)
        run_dispatch(call, 0, &slate);
    else
        run_combine(call, 0, &slate);
}
