/* TLS 1.3 with an external pre-shared key and an ephemeral key exchange, on a socket that never
 * blocks. There are no certificates, tickets or early data. stream.h describes the calls. */
#ifndef TUTTI_BOOTSTRAP_TLS_H
#define TUTTI_BOOTSTRAP_TLS_H

#include "src/bootstrap/guard.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

enum { TLS_RECORD_BYTES = 16 << 10, TLS_RECORDS_PER_KEY = 1 << 16 };

struct tls;

/* Loads OpenSSL. Nothing else here may be called until this has succeeded. */
enum status tls_make_key(const void *secret, size_t bytes, uint8_t key[KEY_BYTES]);

/* NULL if there is no memory. The socket stays the caller's. */
struct tls *tls_open(int socket, const struct door *door, bool calling);
void tls_close(struct tls *tls);

ssize_t tls_send(struct tls *tls, const struct iovec *pieces, size_t count);
ssize_t tls_receive(struct tls *tls, const struct iovec *pieces, size_t count);
bool tls_shake_hands(struct tls *tls);
bool tls_peer_showed_key(const struct tls *tls);

#endif
