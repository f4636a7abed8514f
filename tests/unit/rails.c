/* Every rail schedule, followed on paper: no kernel, no network and no data. A value is a hash of
 * the terms in it. Sends wait for their receivers' asks, as they do when no cells are free. */
#include "algorithms/rails.h"
#include "algorithms/routes.h"
#include "tests/support/reference.h"

#include <criterion/criterion.h>

struct value {
    uint64_t terms; /* their sum */
    uint64_t order; /* in which they were combined */
    uint32_t completions;
};

struct ticket {
    uint32_t peer;
    bool matched, ready;
    struct ticket *receive; /* of a send */
    struct value value;
};

struct queue {
    struct ticket tickets[PORT_DEPTH];
    uint64_t asked, done;
};

struct party {
    struct queue receives, sends;
    uint64_t asked, done; /* steps */
    struct value kept;
    uint64_t given; /* the sum of the names of all results */
    bool woken;
};

struct paper {
    struct rail_route route;
    uint32_t place, lanes;
    uint64_t items; /* of this lane */
    struct party *parties;
    uint32_t *woken, woken_count;
    uint64_t *orders; /* by item and piece */
    const char *fault;
};

static uint64_t item_of(const struct paper *paper, uint64_t nth)
{
    return nth * paper->lanes + paper->place;
}

static struct rail_step step_of(const struct paper *paper, uint32_t domain, uint64_t number,
                                uint64_t *item)
{
    struct turn turn = rail_turn(&paper->route, paper->place, paper->items, number);
    *item = item_of(paper, turn.nth);
    return rail_step_of(&paper->route, domain, *item % paper->route.items, turn);
}

/* Of what a domain has for a piece of a chunk, or what it should get. */
static uint64_t name_of(uint64_t chunk, uint32_t piece)
{
    return scramble(chunk << 20 | piece) | 1;
}

static uint64_t term_of(uint32_t domain, uint64_t chunk, uint32_t piece)
{
    return (uint64_t)(domain + 1) * (domain + 1) * name_of(chunk, piece);
}

static uint64_t expected_terms(const struct rail_route *route, uint32_t domain, uint64_t chunk,
                               uint32_t piece)
{
    uint64_t m = route->domains;
    if (route->collective <= COLLECTIVE_REDUCE)
        return m * (m + 1) * (2 * m + 1) / 6 * name_of(chunk, piece);
    if (is_packed(route->collective))
        return term_of(piece, chunk, domain);
    return term_of(route->collective == COLLECTIVE_ALLGATHER ? piece : route->root_domain, chunk,
                   piece);
}

static void wake(struct paper *paper, uint32_t domain)
{
    if (!paper->parties[domain].woken)
        paper->woken[paper->woken_count++] = domain;
    paper->parties[domain].woken = true;
}

static struct ticket *ticket_at(struct queue *queue, uint64_t number)
{
    return &queue->tickets[number % PORT_DEPTH];
}

static struct ticket *oldest_unmatched(struct queue *queue, uint32_t peer)
{
    for (uint64_t number = queue->done; number < queue->asked; number++)
        if (ticket_at(queue, number)->peer == peer && !ticket_at(queue, number)->matched)
            return ticket_at(queue, number);
    return NULL;
}

static void match(struct paper *paper, uint32_t sender, uint32_t receiver)
{
    struct ticket *send = oldest_unmatched(&paper->parties[sender].sends, receiver);
    struct ticket *receive = oldest_unmatched(&paper->parties[receiver].receives, sender);
    if (!send || !receive)
        return;
    send->matched = receive->matched = send->ready = true;
    send->receive = receive;
    wake(paper, sender);
}

static void ask(struct paper *paper, uint32_t domain, struct fan fan, bool sends)
{
    struct queue *queue = sends ? &paper->parties[domain].sends : &paper->parties[domain].receives;
    for (uint32_t i = 0; i < fan.count; i++) {
        uint32_t peer = fan_domain(&paper->route, fan, i);
        if (peer == domain || peer >= paper->route.domains || fan.count > MAX_FAN) {
            paper->fault = "an impossible peer";
            return;
        }
        *ticket_at(queue, queue->asked++) = (struct ticket){.peer = peer};
        match(paper, sends ? domain : peer, sends ? peer : domain);
    }
}

static void ask_ahead(struct paper *paper, uint32_t domain)
{
    struct party *party = &paper->parties[domain];
    for (; party->asked < smaller(paper->items * paper->route.steps, party->done + RAIL_LOOKAHEAD);
         party->asked++) {
        uint64_t item;
        struct rail_step step = step_of(paper, domain, party->asked, &item);
        if (party->receives.asked + step.from.count > party->receives.done + PORT_DEPTH ||
            party->sends.asked + step.to.count > party->sends.done + PORT_DEPTH)
            return;
        ask(paper, domain, step.from, false);
        ask(paper, domain, step.to, true);
    }
}

static bool are_ready(struct queue *queue, uint32_t count)
{
    for (uint64_t number = queue->done; number < queue->done + count; number++)
        if (!ticket_at(queue, number)->ready)
            return false;
    return true;
}

static void combine(struct value *value, struct value term)
{
    value->terms += term.terms;
    value->order = value->order ? scramble(value->order) + term.order : term.order;
    value->completions += term.completions;
}

static struct value value_of(struct party *party, const struct rail_step *step, uint64_t term)
{
    struct value value = {.completions = step->completes};
    for (uint32_t i = 0; i <= step->from.count; i++) {
        if (i == step->from.own)
            combine(&value, party->kept);
        if (i < step->from.count)
            combine(&value, ticket_at(&party->receives, party->receives.done++)->value);
    }
    if (step->takes)
        combine(&value, (struct value){term, .order = term});
    return value;
}

static void give(struct paper *paper, uint32_t domain, uint64_t chunk, uint32_t piece,
                 struct value value)
{
    const struct rail_route *route = &paper->route;
    paper->parties[domain].given += name_of(chunk, piece);
    if (value.terms != expected_terms(route, domain, chunk, piece))
        paper->fault = "a wrong result";
    if (route->collective <= COLLECTIVE_REDUCE && value.completions != 1)
        paper->fault = "a sum that was not completed once";
    if (route->collective != COLLECTIVE_ALLREDUCE)
        return;
    uint64_t *order = &paper->orders[chunk / paper->lanes * route->domains + piece];
    if (*order && *order != value.order)
        paper->fault = "domains that combined in different orders";
    *order = value.order;
}

static bool take_step(struct paper *paper, uint32_t domain)
{
    struct party *party = &paper->parties[domain];
    ask_ahead(paper, domain);
    if (party->done == party->asked)
        return false;
    uint64_t item;
    struct rail_step step = step_of(paper, domain, party->done, &item);
    if (!are_ready(&party->receives, step.from.count) || !are_ready(&party->sends, step.to.count))
        return false;

    uint64_t chunk = item / paper->route.items;
    struct value value = value_of(party, &step, term_of(domain, chunk, step.piece));
    for (uint32_t i = 0; i < step.to.count; i++) {
        struct ticket *send = ticket_at(&party->sends, party->sends.done++);
        send->receive->value = value;
        send->receive->ready = true;
        wake(paper, send->peer);
    }
    if (step.to.own != NOT_AMONG)
        party->kept = value;
    if (step.gives)
        give(paper, domain, chunk, step.piece, value);
    party->done++;
    return true;
}

/* The names of all that a domain should have got from whole chunks. */
static uint64_t expected_given(const struct rail_route *route, uint32_t domain, uint64_t chunk)
{
    enum collective collective = route->collective;
    bool to_root = collective == COLLECTIVE_REDUCE || collective == COLLECTIVE_GATHER;
    if (to_root && domain != route->root_domain)
        return 0;
    if (collective == COLLECTIVE_REDUCESCATTER || collective == COLLECTIVE_SCATTER)
        return name_of(chunk, domain);
    bool whole = is_sliced(collective) &&
                 !(collective == COLLECTIVE_ALLREDUCE && route->schedule == RAIL_RING);
    uint64_t sum = 0;
    for (uint32_t piece = 0; piece < (whole ? 1 : route->domains); piece++)
        sum += name_of(chunk, piece);
    return sum;
}

static void follow_lane(struct paper *paper)
{
    uint32_t domains = paper->route.domains;
    paper->orders = calloc(paper->items / paper->route.items * domains + 1, sizeof(uint64_t));
    for (uint32_t domain = 0; domain < domains; domain++) {
        paper->parties[domain] = (struct party){.given = paper->parties[domain].given};
        wake(paper, domain);
    }
    while (paper->woken_count > 0 && !paper->fault) {
        uint32_t domain = paper->woken[--paper->woken_count];
        paper->parties[domain].woken = false;
        while (!paper->fault && take_step(paper, domain))
            continue;
    }
    for (uint32_t domain = 0; domain < domains && !paper->fault; domain++)
        if (paper->parties[domain].done < paper->items * paper->route.steps)
            paper->fault = "a deadlock";
    free(paper->orders);
}

/* Gives what went wrong, or NULL. */
static const char *follow(struct rail_route route, uint64_t chunks, uint32_t lanes)
{
    struct paper paper = {route, .lanes = smaller(lanes, chunks * route.items),
                          .parties = calloc(route.domains, sizeof(struct party)),
                          .woken = calloc(route.domains, sizeof(uint32_t))};
    for (; paper.place < paper.lanes && !paper.fault; paper.place++) {
        paper.items = divide_up(chunks * route.items - paper.place, paper.lanes);
        follow_lane(&paper);
    }
    for (uint32_t domain = 0; domain < route.domains && !paper.fault; domain++) {
        for (uint64_t chunk = 0; chunk < chunks; chunk++)
            paper.parties[domain].given -= expected_given(&route, domain, chunk);
        if (paper.parties[domain].given != 0)
            paper.fault = "a result that is missing or given twice";
    }
    free(paper.parties);
    free(paper.woken);
    return paper.fault;
}

static void check_all(uint32_t domains, uint32_t root, uint64_t windows, uint32_t lanes)
{
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        for (enum rail_schedule schedule = 0; schedule < RAIL_COUNT; schedule++) {
            if (!(schedules_of(collective) >> schedule & 1))
                continue;
            struct rail_route route = route_make(collective, schedule, domains, root);
            /* Where that is cheap, the last window is not full. */
            uint64_t items = windows * RAIL_WINDOW * lanes + (windows > 1) * (domains + root) % 4;
            const char *fault = follow(route, divide_up(items, route.items), lanes);
            if (fault)
                cr_assert_fail("%s of collective %d on %u domains with root %u has %s",
                               schedule_name(schedule), collective, domains, root, fault);
        }
    }
}

Test(rails, every_root_and_lane_count_of_a_few_domains)
{
    for (uint32_t domains = 2; domains <= 20; domains++)
        for (uint32_t root = 0; root < domains; root++)
            for (uint32_t lanes = 1; lanes <= 3; lanes++)
                check_all(domains, root, 3, lanes);
}

Test(rails, every_size_up_to_130)
{
    for (uint32_t domains = 21; domains <= 130; domains++)
        check_all(domains, scramble(domains) % domains, 2, 1);
}

Test(rails, large_sizes)
{
    check_all(512, 511, 1, 1);
    check_all(1000, 333, 1, 1);
    check_all(2048, 0, 1, 1);
}

Test(rails, a_faulty_schedule_is_found_out)
{
    struct rail_route ring = route_make(COLLECTIVE_ALLREDUCE, RAIL_RING, 5, 0);
    struct rail_route butterfly = route_make(COLLECTIVE_ALLREDUCE, RAIL_BUTTERFLY, 9, 0);
    ring.window = PORT_DEPTH + 1;
    cr_assert_str_eq(follow(ring, 20, 1), "a deadlock");
    ring.window = 1;
    ring.steps--;
    cr_assert_str_eq(follow(ring, 2, 1), "a result that is missing or given twice");
    butterfly.window = 2;
    cr_assert_str_eq(follow(butterfly, 2, 1), "a wrong result");
}
