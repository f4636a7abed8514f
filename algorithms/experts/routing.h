/* A router and its calls, as an executor receives them.
 *
 * Each lane takes a stretch of a rank's tokens, and deals only with the same lane of other ranks.
 * It sends every rank that it trades with one packet, which holds an entry for each token that is
 * needed there, and gets one run of rows back. In throughput mode it trades with only one rank of
 * each other domain, the relay, which deals the packet out again as if the tokens were its own.
 *
 *   packet:  header | each expert's total in the whole batch | entries
 *   entry:   label | row
 *   label:   token | K choices | scales
 *
 * The arena is mapped by the domain's ranks, and the depot is what NICs read and write. */
#ifndef TUTTI_ALGORITHMS_EXPERTS_ROUTING_H
#define TUTTI_ALGORITHMS_EXPERTS_ROUTING_H

#include "src/base/docks.h"
#include "src/base/layout.h"

enum {
    MAX_EXPERTS = 2048,
    MAX_ROUTED_RANKS = 1024,
    MAX_TOPK = 32,
    MAX_SLOTS = 2,
    SCALE_GROUP = 128, /* elements */
    SCALE_WORD_BYTES = 4,
    NO_EXPERT = UINT16_MAX,
    NO_PLACE = UINT16_MAX,
};

/* One of a token's ids. */
struct choice_of_expert {
    uint16_t expert;
    uint8_t twin;      /* the token's first choice of this expert */
    uint8_t leader;    /* its first choice that goes in the same packet */
    uint32_t position; /* of a first twin: among its rank's tokens for the expert */
    uint32_t entry;    /* of a leader: in the packet */
    uint32_t back;     /* of one for which a row comes back: in that run of rows */
    float weight;
};

/* Ranks must agree on this in each dispatch. The formats are in the order of tuttiTokenFormat_t. */
enum token_format { TOKEN_BF16, TOKEN_FP8, TOKEN_FP8_POW2, TOKEN_FP8_UE8M0, TOKEN_BYTES };
struct cargo {
    uint32_t format;
    uint32_t row_bytes, scale_bytes;
};

struct packet_header {
    struct cargo cargo;
    uint32_t entries;
    uint32_t first_back, rows_back; /* where its sender expects the run of rows */
    uint32_t padding[2];
};

/* What a rank knows of another, and of itself. */
struct contact {
    uint16_t place;   /* in this domain, or NO_PLACE */
    uint16_t via;     /* the rank that takes our tokens for its experts */
    uint16_t from;    /* the rank that brings us its tokens */
    uint16_t inbox;   /* of its packets in this domain's arenas */
    uint16_t origin;  /* of its tokens in the arena of `from` */
    uint16_t box;     /* its part of our depot */
    uint16_t far_box; /* ours of its */
    uint16_t relayed; /* by this rank */
};

/* A table in the arena or the depot, with a row for each lane and slot. */
struct area {
    uint64_t offset, row_pitch, pitch;
};

/* A batch goes through these in turn. */
enum stage { STAGE_IDLE, STAGE_DISPATCH_SENT, STAGE_DISPATCHED, STAGE_COMBINE_SENT, STAGES };

/* What a lane keeps of a slot's batch. It lives in the arena, so that a graph replays unaided. */
struct ledger {
    uint64_t steps; /* the stages that it has passed, of all batches */
    struct cargo cargo;
    uint32_t tokens;
};

/* The same on all ranks. */
struct router_layout {
    uint32_t ranks, lanes, slots;
    uint32_t experts, local_experts, topk;
    uint32_t hidden_bytes, max_tokens;
    uint32_t relays;       /* not 0 in throughput mode */
    uint32_t most_places;  /* of any domain */
    uint32_t header_bytes; /* with the totals */

    /* The arena begins with its alarm. It starts as zeros up to the contacts. */
    struct area signals_out, signals_back, ledgers;
    uint64_t contacts;
    struct area starts, firsts, labels, casts, inboxes, returns;
    uint64_t arena_bytes;

    struct area packets_out, packets_in, rows_out, rows_in;
    uint64_t depot_bytes;
};

struct routing {
    struct domain domain; /* the communicator's, but with the router's arenas */
    struct router_layout layout;
    uint32_t rank;
    char *depot;
    struct docks docks;
    char *report;    /* in host memory: a fault that this rank has found or heard of */
    uint64_t launch; /* counts from 1, and is 0 in a graph */
};

enum { HALF_SEND = 1, HALF_RECEIVE = 2 };

struct dispatch {
    struct cargo cargo;
    uint32_t id_bytes;
    uint32_t capacity;
    uint32_t alignment; /* 0 for the batched layout */
    bool scales_by_column;
    const char *rows, *scales, *ids;
    const float *weights;
    char *received_rows;
    uint32_t *received_scales;
    int32_t *counts, *offsets, *sources;
    float *received_weights;
};

struct combination {
    bool unweighted;
    const char *rows;
    const float *weights;
    char *output;
};

/* What one launch does. */
struct routed_call {
    struct routing routing;
    enum trip trip;
    uint32_t halves, slot, tokens;
    struct dispatch dispatch;
    struct combination combine;
};

/* A fault fits one word: what it is, the rank that found it, a detail and a token. */
enum fault_kind {
    FAULT_NONE,
    FAULT_TOO_MANY_TOKENS,
    FAULT_BAD_ID,      /* the detail is the id's index */
    FAULT_NO_ROOM,     /* the detail is the token's rank */
    FAULT_OTHER_CARGO, /* the detail is the other rank */
    FAULT_OUT_OF_TURN, /* the detail is the slot */
    FAULT_OTHER_BATCH, /* likewise */
    FAULT_ABORTED,     /* the communicator ended while a kernel waited */
};

enum { FAULT_DETAIL_SHIFT = 32, FAULT_RANK_SHIFT = 44, FAULT_KIND_SHIFT = 56 };

PORTABLE uint64_t fault_make(enum fault_kind kind, uint32_t rank, uint32_t detail, uint32_t token)
{
    return (uint64_t)kind << FAULT_KIND_SHIFT | (uint64_t)rank << FAULT_RANK_SHIFT |
           (uint64_t)detail << FAULT_DETAIL_SHIFT | token;
}

PORTABLE enum fault_kind fault_kind(uint64_t fault)
{
    return (enum fault_kind)(fault >> FAULT_KIND_SHIFT);
}

PORTABLE uint32_t fault_rank(uint64_t fault)
{
    return fault >> FAULT_RANK_SHIFT & ((1 << (FAULT_KIND_SHIFT - FAULT_RANK_SHIFT)) - 1);
}

PORTABLE uint32_t fault_detail(uint64_t fault)
{
    return fault >> FAULT_DETAIL_SHIFT & ((1 << (FAULT_RANK_SHIFT - FAULT_DETAIL_SHIFT)) - 1);
}

PORTABLE uint32_t label_scales_offset(uint32_t topk)
{
    return sizeof(uint32_t) + topk * sizeof(struct choice_of_expert);
}

/* Rows start on cache lines. The padding does not cross NVLink. */
PORTABLE uint32_t label_pitch(uint32_t topk, struct cargo cargo)
{
    return round_up(label_scales_offset(topk) + cargo.scale_bytes, CACHE_LINE_BYTES);
}

PORTABLE uint32_t entry_pitch(uint32_t topk, struct cargo cargo)
{
    return label_pitch(topk, cargo) + round_up(cargo.row_bytes, CACHE_LINE_BYTES);
}

#endif
