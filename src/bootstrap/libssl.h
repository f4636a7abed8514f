/* OpenSSL 3, loaded on demand. */
#ifndef TUTTI_BOOTSTRAP_LIBSSL_H
#define TUTTI_BOOTSTRAP_LIBSSL_H

#include "src/base/status.h"

#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/ssl.h>

#define FOR_EACH_LIBSSL_CALL(X)              \
    X(BIO_clear_flags)                       \
    X(BIO_get_data)                          \
    X(BIO_meth_new)                          \
    X(BIO_meth_set_ctrl)                     \
    X(BIO_meth_set_read)                     \
    X(BIO_meth_set_write)                    \
    X(BIO_new)                               \
    X(BIO_set_data)                          \
    X(BIO_set_flags)                         \
    X(BIO_set_init)                          \
    X(ERR_clear_error)                       \
    X(ERR_get_error)                         \
    X(ERR_reason_error_string)               \
    X(EVP_KDF_CTX_free)                      \
    X(EVP_KDF_CTX_new)                       \
    X(EVP_KDF_derive)                        \
    X(EVP_KDF_fetch)                         \
    X(EVP_Q_digest)                          \
    X(OPENSSL_init_ssl)                      \
    X(SSL_CIPHER_find)                       \
    X(SSL_CTX_clear_options)                 \
    X(SSL_CTX_ctrl)                          \
    X(SSL_CTX_new)                           \
    X(SSL_CTX_set_ciphersuites)              \
    X(SSL_CTX_set_num_tickets)               \
    X(SSL_CTX_set_options)                   \
    X(SSL_CTX_set_psk_find_session_callback) \
    X(SSL_CTX_set_psk_use_session_callback)  \
    X(SSL_SESSION_free)                      \
    X(SSL_SESSION_new)                       \
    X(SSL_SESSION_set1_master_key)           \
    X(SSL_SESSION_set_cipher)                \
    X(SSL_SESSION_set_protocol_version)      \
    X(SSL_do_handshake)                      \
    X(SSL_free)                              \
    X(SSL_get_error)                         \
    X(SSL_get_rbio)                          \
    X(SSL_key_update)                        \
    X(SSL_new)                               \
    X(SSL_pending)                           \
    X(SSL_read)                              \
    X(SSL_session_reused)                    \
    X(SSL_set_accept_state)                  \
    X(SSL_set_bio)                           \
    X(SSL_set_connect_state)                 \
    X(SSL_set_verify)                        \
    X(SSL_write)                             \
    X(TLS_method)

struct libssl {
#define DECLARE(name) __typeof__(name) *(name);
    FOR_EACH_LIBSSL_CALL(DECLARE)
#undef DECLARE
};

extern struct libssl libssl;

/* Once for the process. */
enum status libssl_load(void);

/* Fails with "OpenSSL could not `action`" and its reason. */
enum status libssl_failure(const char *action);

/* Around calls that take OpenSSL's own locks. Programs fork their ranks while a root is serving the
 * first of them, and no child may be born with such a lock held. */
void libssl_hold_off_forks(void);
void libssl_allow_forks(void);

#endif
