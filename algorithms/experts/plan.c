#include "algorithms/experts/plan.h"

enum { LONGEST_PUT = 1 << 30 };

/* The most ranks of one domain that share a relay. */
static uint32_t sources_per_relay(const struct cluster *cluster)
{
    return divide_up(cluster->largest, cluster->smallest);
}

static uint32_t box_count(const struct cluster *cluster, bool relays)
{
    return relays ? cluster->domains * sources_per_relay(cluster) : cluster->ranks;
}

static struct area add_area(const struct router_layout *layout, uint64_t *end, uint32_t count,
                            uint64_t pitch)
{
    struct area area = {*end, round_up(count * pitch, CACHE_LINE_BYTES), pitch};
    *end += area.row_pitch * layout->lanes * layout->slots;
    return area;
}

enum status router_lay_out(const struct router_shape *shape, const struct cluster *cluster,
                           struct router_layout *layout)
{
    uint32_t ranks = cluster->ranks, local = shape->experts / ranks, topk = shape->topk;
    bool relays = shape->relays, across = cluster->domains > 1;
    uint32_t totals = relays && across ? shape->experts : local;
    *layout = (struct router_layout){
        ranks,
        shape->lanes,
        shape->slots,
        shape->experts,
        local,
        topk,
        shape->hidden * sizeof(uint16_t),
        shape->max_tokens,
        relays,
        cluster->largest,
        .header_bytes =
            round_up(sizeof(struct packet_header) + totals * sizeof(uint32_t), CACHE_LINE_BYTES)};

    /* A token's bytes may be split in any way between its label and its row. */
    uint64_t tokens = divide_up(shape->max_tokens, shape->lanes);
    uint64_t label = label_pitch(topk, (struct cargo){.scale_bytes = shape->token_bytes});
    uint64_t packet = layout->header_bytes + tokens * (label + CACHE_LINE_BYTES);
    uint64_t rows = tokens * layout->hidden_bytes;
    uint64_t run = rows * (relays ? 1 : smaller(topk, local));
    uint64_t runs = rows * (relays ? smaller(topk, ranks) : topk);
    uint32_t boxes = box_count(cluster, relays), origins = relays ? boxes : 1;

    uint64_t *end = &layout->arena_bytes;
    *end = CACHE_LINE_BYTES;
    layout->signals_out = add_area(layout, end, ranks, sizeof(uint64_t));
    layout->signals_back = add_area(layout, end, origins * cluster->largest, sizeof(uint64_t));
    layout->ledgers = add_area(layout, end, 1, sizeof(struct ledger));
    layout->contacts = *end;
    *end += round_up(ranks * sizeof(struct contact), CACHE_LINE_BYTES);
    layout->starts = add_area(layout, end, ranks + 1, local * sizeof(uint32_t));
    layout->firsts = add_area(layout, end, origins, ranks * sizeof(uint32_t));
    layout->labels = add_area(
        layout, end, origins,
        tokens * label_pitch(topk, (struct cargo){.scale_bytes = router_most_scale_bytes(shape)}));
    layout->casts = add_area(layout, end, 1, tokens * shape->hidden);
    layout->inboxes = add_area(layout, end, relays ? ranks : cluster->largest, packet);
    layout->returns = add_area(layout, end, origins, runs);
    if (!across)
        return STATUS_OK;

    end = &layout->depot_bytes;
    layout->packets_out = add_area(layout, end, boxes, packet);
    layout->packets_in = add_area(layout, end, boxes, packet);
    layout->rows_out = add_area(layout, end, boxes, run);
    layout->rows_in = add_area(layout, end, 1, runs);
    if (larger(packet, run) > LONGEST_PUT)
        return fail(
            STATUS_ARGUMENT,
            "Each block of this router could send a rank %lu bytes at once, but the network "
            "takes %d. Lower maxTokens, or allow more blocks.",
            larger(packet, run), LONGEST_PUT);
    return STATUS_OK;
}

/* The source's rail, folded onto a smaller domain. */
static uint32_t relay_in(const struct cluster *cluster, uint32_t domain, uint32_t source)
{
    uint32_t place = cluster->seats[source].place % cluster_domain_size(cluster, domain);
    return cluster_rank_at(cluster, (struct seat){domain, place});
}

/* It is the same for all of the owner's domain, and no two ranks that the owner relays share one.
 */
static uint32_t box_at(const struct cluster *cluster, bool relays, uint32_t owner, uint32_t other)
{
    struct seat seat = cluster->seats[other];
    uint32_t size = cluster_domain_size(cluster, cluster->seats[owner].domain);
    return relays ? seat.domain * sources_per_relay(cluster) + seat.place / size : other;
}

struct contact router_contact(const struct cluster *cluster, bool relays, uint32_t own,
                              uint32_t other)
{
    struct seat seat = cluster->seats[other];
    uint32_t domain = cluster->seats[own].domain, box = box_at(cluster, relays, own, other);
    bool near = seat.domain == domain;
    uint32_t from = near || !relays ? other : relay_in(cluster, domain, other);
    return (struct contact){.place = near ? seat.place : NO_PLACE,
                            .via = near || !relays ? other : relay_in(cluster, seat.domain, own),
                            .from = from,
                            .inbox = relays ? other : seat.place,
                            .origin = relays ? box : 0,
                            .box = box,
                            .far_box = box_at(cluster, relays, other, own),
                            .relayed = !near && from == own};
}
