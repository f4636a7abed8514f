#include "transports/proxy/errands.h"

#include "transports/proxy/parting.h"

#include <stdlib.h>

_Static_assert(sizeof(union note) == sizeof(uint32_t) && 2 * MAX_LANES <= 1 << 7, "a note fits");
_Static_assert(CELLS + 2 * PORT_DEPTH < 1 << SEQUENCE_BITS, "no two open messages are named alike");

/* One that came before its errand. */
struct early_note {
    LIST_ENTRY(early_note) link;
    union note note;
};

/* A rank that this one has had to do with. */
struct peer {
    LIST_HEAD(, errand) errands;
    LIST_HEAD(, early_note) notes;
    uint64_t filled_cells; /* of ours in its pool */
    uint64_t freed_cells;  /* of its own in our pool, which it has not heard of */
    uint32_t sends;        /* that have not left */
    struct parting parting;
    uint16_t sequences[][2]; /* by flow, of receives and of sends. Only a note's bits count. */
};

static void give_up(struct errands *errands, uint32_t rank, enum status status)
{
    if (!errands->failed)
        errands->options.give_up(errands->options.owner, rank, status);
    errands->failed = true;
}

static struct peer *peer_of(struct errands *errands, uint32_t rank)
{
    struct peer **peer = &errands->peers[rank];
    if (!*peer)
        *peer = calloc(1, sizeof **peer + 2 * errands->options.pool.lanes * sizeof(uint16_t[2]));
    if (!*peer)
        give_up(errands, rank, fail_out_of_memory());
    return *peer;
}

static void tell(struct errands *errands, uint32_t rank, enum note_kind kind, union note note)
{
    note.kind = kind;
    network_put(errands->network, rank, &(struct put){.signal = note.signal});
}

static uint32_t lane_of(const struct errand *errand)
{
    return errand->note.flow / 2;
}

static uint32_t *taken_slots(struct errands *errands, const struct errand *errand)
{
    return &errands->taken_slots[lane_of(errand)][errand->sends];
}

static bool take_slot(struct errands *errands, struct errand *errand)
{
    uint32_t *taken = taken_slots(errands, errand), slot = __builtin_ctz(~*taken);
    if (slot == SLOTS)
        return false;
    *taken |= 1U << slot;
    errand->slot = slot;
    return true;
}

static void end_in_slot(struct errands *errands, struct errand *errand)
{
    *taken_slots(errands, errand) &= ~(1U << errand->slot);
    errand->state = ERRAND_OVER;
}

static uint64_t cell_bits(uint32_t first, uint32_t count)
{
    return ((UINT64_C(1) << count) - 1) << first;
}

static bool take_cells(struct peer *peer, uint32_t count, union note *note)
{
    for (uint32_t first = 0; count > 0 && first + count <= CELLS; first++) {
        if (peer->filled_cells & cell_bits(first, count))
            continue;
        peer->filled_cells |= cell_bits(first, count);
        note->place = first;
        note->cells = count;
        return true;
    }
    return false;
}

/* They go back a good many at a time. */
static void free_cells(struct errands *errands, uint32_t rank, union note note)
{
    struct peer *peer = errands->peers[rank];
    peer->freed_cells |= cell_bits(note.place, note.cells);
    if (__builtin_popcountll(peer->freed_cells) < CELLS / 4)
        return;
    while (peer->freed_cells) {
        uint32_t first = __builtin_ctzll(peer->freed_cells);
        tell(errands, rank, NOTE_CELLS_FREED,
             (union note){.first_freed = first, .freed = (uint16_t)(peer->freed_cells >> first)});
        peer->freed_cells &= ~cell_bits(first, FREED_BITS);
    }
}

/* A peer that has gone harms only a rank that still needs it. */
static void check_peer(struct errands *errands, uint32_t rank)
{
    const struct peer *peer = errands->peers[rank];
    if (peer->parting.loss && (!LIST_EMPTY(&peer->errands) || peer->sends > 0))
        give_up(
            errands, rank,
            parting_explain(&peer->parting, errands->options.network.rank, rank, "communicator"));
}

static bool is_about(union note note, const struct errand *errand)
{
    return note.flow == errand->note.flow && note.sequence == errand->note.sequence &&
           (note.kind == NOTE_GRANTED) == errand->sends;
}

/* A message is delivered where its sender put it, whatever length was expected. A kernel that reads
 * a slot's worth from any cell stays in the pool, since the slots follow the cells. */
static void take_note(struct errand *errand, union note note)
{
    if (note.kind == NOTE_ANNOUNCED) {
        if (errand->state == ERRAND_AWAITS_SENDER)
            errand->state = ERRAND_AWAITS_SLOT;
        return;
    }
    LIST_REMOVE(errand, link);
    errand->note = note;
    errand->state = ERRAND_READY;
}

/* Kernels and NICs take the place on trust. */
static bool names_a_place(const struct pool *pool, union note note)
{
    if (note.kind != NOTE_IN_CELLS)
        return note.cells == 0 && note.place < SLOTS;
    return pool->cell_bytes > 0 && note.cells > 0 && note.cells <= CELLS_PER_MESSAGE &&
           note.place + note.cells <= CELLS;
}

static void match(struct errands *errands, uint32_t rank, union note note)
{
    if (!names_a_place(&errands->options.pool, note)) {
        give_up(errands, rank,
                fail(STATUS_INTERNAL, "Rank %u named a buffer that does not exist.", rank));
        return;
    }
    struct peer *peer = errands->peers[rank];
    struct errand *errand;
    LIST_FOREACH (errand, &peer->errands, link) {
        if (is_about(note, errand)) {
            take_note(errand, note);
            return;
        }
    }
    struct early_note *early = malloc(sizeof *early);
    if (!early) {
        give_up(errands, rank, fail_out_of_memory());
        return;
    }
    early->note = note;
    LIST_INSERT_HEAD(&peer->notes, early, link);
}

static void on_signal(void *context, uint32_t rank, uint32_t signal)
{
    struct errands *errands = context;
    struct peer *peer = peer_of(errands, rank);
    union note note = {signal};
    if (!peer)
        return;
    switch (note.kind) {
    case NOTE_CELLS_FREED: peer->filled_cells &= ~((uint64_t)note.freed << note.first_freed); break;
    case NOTE_GREETING: break;
    case NOTE_FAREWELL:
        peer->parting.has_left = true;
        tell(errands, rank, NOTE_FAREWELL_HEARD, note);
        break;
    case NOTE_FAREWELL_HEARD: parting_end_farewell(&peer->parting, &errands->farewells); break;
    default: match(errands, rank, note); break;
    }
}

static void on_sent(void *context, void *cookie)
{
    struct errands *errands = context;
    struct errand *errand = cookie;
    errands->peers[errand->peer]->sends--;
    end_in_slot(errands, errand);
}

static void on_broken(void *context, uint32_t rank, enum status status)
{
    struct errands *errands = context;
    struct peer *peer = peer_of(errands, rank);
    if (!peer)
        return;
    parting_end_farewell(&peer->parting, &errands->farewells);
    if (parting_keep_loss(&peer->parting, status))
        check_peer(errands, rank);
    else
        give_up(errands, rank, status);
}

enum status errands_open(struct errands *errands, const struct clerk_options *options,
                         struct network_address *address)
{
    errands->options = *options;
    errands->options.network.events =
        (struct network_events){errands, on_signal, on_sent, on_broken};
    errands->peers = calloc(options->pool.ranks, sizeof(struct peer *));
    if (!errands->peers)
        return fail_out_of_memory();
    return network_open(&errands->options.network, &errands->network, address);
}

void errands_hang_up(struct errands *errands)
{
    if (errands->network)
        network_close(errands->network);
    errands->network = NULL;
}

void errands_close(struct errands *errands)
{
    errands_hang_up(errands);
    for (uint32_t rank = 0; errands->peers && rank < errands->options.pool.ranks; rank++) {
        struct peer *peer = errands->peers[rank];
        if (!peer)
            continue;
        for (struct early_note *early = LIST_FIRST(&peer->notes), *next; early; early = next) {
            next = LIST_NEXT(early, link);
            free(early);
        }
        free(peer->parting.loss);
        free(peer);
    }
    free(errands->peers);
}

static void take_early_note(struct peer *peer, struct errand *errand)
{
    struct early_note *early;
    LIST_FOREACH (early, &peer->notes, link) {
        if (is_about(early->note, errand)) {
            take_note(errand, early->note);
            LIST_REMOVE(early, link);
            free(early);
            return;
        }
    }
}

void errand_begin(struct errands *errands, struct errand *errand, uint32_t lane, bool in_exchange,
                  uint64_t ask)
{
    uint32_t rank = ask_peer(ask), flow = 2 * lane + in_exchange;
    *errand = (struct errand){.sends = ask_sends(ask), .peer = rank, .bytes = ask_bytes(ask)};
    if (!errands->peers[rank])
        tell(errands, rank, NOTE_GREETING, errand->note);
    struct peer *peer = peer_of(errands, rank);
    if (!peer)
        return;
    errand->note.flow = flow;
    errand->note.sequence = peer->sequences[flow][errand->sends]++;
    peer->sends += errand->sends;

    uint32_t cells = pool_cells_for(&errands->options.pool, errand->bytes);
    bool announced = cells > 0 || in_exchange;
    if (errand->sends && !peer->parting.loss && take_cells(peer, cells, &errand->note)) {
        errand->state = ERRAND_READY;
        return;
    }
    errand->state = errand->sends ? ERRAND_AWAITS_GRANT
                    : announced   ? ERRAND_AWAITS_SENDER
                                  : ERRAND_AWAITS_SLOT;
    if (errand->sends && announced)
        tell(errands, rank, NOTE_ANNOUNCED, errand->note);
    LIST_INSERT_HEAD(&peer->errands, errand, link);
    take_early_note(peer, errand);
    check_peer(errands, rank);
}

void errand_try_grant(struct errands *errands, struct errand *errand)
{
    if (errand->state != ERRAND_AWAITS_SLOT || !take_slot(errands, errand))
        return;
    errand->note.place = errand->slot;
    errand->state = ERRAND_AWAITS_DATA;
    tell(errands, errand->peer, NOTE_GRANTED, errand->note);
}

/* Where the message lies in its receiver's pool. */
static uint64_t landing(const struct errands *errands, const struct errand *errand, uint32_t sender)
{
    const struct clerk_options *options = &errands->options;
    return errand->note.cells
               ? pool_cell(&options->pool, options->stripe, sender, errand->note.place)
               : pool_slot(&options->pool, lane_of(errand), false, errand->note.place);
}

static uint64_t source(const struct errands *errands, const struct errand *errand)
{
    return pool_slot(&errands->options.pool, lane_of(errand), true, errand->slot);
}

bool errand_try_lend(struct errands *errands, struct errand *errand, uint64_t *offset)
{
    if (errand->state != ERRAND_READY || (errand->sends && !take_slot(errands, errand)))
        return false;
    *offset = errand->sends ? source(errands, errand) : landing(errands, errand, errand->peer);
    return true;
}

void errand_take_back(struct errands *errands, struct errand *errand)
{
    if (errand->sends) {
        errand->state = ERRAND_SENDING;
        errand->note.kind = errand->note.cells ? NOTE_IN_CELLS : NOTE_IN_SLOT;
        network_put(errands->network, errand->peer,
                    &(struct put){source(errands, errand),
                                  landing(errands, errand, errands->options.network.rank),
                                  errand->bytes, errand->note.signal, .cookie = errand});
    } else if (errand->note.cells) {
        errand->state = ERRAND_OVER;
        free_cells(errands, errand->peer, errand->note);
    } else {
        end_in_slot(errands, errand);
    }
}

void errands_say_farewell(struct errands *errands)
{
    for (uint32_t rank = 0; rank < errands->options.pool.ranks; rank++) {
        struct peer *peer = errands->peers[rank];
        if (!peer || peer->parting.loss)
            continue;
        parting_await_farewell(&peer->parting, &errands->farewells);
        tell(errands, rank, NOTE_FAREWELL, (union note){0});
    }
}
