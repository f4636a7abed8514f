#include "src/bootstrap/courier.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { PROBE = 0 }; /* the label of no pass */
enum { LANDING_MS = 30 * 1000 };

/* After this, a socket that refuses a parcel belongs to a rank that has failed. */
static enum status check_one_machine(struct courier *courier)
{
    struct bootstrap *bootstrap = courier->bootstrap;
    uint32_t next = (bootstrap->rank + 1) % bootstrap->ranks;
    struct parcel probe = {PROBE, -1};
    bool sent = parcel_send(courier->socket, courier->names[next], bootstrap->token, probe);
    int errors[MAX_DOMAIN_RANKS];
    TRY(bootstrap_allgather(bootstrap, &(int){sent ? 0 : errno}, errors, sizeof *errors));
    for (uint32_t rank = 0; rank < bootstrap->ranks; rank++) {
        errno = errors[rank];
        if (errno && errno != ECONNREFUSED)
            return fail(STATUS_SYSTEM, "Rank %u cannot send through a local socket: %m. %s",
                        bootstrap_rank_name(bootstrap, rank), errno_remedy());
        if (errno)
            return fail(STATUS_USAGE,
                        "Rank %u is not on the same machine as rank %u, or not in its network "
                        "namespace (%m).",
                        bootstrap_rank_name(bootstrap, (rank + 1) % bootstrap->ranks),
                        bootstrap_rank_name(bootstrap, rank));
    }
    return STATUS_OK;
}

enum status courier_open(struct bootstrap *bootstrap, struct courier *courier)
{
    if (bootstrap->ranks > MAX_DOMAIN_RANKS)
        return fail(STATUS_USAGE, "%u ranks cannot share memory. The limit is %d.",
                    bootstrap->ranks, MAX_DOMAIN_RANKS);
    uint64_t name;
    *courier = (struct courier){.bootstrap = bootstrap};
    TRY(parcel_socket_open(bootstrap->token, &courier->socket, &name));
    enum status status = bootstrap_allgather(bootstrap, &name, courier->names, sizeof name);
    if (status == STATUS_OK)
        status = check_one_machine(courier);
    if (status != STATUS_OK)
        courier_close(courier);
    return status;
}

void courier_close(struct courier *courier)
{
    for (size_t i = 0; i < courier->held_count; i++)
        close(courier->held[i].descriptor);
    free(courier->held);
    close(courier->socket);
}

/* The kernel queues only a few parcels, so every wait empties the queue: two ranks could otherwise
 * wait for room in each other's. */
static enum status collect(struct courier *courier)
{
    struct parcel parcel;
    while (parcel_receive(courier->socket, courier->bootstrap->token, &parcel)) {
        if (parcel.label == PROBE)
            continue;
        if (parcel.descriptor < 0)
            return fail(STATUS_SYSTEM,
                        "No descriptor is free to receive a peer's memory. Raise `ulimit -n`.");
        struct parcel *held = realloc(courier->held, (courier->held_count + 1) * sizeof *held);
        if (!held) {
            close(parcel.descriptor);
            return fail_out_of_memory();
        }
        courier->held = held;
        held[courier->held_count++] = parcel;
    }
    return STATUS_OK;
}

static enum status await_news(struct courier *courier)
{
    TRY(tree_watch(&courier->bootstrap->tree, courier->socket));
    return collect(courier);
}

static enum status send_descriptor(struct courier *courier, int descriptor, uint32_t target)
{
    struct parcel parcel = {courier->passes, descriptor};
    const struct bootstrap *bootstrap = courier->bootstrap;
    /* All of a user's descriptors in flight count against the sender's limit, until they land. */
    int64_t landed_ms = now_ms() + LANDING_MS;
    while (!parcel_send(courier->socket, courier->names[target], bootstrap->token, parcel)) {
        int error = errno;
        bool crowded = error == ETOOMANYREFS && now_ms() < landed_ms;
        errno = error;
        if (!crowded && error != EAGAIN && error != ECONNREFUSED)
            return fail(STATUS_SYSTEM, "Cannot pass a descriptor to rank %u: %m. %s",
                        bootstrap_rank_name(bootstrap, target), errno_remedy());
        TRY(await_news(courier));
    }
    return STATUS_OK;
}

static bool take_held(struct courier *courier, int *received)
{
    for (size_t i = 0; i < courier->held_count; i++) {
        if (courier->held[i].label == courier->passes) {
            *received = courier->held[i].descriptor;
            courier->held[i] = courier->held[--courier->held_count];
            return true;
        }
    }
    return false;
}

enum status courier_pass(struct courier *courier, int descriptor, uint32_t target, int *received)
{
    courier->passes++;
    /* Whether or not this rank has to wait, others may. */
    courier->bootstrap->tree.watched = true;
    if (descriptor >= 0)
        TRY(send_descriptor(courier, descriptor, target));
    while (received && !take_held(courier, received))
        TRY(await_news(courier));
    return STATUS_OK;
}
