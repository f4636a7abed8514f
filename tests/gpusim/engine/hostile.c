#include "tests/gpusim/engine/hostile.h"

#include <time.h>

enum { SLOTS = 256, PIECE = 8 };

struct delayed_store {
    uint8_t *host; /* NULL in a free slot */
    uint8_t size;
    uint8_t bytes[MAX_ACCESS_BYTES];
};

/* An aligned 8-byte word has one slot, so stores to the same address stay in order. */
struct store_buffer {
    uint64_t salt;
    unsigned count;
    bool has_whole_lines; /* of 16 bytes, each in the slot of its first word */
    struct delayed_store slots[SLOTS];
};

static uint64_t draw(struct launch *launch, uint64_t bound)
{
    launch->random += UINT64_C(0x9e3779b97f4a7c15);
    return (scramble(scramble(launch->random)) >> 32) * bound >> 32;
}

/* Mostly short, sometimes up to 2^limit. */
static uint32_t draw_delay(struct launch *launch, unsigned limit)
{
    return 1 + draw(launch, UINT64_C(1) << draw(launch, limit + 1));
}

unsigned hostile_pick(struct launch *launch, uint32_t set)
{
    for (uint64_t skip = draw(launch, __builtin_popcount(set)); skip > 0; skip--)
        set &= set - 1;
    return __builtin_ctz(set);
}

static void stall_rank(struct launch *launch)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000L * draw_delay(launch, 12)}, NULL);
}

void hostile_launch_starts(struct launch *launch)
{
    static _Atomic uint64_t launches[GPUSIM_MAX_GPUS];
    int gpu = launch->request.gpu;
    launch->hostile = true;
    launch->random = scramble(scramble(gpusim_options()->seed + 1) + gpu) + launches[gpu]++;
    launch->random = scramble(launch->random);
    if (draw(launch, 4) == 0)
        stall_rank(launch);
}

void hostile_block_starts(struct block *block)
{
    struct launch *launch = block->launch;
    if (!block->delayed)
        block->delayed = arena_zeroed(&launch->arena, sizeof *block->delayed);
    block->delayed->salt = launch->random;
    block->paused_turns = draw(launch, 4) == 0 ? draw_delay(launch, 6) : 0;
}

static void complete(struct store_buffer *buffer, struct delayed_store *store)
{
    if (!store->host)
        return;
    /* A constant size makes one instruction, which no reader sees half done. */
    switch (store->size) {
    case 1: memcpy(store->host, store->bytes, 1); break;
    case 2: memcpy(store->host, store->bytes, 2); break;
    case 4: memcpy(store->host, store->bytes, 4); break;
    case 8: memcpy(store->host, store->bytes, 8); break;
    default: memcpy(store->host, store->bytes, 16);
    }
    store->host = NULL;
    buffer->count--;
}

bool hostile_grants_turn(struct block *block)
{
    struct launch *launch = block->launch;
    struct store_buffer *buffer = block->delayed;
    for (int i = 0; i < SLOTS / 2 && buffer->count > 0; i++)
        complete(buffer, &buffer->slots[draw(launch, SLOTS)]);
    if (block->paused_turns == 0)
        return true;
    block->paused_turns--;
    return false;
}

void hostile_after_access(const struct access *access)
{
    struct warp *warp = access->warp;
    struct launch *launch = warp->launch;
    enum space space = access->region->space;
    if ((space != SPACE_GLOBAL && space != SPACE_SHARED) || warp->spinning)
        return;
    /* Most can go wrong just after a flag is written or seen. */
    if (draw(launch, access->in->memory.scope ? 8 : 64) != 0)
        return;
    warp->paused_turns = draw_delay(launch, 3);
    warp->stop = 0;
    warp->block->progressed = true;
    if (draw(launch, 16) == 0)
        warp->block->paused_turns = draw_delay(launch, 5);
    if (draw(launch, 1024) == 0)
        stall_rank(launch);
}

static struct delayed_store *slot_for(struct store_buffer *buffer, uintptr_t host)
{
    return &buffer->slots[scramble(host / PIECE + buffer->salt) % SLOTS];
}

static void complete_word(struct store_buffer *buffer, uintptr_t host)
{
    struct delayed_store *store = slot_for(buffer, host);
    if ((uintptr_t)store->host / PIECE == host / PIECE)
        complete(buffer, store);
    if (buffer->has_whole_lines && host & PIECE)
        complete_word(buffer, host - PIECE);
}

void hostile_flush_overlap(const struct access *access)
{
    struct store_buffer *buffer = access->warp->block->delayed;
    if (buffer->count == 0 || !access_is_remote(access))
        return;
    FOR_LANES (lane, access->lanes)
        for (unsigned at = 0; at < access->size; at += PIECE)
            complete_word(buffer, (uintptr_t)access_host(access, lane) + at);
}

bool hostile_delay_store(const struct access *access, const uint8_t *bytes)
{
    struct store_buffer *buffer = access->warp->block->delayed;
    if (!access_is_remote(access))
        return false;
    bool whole = access->in->memory.indivisible;
    unsigned piece = whole ? access->size : smaller(access->size, PIECE);
    if (whole || buffer->has_whole_lines)
        hostile_flush_overlap(access);
    buffer->has_whole_lines |= whole;
    FOR_LANES (lane, access->lanes) {
        for (unsigned at = 0; at < access->size; at += piece) {
            uint8_t *host = access_host(access, lane) + at;
            struct delayed_store *store = slot_for(buffer, (uintptr_t)host);
            complete(buffer, store);
            store->host = host;
            store->size = piece;
            memcpy(store->bytes, bytes + lane * access->size + at, piece);
            buffer->count++;
        }
    }
    return true;
}

void hostile_flush(struct block *block)
{
    struct store_buffer *buffer = block->delayed;
    for (int i = 0; i < SLOTS && buffer->count > 0; i++)
        complete(buffer, &buffer->slots[i]);
    atomic_thread_fence(memory_order_release);
}
