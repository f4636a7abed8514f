#include "transports/network/trunk.h"

#include "src/base/identifiers.h"
#include "transports/network/sockets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static LIST_HEAD(, hub) shared;
static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

static bool serves(const struct hub *hub, const struct hub_key *key)
{
    const struct hub_key *own = &hub->key;
    return key->group && own->group == key->group && hub->process == getpid() &&
           own->transport == key->transport && own->nic.port == key->nic.port &&
           strcmp(own->nic.name, key->nic.name) == 0 && own->guard->kind == key->guard->kind &&
           memcmp(own->guard->key, key->guard->key, KEY_BYTES) == 0;
}

static enum status join_or_make(const struct hub_key *key, struct hub **found)
{
    LIST_FOREACH (*found, &shared, among_shared) {
        if (serves(*found, key)) {
            (*found)->users++;
            return STATUS_OK;
        }
    }

    uint64_t name;
    TRY(random_fill(&name, sizeof name));
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        return socket_failure("watch the connections to other ranks");
    struct hub *hub = malloc(sizeof *hub);
    if (!hub) {
        close(epoll);
        return fail_out_of_memory();
    }
    *hub = (struct hub){
        .key = *key, *key->guard, getpid(), .users = 1, name, PTHREAD_MUTEX_INITIALIZER, epoll};
    hub->key.guard = &hub->guard;
    TAILQ_INIT(&hub->ready);
    LIST_INSERT_HEAD(&shared, hub, among_shared);
    *found = hub;
    return STATUS_OK;
}

enum status hub_open(const struct hub_key *key, struct hub **hub)
{
    pthread_mutex_lock(&shared_lock);
    enum status status = join_or_make(key, hub);
    pthread_mutex_unlock(&shared_lock);
    return status;
}

void hub_close(struct hub *hub)
{
    if (!hub)
        return;
    pthread_mutex_lock(&shared_lock);
    bool last = --hub->users == 0;
    if (last)
        LIST_REMOVE(hub, among_shared);
    pthread_mutex_unlock(&shared_lock);
    if (!last)
        return;
    close(hub->epoll);
    guard_wipe(&hub->guard);
    pthread_mutex_destroy(&hub->lock);
    free(hub);
}

uint64_t hub_name(const struct hub *hub)
{
    return hub->name;
}
