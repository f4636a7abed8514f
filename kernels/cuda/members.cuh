/* Who is who in a block. */
#pragma once

#include "algorithms/team.h"
#include "kernels/cuda/geometry.h"

PORTABLE uint32_t team_member()
{
    return threadIdx.x;
}

PORTABLE uint32_t team_members()
{
    return blockDim.x;
}

PORTABLE uint32_t warp_index()
{
    return threadIdx.x / WARP_THREADS;
}

PORTABLE uint32_t place_in_warp()
{
    return threadIdx.x % WARP_THREADS;
}

PORTABLE uint32_t worker_threads()
{
    return blockDim.x - WARP_THREADS;
}

PORTABLE uint32_t worker_warps()
{
    return worker_threads() / WARP_THREADS;
}

PORTABLE bool is_worker()
{
    return threadIdx.x < worker_threads();
}

PORTABLE bool team_is_steward()
{
    return !is_worker();
}

PORTABLE uint32_t team_steward()
{
    return place_in_warp();
}

PORTABLE uint32_t team_stewards()
{
    return WARP_THREADS;
}
