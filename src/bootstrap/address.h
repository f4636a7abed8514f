/* IPv4 and IPv6 socket addresses. */
#ifndef TUTTI_BOOTSTRAP_ADDRESS_H
#define TUTTI_BOOTSTRAP_ADDRESS_H

#include "src/base/settings.h"

#include <netinet/in.h>
#include <stdbool.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

enum { MAX_DETOURS = 2 };

/* Further addresses of one listener, up to the first that has no family. */
struct detours {
    union address all[MAX_DETOURS];
};

/* How far an address is likely to carry. */
enum reach {
    REACH_NONE,
    REACH_MACHINE,
    REACH_LINK,
    REACH_OVERLAY,
    REACH_ROUTABLE,
    REACH_INFINIBAND,
};

union address address_copy(const struct sockaddr *any);
socklen_t address_length(const union address *address);
struct address_text address_show(const union address *address);
uint16_t address_port(const union address *address);
void address_set_port(union address *address, uint16_t port);
bool address_same_host(const union address *a, const union address *b);

bool address_is_loopback(const union address *address);

/* Whether it is link-local IPv6, and means something only with an interface. */
bool address_needs_scope(const union address *address);

/* As far as the address alone tells. Its interface may tell more. */
enum reach address_reach(const union address *address);

/* Higher is better. At equal reach, IPv4 goes first. */
int address_merit(const union address *address, enum reach reach);

/* The same port, on every interface. */
union address address_everywhere(const union address *address);

/* Loopback, whatever interfaces the settings ask for. */
enum status address_loopback(uint16_t port, union address *address);

#endif
