#include "transports/network/adapters.h"

#include "src/base/clock.h"
#include "src/base/identifiers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Asking a NIC, and all the more listing them, holds up the thread. So answers last a while. */
enum { FAILURE_LASTS_MS = 100, LIST_LASTS_MS = 5000 };

static bool add(struct adapters *adapters, const struct nic *nic)
{
    struct adapter *all = reallocarray(adapters->all, adapters->count + 1, sizeof *all);
    if (!all)
        return false;
    struct adapter *adapter = &all[adapters->count++];
    *adapter = (struct adapter){.nic = *nic};
    snprintf(adapter->name, sizeof adapter->name, "%s:%u", nic->name, nic->port);
    adapters->all = all;
    return true;
}

static uint64_t mark_of(const struct nic *nic)
{
    return digest_of(nic->name, strlen(nic->name)) + nic->port;
}

uint64_t adapters_mark(const struct adapters *adapters, uint32_t place)
{
    return mark_of(&adapters->all[place].nic);
}

static uint32_t place_of(const struct adapters *adapters, uint64_t mark)
{
    uint32_t place = 0;
    while (place < adapters->count && adapters_mark(adapters, place) != mark)
        place++;
    return place;
}

/* Those that follow the home by name come first, so that failures do not all burden one NIC. */
static void list_others(struct adapters *adapters)
{
    const struct transport *transport = adapters->transport;
    if (!transport->link_cut || transport->link_backlog ||
        now_ms() < adapters->listed_ms + LIST_LASTS_MS)
        return;
    adapters->listed_ms = now_ms();
    struct nic nics[MAX_NICS];
    uint32_t count, first = 0;
    if (transport->list(nics, &count) != STATUS_OK)
        return;
    while (first < count && strverscmp(nics[first].name, adapters->all[HOME].nic.name) < 0)
        first++;
    for (uint32_t i = 0; i < count; i++) {
        const struct nic *nic = &nics[(first + i) % count];
        if (place_of(adapters, mark_of(nic)) == adapters->count)
            add(adapters, nic);
    }
}

uint32_t adapters_find(struct adapters *adapters, uint64_t mark)
{
    if (place_of(adapters, mark) == adapters->count)
        list_others(adapters);
    return place_of(adapters, mark) % adapters->count;
}

static enum status open_endpoint(const struct adapters *adapters, struct adapter *adapter)
{
    if (adapter->endpoint && adapter->endpoint->spent && adapter->links == 0) {
        adapters->transport->close(adapter->endpoint);
        adapter->endpoint = NULL;
    }
    if (adapter->endpoint)
        return STATUS_OK;
    return adapters->transport->open(&adapter->nic, &adapters->region, &adapters->events,
                                     &adapter->endpoint);
}

enum status adapters_open(struct adapters *adapters, const struct nic *home)
{
    adapters->listed_ms = INT64_MIN;
    return add(adapters, home) ? open_endpoint(adapters, &adapters->all[HOME])
                               : fail_out_of_memory();
}

void adapters_close(struct adapters *adapters)
{
    for (uint32_t place = 0; place < adapters->count; place++)
        if (adapters->all[place].endpoint)
            adapters->transport->close(adapters->all[place].endpoint);
    free(adapters->all);
}

static enum status open_link(const struct adapters *adapters, struct endpoint *endpoint,
                             uint32_t peer, struct mooring *mooring)
{
    TRY(circuit_open(adapters->hub, &mooring->circuit));
    enum status status =
        adapters->transport->link_open(endpoint, peer, &mooring->link, &mooring->card);
    if (status != STATUS_OK)
        circuit_close(mooring->circuit);
    return status;
}

static bool try_link(struct adapters *adapters, uint32_t place, uint32_t peer,
                     struct mooring *mooring)
{
    struct adapter *adapter = &adapters->all[place];
    if (adapter->failure.status != STATUS_OK && now_ms() < adapter->failed_ms + FAILURE_LASTS_MS)
        return false;
    enum status status = open_endpoint(adapters, adapter);
    if (status == STATUS_OK)
        status = open_link(adapters, adapter->endpoint, peer, mooring);
    adapter->failure.status = STATUS_OK;
    failure_keep_first(&adapter->failure, status);
    if (status != STATUS_OK) {
        adapter->failed_ms = now_ms();
        return false;
    }
    adapter->links++;
    mooring->place = place;
    return true;
}

enum status adapters_link(struct adapters *adapters, uint32_t first, uint32_t peer,
                          struct mooring *mooring)
{
    if (first == HOME && try_link(adapters, HOME, peer, mooring))
        return STATUS_OK;
    list_others(adapters);
    for (uint32_t i = 0; i < adapters->count; i++)
        if (try_link(adapters, (first % adapters->count + i) % adapters->count, peer, mooring))
            return STATUS_OK;
    return failure_restore(&adapters->all[HOME].failure);
}

void adapters_unlink(struct adapters *adapters, struct mooring *mooring)
{
    if (!mooring->link)
        return;
    adapters->transport->link_close(mooring->link);
    circuit_close(mooring->circuit);
    adapters->all[mooring->place].links--;
    mooring->link = NULL;
}

bool adapters_home_works(struct adapters *adapters)
{
    struct mooring trial = {0};
    bool works = try_link(adapters, HOME, 0, &trial);
    adapters_unlink(adapters, &trial);
    return works;
}

/* An event may put, and so add adapters or close an endpoint, though none that has links. */
bool adapters_progress(struct adapters *adapters)
{
    bool moved = false;
    for (uint32_t place = 0; place < adapters->count; place++)
        if (adapters->all[place].endpoint)
            moved |= adapters->transport->progress(adapters->all[place].endpoint);
    return moved;
}
