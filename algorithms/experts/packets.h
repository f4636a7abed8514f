/* Finding one's way in packets, and dealing tokens out into them. */
#ifndef TUTTI_ALGORITHMS_EXPERTS_PACKETS_H
#define TUTTI_ALGORITHMS_EXPERTS_PACKETS_H

#include "algorithms/experts/lane.h"

/* ---- Packets and labels ---- */

PORTABLE struct packet_header *packet_header(char *packet)
{
    return (struct packet_header *)packet;
}

/* Of the receiver's experts, or of all where the receiver is a relay. */
PORTABLE uint32_t *packet_totals(char *packet)
{
    return (uint32_t *)(packet_header(packet) + 1);
}

PORTABLE size_t entry_offset(const struct leg *leg, uint32_t entry)
{
    return leg->layout->header_bytes + (size_t)entry * entry_pitch(leg->layout->topk, leg->cargo);
}

PORTABLE char *entry_row(const struct leg *leg, char *label)
{
    return label + label_pitch(leg->layout->topk, leg->cargo);
}

PORTABLE uint32_t *label_token(char *label)
{
    return (uint32_t *)label;
}

PORTABLE struct choice_of_expert *label_choices(char *label)
{
    return (struct choice_of_expert *)(label_token(label) + 1);
}

PORTABLE uint32_t *label_scales(const struct leg *leg, char *label)
{
    return (uint32_t *)(label + label_scales_offset(leg->layout->topk));
}

/* ---- What has come for this rank's experts ---- */

PORTABLE char *packet_from(const struct leg *leg, uint32_t source)
{
    const struct contact *contact = contact_of(leg, source);
    return is_near(leg, contact->from) ? own_area(leg, leg->layout->inboxes, contact->inbox)
                                       : depot_area(leg, leg->layout->packets_in, contact->box);
}

/* Not below local_experts if it is another rank's. */
PORTABLE uint32_t local_expert(const struct leg *leg, uint32_t expert)
{
    return expert - leg->routing->rank * leg->layout->local_experts;
}

PORTABLE bool is_local_expert(const struct leg *leg, uint32_t expert)
{
    return local_expert(leg, expert) < leg->layout->local_experts;
}

/* For each source, how many of each expert's rows come before its own. After the last source come
 * the experts' first rows. */
PORTABLE uint32_t *row_starts(const struct leg *leg, uint32_t source)
{
    return (uint32_t *)own_area(leg, leg->layout->starts, source);
}

PORTABLE uint32_t received_row(const struct leg *leg, uint32_t source,
                               const struct choice_of_expert *first_twin)
{
    uint32_t local = local_expert(leg, first_twin->expert);
    return row_starts(leg, leg->layout->ranks)[local] + row_starts(leg, source)[local] +
           first_twin->position;
}

/* A crew's place among the items of all sources, whose entries the slate counts. */
struct cursor {
    uint32_t source, item;
};

PORTABLE bool cursor_seek(const struct leg *leg, struct cursor *cursor, uint32_t items_per_entry)
{
    for (; cursor->source < leg->layout->ranks; cursor->source++) {
        uint32_t items = leg->slate->entries[cursor->source] * items_per_entry;
        if (cursor->item < items)
            return true;
        cursor->item -= items;
    }
    return false;
}

/* ---- What this rank deals out: its own tokens, or those of a rank that it relays ---- */

struct origin {
    uint32_t source, tokens;
    uint32_t index; /* in the arena's tables */
    char *labels;   /* which stay until the batch has been combined */
    uint32_t *firsts;
};

PORTABLE struct origin origin_of(const struct leg *leg, uint32_t source)
{
    const struct contact *contact = contact_of(leg, source);
    struct origin origin = {
        source,
        source == leg->routing->rank
            ? lane_tokens(leg)
            : packet_header(depot_area(leg, leg->layout->packets_in, contact->box))->entries,
        contact->origin, own_area(leg, leg->layout->labels, contact->origin),
        (uint32_t *)own_area(leg, leg->layout->firsts, contact->origin)};
    return origin;
}

PORTABLE char *origin_label(const struct leg *leg, struct origin origin, uint32_t token)
{
    return origin.labels + (size_t)token * label_pitch(leg->layout->topk, leg->cargo);
}

/* The rank whose packet the choice goes in, or NO_KEY. */
PORTABLE uint32_t next_rank(const struct leg *leg, const struct choice_of_expert *choice)
{
    return choice->expert == NO_EXPERT
               ? NO_KEY
               : contact_of(leg, choice->expert / leg->layout->local_experts)->via;
}

PORTABLE bool trades_with(const struct leg *leg, struct origin origin, uint32_t rank)
{
    return origin.source == leg->routing->rank ? contact_of(leg, rank)->via == rank
                                               : is_near(leg, rank);
}

PORTABLE char *packet_for(const struct leg *leg, struct origin origin, uint32_t rank)
{
    const struct contact *contact = contact_of(leg, rank);
    return is_near(leg, rank) ? peer_area(leg, contact->place, leg->layout->inboxes,
                                          contact_of(leg, origin.source)->inbox)
                              : depot_area(leg, leg->layout->packets_out, contact->box);
}

PORTABLE void find_leaders(const struct leg *leg, struct origin origin)
{
    uint32_t topk = leg->layout->topk;
    FOR_MEMBERS (rank, leg->layout->ranks)
        leg->slate->entries[rank] = leg->slate->rows_back[rank] = 0;
    FOR_MEMBERS (i, origin.tokens * topk) {
        struct choice_of_expert *choices = label_choices(origin_label(leg, origin, i / topk));
        uint32_t rank = next_rank(leg, &choices[i % topk]), leader = 0;
        while (next_rank(leg, &choices[leader]) != rank)
            leader++;
        choices[i % topk].leader = leader;
    }
}

/* A crew takes each. Tokens that are relayed have their positions already. */
enum numbering { NUMBER_ENTRIES, NUMBER_ROWS_BACK, NUMBER_POSITIONS, NUMBERINGS };

PORTABLE uint32_t numbering_key(const struct leg *leg, enum numbering numbering,
                                const struct choice_of_expert *choice, uint32_t k)
{
    bool per_packet =
        numbering == NUMBER_ENTRIES || (numbering == NUMBER_ROWS_BACK && leg->layout->relays);
    if (choice->expert == NO_EXPERT || (per_packet ? choice->leader : choice->twin) != k)
        return NO_KEY;
    return numbering == NUMBER_POSITIONS ? choice->expert : next_rank(leg, choice);
}

PORTABLE void number_choices(const struct leg *leg, struct origin origin, enum numbering numbering)
{
    uint32_t topk = leg->layout->topk, count = origin.tokens * topk;
    uint32_t *counters = numbering == NUMBER_ENTRIES     ? leg->slate->entries
                         : numbering == NUMBER_ROWS_BACK ? leg->slate->rows_back
                                                         : leg->slate->positions;
    for (uint32_t first = 0; first < count; first += crew_members()) {
        uint32_t i = first + crew_member();
        struct choice_of_expert *choice =
            label_choices(origin_label(leg, origin, i / topk)) + i % topk;
        uint32_t key = i < count ? numbering_key(leg, numbering, choice, i % topk) : NO_KEY;
        uint32_t number = crew_number(counters, key);
        if (key != NO_KEY)
            *(numbering == NUMBER_ENTRIES     ? &choice->entry
              : numbering == NUMBER_ROWS_BACK ? &choice->back
                                              : &choice->position) = number;
    }
}

PORTABLE void write_header(const struct leg *leg, struct origin origin, uint32_t rank,
                           const uint32_t *totals)
{
    const struct router_layout *layout = leg->layout;
    const struct contact *contact = contact_of(leg, rank);
    char *packet = packet_for(leg, origin, rank);
    bool to_relay = layout->relays && !is_near(leg, rank);
    FOR_CREW_MEMBERS (i, to_relay ? layout->experts : layout->local_experts)
        packet_totals(packet)[i] = totals[to_relay ? i : rank * layout->local_experts + i];
    if (crew_member() != 0)
        return;

    struct packet_header header = {
        leg->cargo, leg->slate->entries[rank], 0, leg->slate->rows_back[rank], {0, 0}};
    for (uint32_t earlier = 0; earlier < rank; earlier++)
        header.first_back += leg->slate->rows_back[earlier];
    origin.firsts[rank] = header.first_back;
    *packet_header(packet) = header;
    if (!is_near(leg, rank))
        order_put(leg, TRIP_OUT, rank, area_offset(leg, layout->packets_out, contact->box),
                  area_offset(leg, layout->packets_in, contact->far_box),
                  entry_offset(leg, header.entries));
}

PORTABLE void write_entries(const struct leg *leg, struct origin origin, const char *rows,
                            uint32_t row_pitch)
{
    uint32_t topk = leg->layout->topk;
    uint32_t label_bytes =
        round_up(label_scales_offset(topk) + leg->cargo.scale_bytes, VECTOR_BYTES);
    FOR_CREWS (i, origin.tokens * topk) {
        /* Early choices lead more often. Turning them keeps those from always going to one crew. */
        uint32_t token = i / topk, k = (i + token) % topk;
        char *label = origin_label(leg, origin, token);
        const struct choice_of_expert *choice = label_choices(label) + k;
        if (choice->expert == NO_EXPERT || choice->leader != k)
            continue;
        char *entry =
            packet_for(leg, origin, next_rank(leg, choice)) + entry_offset(leg, choice->entry);
        crew_copy(entry, label, label_bytes);
        crew_copy(entry_row(leg, entry), rows + (size_t)token * row_pitch, leg->cargo.row_bytes);
    }
}

/* The release pairs with each receiver's acquire of its signal. */
PORTABLE void signal_packets(const struct leg *leg, struct origin origin)
{
    if (team_crew() != 0)
        return;
    member_release();
    FOR_CREW_MEMBERS (place, leg->routing->domain.layout.ranks)
        member_post(peer_area(leg, place, leg->layout->signals_out, origin.source), leg->batch);
}

/* The labels must have their experts and twins. `totals` counts the source's whole batch. */
PORTABLE bool deal_out(struct leg *leg, struct origin origin, const uint32_t *totals,
                       const char *rows, uint32_t row_pitch)
{
    bool own = origin.source == leg->routing->rank;
    find_leaders(leg, origin);
    if (!team_sync(&leg->team))
        return false;
    FOR_CREWS (numbering, own ? NUMBERINGS : NUMBER_POSITIONS)
        number_choices(leg, origin, (enum numbering)numbering);
    team_sync(&leg->team);
    FOR_CREWS (rank, leg->layout->ranks)
        if (trades_with(leg, origin, rank))
            write_header(leg, origin, rank, totals);
    write_entries(leg, origin, rows, row_pitch);
    team_sync(&leg->team);
    signal_packets(leg, origin);
    if (own)
        post_orders(leg, TRIP_OUT);
    return true;
}

#endif
