/* The scale of a group of elements that is cast to e4m3. Both executors must agree on its bits. */
#ifndef TUTTI_KERNELS_SCALING_H
#define TUTTI_KERNELS_SCALING_H

#include "algorithms/experts/routing.h"
#include "kernels/minifloat.h"

#define LARGEST_E4M3 448.0f
#define LEAST_MAGNITUDE 1e-4f

struct group_scale {
    float scale;      /* turns e4m3 back */
    float multiplier; /* for the elements */
};

/* `magnitude` is the largest of the group, and at least LEAST_MAGNITUDE. */
PORTABLE struct group_scale group_scale_for(float magnitude, enum token_format format)
{
    struct group_scale group = {magnitude * (1 / LARGEST_E4M3), LARGEST_E4M3 / magnitude};
    if (format != TOKEN_FP8) {
        uint32_t mantissa = (1u << F32_MANTISSA_BITS) - 1;
        group.scale = float_from_bits((float_bits(group.scale) + mantissa) & ~mantissa);
        group.multiplier = 1 / group.scale;
    }
    return group;
}

PORTABLE void store_group_scale(char *scales, uint32_t group, float scale, enum token_format format)
{
    if (format == TOKEN_FP8_UE8M0)
        ((uint8_t *)scales)[group] = float_bits(scale) >> F32_MANTISSA_BITS;
    else
        ((uint32_t *)scales)[group] = float_bits(scale);
}

#endif
