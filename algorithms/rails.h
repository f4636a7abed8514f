/* Rail schedules: what a domain does, step by step, in a collective between domains. Every rail
 * follows its domain's schedule, each on its own share of the data.
 *
 * A step makes one value, of one piece of the data. It combines what the domain's own ranks give,
 * if it takes, with what comes from some domains. It sends that to some domains, and if it gives,
 * to the outputs of its own ranks. An item is one run through the steps, and needs no other item.
 *
 * A send waits until its receiver has asked for it, and asks run only so far ahead. Under that rule
 * tests/unit/rails.c finds each schedule right and free of deadlock. */
#ifndef TUTTI_ALGORITHMS_RAILS_H
#define TUTTI_ALGORITHMS_RAILS_H

#include "algorithms/work.h"

enum {
    BUTTERFLY_RADIX = 4,
    MAX_FAN = BUTTERFLY_RADIX - 1,
    RAIL_WINDOW = 4,     /* items that take turns, so that a lane has several messages under way */
    RAIL_LOOKAHEAD = 16, /* steps for which a lane may ask before it takes them */
};

#define NOT_AMONG UINT32_MAX

/* Evenly spaced domains. Where this domain has a place among them, the value that it would send to
 * itself is kept from one step to the next. */
struct fan {
    uint32_t count; /* of the others */
    uint32_t first, stride;
    uint32_t own;
};

struct rail_step {
    uint32_t piece;
    struct fan from, to;
    bool takes, gives;
    bool completes; /* a reduction has its last terms */
};

PORTABLE uint32_t wrapped(const struct rail_route *route, uint32_t domain)
{
    return domain < route->domains ? domain : domain - route->domains;
}

PORTABLE uint32_t fan_domain(const struct rail_route *route, struct fan fan, uint32_t index)
{
    return wrapped(route, fan.first + (index + (index >= fan.own)) * fan.stride);
}

PORTABLE struct fan fan_from(uint32_t first, uint32_t count)
{
    struct fan fan = {count, first, 1, NOT_AMONG};
    return fan;
}

PORTABLE struct rail_step idle_step(uint32_t piece)
{
    struct rail_step step = {piece, fan_from(0, 0), fan_from(0, 0), false, false, false};
    return step;
}

/* ---- Direct: item i pairs the domains whose numbers add up to i. Each sends, then receives. ----
 */

PORTABLE struct rail_step direct_step(const struct rail_route *route, uint32_t domain,
                                      uint32_t item, uint32_t index)
{
    uint32_t partner = wrapped(route, item + route->domains - domain);
    uint32_t source = index == 0 ? domain : partner, target = index == 0 ? partner : domain;
    enum collective collective = route->collective;
    struct rail_step step = idle_step(collective == COLLECTIVE_ALLGATHER ? source
                                      : collective == COLLECTIVE_SCATTER ? target
                                                                         : partner);
    if ((collective == COLLECTIVE_SCATTER && source != route->root_domain) ||
        (collective == COLLECTIVE_GATHER && target != route->root_domain) ||
        (partner == domain && index > 0))
        return step;
    step.takes = index == 0;
    step.gives = target == domain;
    step.from = fan_from(partner, source != domain);
    step.to = fan_from(partner, target != domain);
    return step;
}

/* ---- Butterfly: groups of up to four exchange all that they have, level by level. The domains
 * past a power of two hand their data in first, and get the result last. ---- */

PORTABLE struct fan butterfly_group(const struct rail_route *route, uint32_t domain, uint32_t level)
{
    uint32_t stride = 1U << 2 * level;
    uint32_t size = smaller(BUTTERFLY_RADIX, route->core >> 2 * level);
    uint32_t own = (domain >> 2 * level) % BUTTERFLY_RADIX;
    struct fan fan = {size - 1, domain - own * stride, stride, own};
    return fan;
}

PORTABLE struct rail_step butterfly_step(const struct rail_route *route, uint32_t domain,
                                         uint32_t index)
{
    struct rail_step step = idle_step(0);
    step.takes = index == 0;
    step.gives = index == route->steps - 1;
    if (domain >= route->core) {
        step.from = fan_from(domain - route->core, step.gives);
        step.to = fan_from(domain - route->core, step.takes);
        return step;
    }
    struct fan extra = fan_from(domain + route->core, domain + route->core < route->domains);
    step.from = step.takes ? extra : butterfly_group(route, domain, index - 1);
    step.to = step.gives ? extra : butterfly_group(route, domain, index);
    step.completes = step.gives;
    return step;
}

/* ---- Trees, numbered from the root like a heap. One of arity 1 is a chain. ---- */

struct family {
    struct fan parent, children;
};

PORTABLE struct family family_of(const struct rail_route *route, uint32_t domain, uint32_t root,
                                 uint32_t arity)
{
    uint32_t place = wrapped(route, domain + route->domains - root), child = arity * place + 1;
    uint32_t children = child < route->domains ? smaller(arity, route->domains - child) : 0;
    struct family family = {fan_from(wrapped(route, root + (place - 1) / arity), place > 0),
                            fan_from(wrapped(route, root + child), children)};
    return family;
}

PORTABLE struct rail_step step_up(struct family family, uint32_t piece)
{
    bool at_root = family.parent.count == 0;
    struct rail_step step = {piece, family.children, family.parent, true, at_root, at_root};
    return step;
}

PORTABLE struct rail_step step_down(struct family family)
{
    struct rail_step step = {0,    family.parent, family.children, family.parent.count == 0,
                             true, false};
    return step;
}

/* The two trees have different inner domains, so taking them in turn evens the load. */
PORTABLE struct rail_step tree_allreduce_step(const struct rail_route *route, uint32_t domain,
                                              bool second_tree, uint32_t index)
{
    struct family family = family_of(route, domain, second_tree ? (route->domains + 1) / 2 : 0, 2);
    if (family.parent.count > 0)
        return index == 0 ? step_up(family, 0) : step_down(family);
    struct rail_step step = step_up(family, 0);
    step.to = family.children;
    return index == 0 ? step : idle_step(0);
}

/* ---- Ring: a piece gathers its terms on the way to its own domain, and spreads from there ---- */

PORTABLE struct rail_step ring_step(const struct rail_route *route, uint32_t domain, uint32_t index)
{
    uint32_t domains = route->domains;
    uint32_t home = route->collective == COLLECTIVE_ALLGATHER ? 0 : domains - 1;
    uint32_t ahead = index <= home ? home - index : domains + home - index;
    struct rail_step step = {wrapped(route, domain + ahead),
                             fan_from(wrapped(route, domain + domains - 1), index > 0),
                             fan_from(wrapped(route, domain + 1), index + 1 < route->steps),
                             index <= home,
                             index >= home,
                             index == home};
    return step;
}

/* ---- Ordered: terms join from the first domain to the last, which hands the result out ---- */

PORTABLE struct rail_step ordered_step(const struct rail_route *route, uint32_t domain,
                                       uint32_t item, uint32_t index)
{
    uint32_t last = route->domains - 1;
    uint32_t owner = route->collective == COLLECTIVE_REDUCE ? route->root_domain : item;
    bool for_all = route->collective == COLLECTIVE_ALLREDUCE;
    struct family family = family_of(route, domain, last, 2);
    struct fan result_to = for_all ? family.children : fan_from(owner, domain != owner);

    struct rail_step step = idle_step(item);
    step.takes = index == 0;
    step.completes = step.takes && domain == last;
    step.gives = (for_all || domain == owner) && step.takes == (domain == last);
    if (step.takes) {
        step.from = fan_from(domain - 1, domain > 0);
        step.to = domain < last ? fan_from(domain + 1, 1) : result_to;
    } else if (step.gives) {
        step.from = for_all ? family.parent : fan_from(last, 1);
        step.to = result_to;
    }
    return step;
}

/* ---- A lane's way through its items ---- */

struct turn {
    uint64_t nth; /* of the lane's items */
    uint32_t index;
    bool second_tree;
};

/* A window of items takes each step in turn, before the next window begins. */
PORTABLE struct turn rail_turn(const struct rail_route *route, uint32_t place, uint64_t lane_items,
                               uint64_t number)
{
    uint32_t window_steps = route->window * route->steps, within = number % window_steps;
    uint64_t windows = number / window_steps, first = windows * route->window;
    uint32_t width = smaller(route->window, lane_items - first);
    struct turn turn = {first + within % width, within / width, (windows + place) % 2 == 1};
    return turn;
}

/* `item` counts within a chunk. */
PORTABLE struct rail_step rail_step_of(const struct rail_route *route, uint32_t domain,
                                       uint32_t item, struct turn turn)
{
    enum collective collective = route->collective;
    uint32_t arity = route->schedule == RAIL_TREE ? 2 : 1;
    if (route->schedule == RAIL_DIRECT)
        return direct_step(route, domain, item, turn.index);
    if (route->schedule == RAIL_BUTTERFLY)
        return butterfly_step(route, domain, turn.index);
    if (route->schedule == RAIL_ORDERED)
        return ordered_step(route, domain, item, turn.index);
    if (collective == COLLECTIVE_BROADCAST)
        return step_down(family_of(route, domain, route->root_domain, arity));
    if (collective == COLLECTIVE_REDUCE)
        return step_up(family_of(route, domain, route->root_domain, arity), 0);
    if (route->schedule == RAIL_RING)
        return ring_step(route, domain, turn.index);
    if (collective == COLLECTIVE_REDUCESCATTER)
        return step_up(family_of(route, domain, item, arity), item);
    return tree_allreduce_step(route, domain, turn.second_tree, turn.index);
}

#endif
