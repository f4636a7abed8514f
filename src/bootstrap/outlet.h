/* This machine's interfaces, and the choice among their addresses. */
#ifndef TUTTI_BOOTSTRAP_OUTLET_H
#define TUTTI_BOOTSTRAP_OUTLET_H

#include "src/bootstrap/address.h"

/* An address, and the interface that has it. */
struct outlet {
    union address address;
    char interface[16];
};

/* Whether one of this machine's interfaces has the address. */
bool address_is_own(const union address *address);

/* Whether something listens there, on this machine. */
bool address_in_use(const union address *address);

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
