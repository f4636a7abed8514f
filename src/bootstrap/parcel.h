/* Datagrams between processes of one machine, which may carry a descriptor. The sockets have random
 * abstract names, which leave no file behind, and mean nothing on another machine. */
#ifndef TUTTI_BOOTSTRAP_PARCEL_H
#define TUTTI_BOOTSTRAP_PARCEL_H

#include "src/bootstrap/wire.h"

struct parcel {
    uint32_t label;
    int descriptor; /* or -1 */
};

/* The socket never blocks. */
enum status parcel_socket_open(struct token token, int *socket, uint64_t *name);

/* False with errno set: to ECONNREFUSED if this machine has no such socket, and to EAGAIN if that
 * has too many parcels waiting. */
bool parcel_send(int socket, uint64_t name, struct token token, struct parcel parcel);

/* False if none is waiting. Drops whatever strangers and other users may have sent. */
bool parcel_receive(int socket, struct token token, struct parcel *parcel);

#endif
