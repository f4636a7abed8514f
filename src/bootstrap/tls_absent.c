/* In a build without OpenSSL no key can be made, so no session is ever opened. */
#include "src/bootstrap/tls.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)

enum status tls_make_key(const void *secret, size_t bytes, uint8_t key[KEY_BYTES])
{
    return fail(STATUS_USAGE, "NCCL_TUTTI_KEY_FILE asks for TLS, but this Tutti was built without "
                              "OpenSSL. Install version 3 (Debian and Ubuntu: libssl-dev), and "
                              "configure and build again.");
}

struct tls *tls_open(int socket, const struct door *door, bool calling)
{
    return NULL;
}

void tls_close(struct tls *tls)
{
}

ssize_t tls_send(struct tls *tls, const struct iovec *pieces, size_t count)
{
    return -1;
}

ssize_t tls_receive(struct tls *tls, const struct iovec *pieces, size_t count)
{
    return -1;
}

bool tls_shake_hands(struct tls *tls)
{
    return false;
}

bool tls_peer_showed_key(const struct tls *tls)
{
    return false;
}

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
