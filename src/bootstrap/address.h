/* IPv4 and IPv6 socket addresses, and the choice of this machine's own. */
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

socklen_t address_length(const union address *address);
struct address_text address_show(const union address *address);

/* The address, with port 0, of the best interface that the settings allow. */
enum status address_choose(union address *address);

/* Whether a list such as "eth,ib", "=eth0" or "^docker" admits an interface. */
bool interface_matches(const char *list, const char *name);

#endif
