#include "src/topo/rails.h"

#include "src/base/settings.h"
#include "src/topo/machine.h"

#include <stdlib.h>

/* The NICs that are worth using, as places in the caller's list. */
struct shortlist {
    uint32_t count;
    uint32_t places[MAX_NICS];
};

struct gpu {
    struct route routes[MAX_NICS];
    uint32_t reach; /* the best of any route */
    struct nic_choice choice;
};

/* The whole machine's mapping. In it, NICs are numbered as in the shortlist. */
struct mapping {
    uint32_t gpu_count, nic_count;
    struct gpu gpus[MAX_MACHINE_GPUS];
    pci_address nics[MAX_NICS];
    uint32_t users[MAX_NICS];
};

/* A collective runs at the pace of its slowest NIC, so find the pace at which most is carried. That
 * drops a slow management NIC, but not eight good ones for one faster storage NIC. */
static uint64_t best_pace(const struct nic *nics, uint32_t count)
{
    uint64_t best = 0, most = 0;
    for (uint32_t place = 0; place < count; place++) {
        uint64_t pace = nic_megabits(&nics[place]), carried = 0;
        for (uint32_t other = 0; other < count; other++)
            carried += nic_megabits(&nics[other]) >= pace ? pace : 0;
        if (carried > most || (carried == most && pace > best)) {
            most = carried;
            best = pace;
        }
    }
    return best;
}

static enum status shortlist(const struct nic *nics, uint32_t count, struct shortlist *list)
{
    uint64_t pace = best_pace(nics, count);
    list->count = 0;
    for (uint32_t place = 0; place < count && list->count < MAX_NICS; place++)
        if (nic_megabits(&nics[place]) >= pace)
            list->places[list->count++] = place;
    return list->count ? STATUS_OK : fail(STATUS_INTERNAL, "There is no NIC to choose.");
}

/* Balance may lengthen a route, but never take it through a processor, or through one more. */
static uint32_t reach_of(struct route route)
{
    return route.distance == DISTANCE_PIX ? DISTANCE_PXB : route.distance;
}

/* After its first, a GPU takes only NICs that are idle and just as near. */
static bool may_take(const struct mapping *mapping, const struct gpu *gpu, uint32_t nic)
{
    struct route route = gpu->routes[nic];
    if (gpu->choice.count == 0)
        return reach_of(route) == gpu->reach;
    struct route first = gpu->routes[gpu->choice.nics[0]];
    return gpu->choice.count < MAX_STRIPES && mapping->users[nic] == 0 &&
           route.distance == first.distance && route.length == first.length;
}

/* The ports of a card share its PCI link. */
static uint32_t rivals_on_card(const struct mapping *mapping, const struct gpu *gpu, uint32_t nic)
{
    uint32_t rivals = 0;
    for (uint32_t other = 0; other < mapping->nic_count; other++)
        if (pci_same_card(mapping->nics[nic], mapping->nics[other]))
            rivals += mapping->users[other];
    for (uint32_t stripe = 0; stripe < gpu->choice.count; stripe++)
        rivals -= pci_same_card(mapping->nics[nic], mapping->nics[gpu->choice.nics[stripe]]);
    return rivals;
}

/* What speaks against giving a NIC to a GPU, the weightiest first. */
enum { OBJECTIONS = 5 };
struct offer {
    struct gpu *gpu;
    uint32_t nic;
    uint32_t objections[OBJECTIONS];
};

static struct offer offer_of(const struct mapping *mapping, struct gpu *gpu, uint32_t nic)
{
    return (struct offer){gpu,
                          nic,
                          {gpu->choice.count, gpu->reach, mapping->users[nic],
                           gpu->routes[nic].length, rivals_on_card(mapping, gpu, nic)}};
}

static bool is_better(const struct offer *offer, const struct offer *other)
{
    for (int i = 0; i < OBJECTIONS; i++)
        if (offer->objections[i] != other->objections[i])
            return offer->objections[i] < other->objections[i];
    return false;
}

/* Ties go to the first GPU and the first NIC, which lines up the rails of identical machines. */
static bool hand_out_one(struct mapping *mapping)
{
    struct offer best = {0};
    for (struct gpu *gpu = mapping->gpus; gpu < mapping->gpus + mapping->gpu_count; gpu++) {
        for (uint32_t nic = 0; nic < mapping->nic_count; nic++) {
            if (!may_take(mapping, gpu, nic))
                continue;
            struct offer offer = offer_of(mapping, gpu, nic);
            if (!best.gpu || is_better(&offer, &best))
                best = offer;
        }
    }
    if (!best.gpu)
        return false;
    best.gpu->choice.nics[best.gpu->choice.count++] = best.nic;
    best.gpu->choice.distance = best.gpu->routes[best.nic].distance;
    mapping->users[best.nic]++;
    return true;
}

static void add_gpu(struct mapping *mapping, const struct machine *machine, pci_address address)
{
    struct gpu *gpu = &mapping->gpus[mapping->gpu_count++];
    gpu->reach = DISTANCE_SYS;
    for (uint32_t nic = 0; nic < mapping->nic_count; nic++) {
        gpu->routes[nic] = machine_route(machine, address, mapping->nics[nic]);
        if (reach_of(gpu->routes[nic]) < gpu->reach)
            gpu->reach = reach_of(gpu->routes[nic]);
    }
}

/* For a GPU that nothing lists. Multiples of the golden ratio scatter evenly spaced addresses. */
static struct nic_choice scatter(pci_address address, uint32_t nic_count)
{
    uint32_t sum = (address >> 24) + (uint8_t)(address >> 16) + (uint8_t)(address >> 8);
    uint32_t fraction = sum * 0x9e3779b9U;
    return (struct nic_choice){1, {(uint64_t)fraction * nic_count >> 32}, DISTANCE_SYS};
}

static struct nic_choice choose(struct mapping *mapping, const struct machine *machine,
                                pci_address own)
{
    pci_address gpus[MAX_MACHINE_GPUS];
    uint32_t count = machine_gpus(machine, gpus);
    for (uint32_t i = 0; i < count; i++)
        add_gpu(mapping, machine, gpus[i]);
    while (hand_out_one(mapping))
        continue;
    for (uint32_t i = 0; i < count; i++)
        if (gpus[i] == own)
            return mapping->gpus[i].choice;
    return scatter(own, mapping->nic_count);
}

static enum status choose_in(const struct machine *machine, pci_address gpu, const struct nic *nics,
                             const struct shortlist *list, struct nic_choice *choice)
{
    struct mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping)
        return fail_out_of_memory();
    mapping->nic_count = list->count;
    for (uint32_t nic = 0; nic < list->count; nic++)
        mapping->nics[nic] = pci_parse(nics[list->places[nic]].bus_id);
    *choice = choose(mapping, machine, gpu);
    for (uint32_t stripe = 0; stripe < choice->count; stripe++)
        choice->nics[stripe] = list->places[choice->nics[stripe]];
    free(mapping);
    return STATUS_OK;
}

enum status rails_for_gpu(const char *bus_id, const struct nic *nics, uint32_t count,
                          struct nic_choice *choice)
{
    pci_address gpu = pci_parse(bus_id);
    if (gpu == NO_PCI_ADDRESS)
        return fail(STATUS_INTERNAL, "A GPU has the malformed bus id \"%.40s\".", bus_id);
    struct shortlist list;
    struct machine machine;
    TRY(shortlist(nics, count, &list));
    TRY(machine_open(&machine));
    enum status status = choose_in(&machine, gpu, nics, &list, choice);
    machine_close(&machine);
    return status;
}

enum status rails_for_host(uint32_t index, const struct nic *nics, uint32_t count,
                           struct nic_choice *choice)
{
    struct shortlist list;
    TRY(shortlist(nics, count, &list));
    *choice = (struct nic_choice){1, {list.places[index % list.count]}, DISTANCE_SYS};
    return STATUS_OK;
}
