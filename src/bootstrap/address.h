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

/* An address, and the interface that has it. */
struct outlet {
    union address address;
    char interface[16];
};

enum { MAX_DETOURS = 2 };

/* Further addresses of one listener, up to the first that has no family. */
struct detours {
    union address all[MAX_DETOURS];
};

socklen_t address_length(const union address *address);
struct address_text address_show(const union address *address);
uint16_t address_port(const union address *address);
void address_set_port(union address *address, uint16_t port);
bool address_same_host(const union address *a, const union address *b);

bool address_is_loopback(const union address *address);

/* Whether one of this machine's interfaces has the address. */
bool address_is_own(const union address *address);

/* Whether something listens there, on this machine. */
bool address_in_use(const union address *address);

/* Reads "host:port" or "[host]:port", the value of `variable`. Some systems resolve their own name
 * to loopback. Then this gives the best address that peers can reach, and sets `*guessed`. */
enum status address_look_up(const char *variable, const char *text, union address *address,
                            bool *guessed);

/* The same port, on every interface. */
union address address_everywhere(const union address *address);

/* Loopback, whatever interfaces the settings ask for. */
enum status address_loopback(uint16_t port, union address *address);

/* The address, with port 0, of the best interface that the settings allow. */
enum status address_choose(union address *address);

/* The same, but the local end of `connection` if the settings allow it: peers are reached so. */
enum status address_choose_like(int connection, union address *address);

/* Names the interfaces of the first `count` outlets, and adds others that the settings allow and
 * that lead out, the best first and both families if there are. Beside loopback it adds none.
 * Returns the new count. */
uint32_t address_add_outlets(struct outlet *outlets, uint32_t count, uint32_t most);

/* A link-local address names an interface of the machine that it came from. This gives it one of
 * ours: the one that has the address, or else the best with a link-local address. */
union address address_localize(union address address);

/* Whether a list such as "eth,ib", "=eth0" or "^docker" admits an interface. */
bool interface_matches(const char *list, const char *name);

/* Whether this address of an interface is fit for other machines: no loopback, bridge or the like.
 */
struct ifaddrs;
bool interface_leads_out(const struct ifaddrs *interface);

#endif
