#include "src/bootstrap/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

socklen_t address_length(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

struct address_text address_show(const union address *address)
{
    struct address_text shown;
    char host[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(shown.text, sizeof shown.text, "%s:%u", host, ntohs(address->v4.sin_port));
    } else {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(shown.text, sizeof shown.text, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    }
    return shown;
}

uint16_t address_port(const union address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void address_set_port(union address *address, uint16_t port)
{
    *(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) =
        htons(port);
}

union address address_copy(const struct sockaddr *any)
{
    union address address;
    memset(&address, 0, sizeof address);
    memcpy(&address, any, address_length((const union address *)any));
    return address;
}

union address address_everywhere(const union address *address)
{
    union address any;
    memset(&any, 0, sizeof any);
    any.any.sa_family = address->any.sa_family;
    address_set_port(&any, address_port(address));
    return any;
}

bool address_same_host(const union address *a, const union address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return a->any.sa_family == AF_INET ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                                       : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

bool address_needs_scope(const union address *address)
{
    return address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

enum reach address_reach(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr) ? REACH_MACHINE
               : address_needs_scope(address)               ? REACH_LINK
                                                            : REACH_ROUTABLE;
    const uint8_t *bytes = (const uint8_t *)&address->v4.sin_addr;
    return bytes[0] == 127                      ? REACH_MACHINE
           : bytes[0] == 169 && bytes[1] == 254 ? REACH_LINK
                                                : REACH_ROUTABLE;
}

bool address_is_loopback(const union address *address)
{
    return address_reach(address) == REACH_MACHINE;
}

enum status address_loopback(uint16_t port, union address *address)
{
    int64_t family;
    TRY(setting_read(SETTING_SOCKET_FAMILY, &family));
    memset(address, 0, sizeof *address);
    address->any.sa_family = family == FAMILY_INET6 ? AF_INET6 : AF_INET;
    if (family == FAMILY_INET6)
        address->v6.sin6_addr = in6addr_loopback;
    else
        address->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address_set_port(address, port);
    return STATUS_OK;
}

int address_merit(const union address *address, enum reach reach)
{
    return 2 * (int)reach + (address->any.sa_family == AF_INET);
}
