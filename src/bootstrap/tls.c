#include "src/bootstrap/tls.h"

#include "src/bootstrap/libssl.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

/* The identity crosses the network in clear, so it is the same for all jobs. */
static const unsigned char identity[] = {'t', 'u', 't', 't', 'i'};
static const char suite_name[] = "TLS_AES_256_GCM_SHA384";
static const unsigned char suite_code[] = {0x13, 0x02};

struct tls {
    SSL *ssl;
    int socket;
    int socket_error; /* of its last call that moved nothing; 0 at the end of input */
    int fault;        /* TLS's own, which is final */
    bool established;
    uint8_t shared_key[48]; /* until then */
    struct iovec first_words;
    uint32_t records; /* sent under the current traffic key */
};

static SSL_CTX *context;
static BIO_METHOD *socket_method;
static EVP_KDF *hkdf;

/* ---- The socket. OpenSSL's own way to use one raises SIGPIPE. ---- */

/* OpenSSL hears only "try again", so what did arrive can be read after a write has failed. */
static int report(BIO *bio, ssize_t moved, int direction)
{
    int error = moved == 0 ? 0 : errno;
    libssl.BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    if (moved > 0)
        return (int)moved;
    ((struct tls *)libssl.BIO_get_data(bio))->socket_error = error;
    libssl.BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    return -1;
}

static int socket_write(BIO *bio, const char *data, int bytes)
{
    const struct tls *tls = libssl.BIO_get_data(bio);
    return report(bio, send(tls->socket, data, bytes, MSG_NOSIGNAL), BIO_FLAGS_WRITE);
}

static int socket_read(BIO *bio, char *data, int bytes)
{
    const struct tls *tls = libssl.BIO_get_data(bio);
    return report(bio, recv(tls->socket, data, bytes, 0), BIO_FLAGS_READ);
}

static long socket_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* ---- Keys ---- */

static int make_session(SSL *ssl, SSL_SESSION **session)
{
    const struct tls *tls = libssl.BIO_get_data(libssl.SSL_get_rbio(ssl));
    const SSL_CIPHER *suite = libssl.SSL_CIPHER_find(ssl, suite_code);
    *session = libssl.SSL_SESSION_new();
    if (suite && *session && libssl.SSL_SESSION_set_cipher(*session, suite) &&
        libssl.SSL_SESSION_set_protocol_version(*session, TLS1_3_VERSION) &&
        libssl.SSL_SESSION_set1_master_key(*session, tls->shared_key, sizeof tls->shared_key))
        return 1;
    libssl.SSL_SESSION_free(*session);
    *session = NULL;
    return 0;
}

static int offer_key(SSL *ssl, const EVP_MD *digest, const unsigned char **name, size_t *length,
                     SSL_SESSION **session)
{
    (void)digest;
    *name = identity;
    *length = sizeof identity;
    return make_session(ssl, session);
}

static int find_key(SSL *ssl, const unsigned char *name, size_t length, SSL_SESSION **session)
{
    *session = NULL;
    return length == sizeof identity && memcmp(name, identity, length) == 0 &&
           make_session(ssl, session);
}

static bool derive_key(struct tls *tls, const struct door *door)
{
    uint64_t binding[] = {door->token.words[0], door->token.words[1], door->kind, door->number};
    OSSL_PARAM inputs[] = {
        OSSL_PARAM_utf8_string("digest", "SHA384", strlen("SHA384")),
        OSSL_PARAM_octet_string("key", (void *)door->guard->key, KEY_BYTES),
        OSSL_PARAM_octet_string("info", binding, sizeof binding),
        OSSL_PARAM_END,
    };
    EVP_KDF_CTX *deriver = libssl.EVP_KDF_CTX_new(hkdf);
    bool derived = deriver && libssl.EVP_KDF_derive(deriver, tls->shared_key,
                                                    sizeof tls->shared_key, inputs) > 0;
    libssl.EVP_KDF_CTX_free(deriver);
    return derived;
}

/* ---- Setting up ---- */

/* What matters is set even if it is the default, since openssl.cnf can change those. */
static bool make_context(void)
{
    context = libssl.SSL_CTX_new(libssl.TLS_method());
    if (!context)
        return false;
    libssl.SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    libssl.SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    libssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    libssl.SSL_CTX_ctrl(context, SSL_CTRL_MODE,
                        SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS, NULL);
    libssl.SSL_CTX_set_psk_use_session_callback(context, offer_key);
    libssl.SSL_CTX_set_psk_find_session_callback(context, find_key);
    return libssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, NULL) &&
           libssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MAX_PROTO_VERSION, TLS1_3_VERSION, NULL) &&
           libssl.SSL_CTX_set_ciphersuites(context, suite_name) &&
           libssl.SSL_CTX_set_num_tickets(context, 0);
}

static enum status set_up(void)
{
    TRY(libssl_load());
    hkdf = libssl.EVP_KDF_fetch(NULL, "HKDF", NULL);
    socket_method = libssl.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "tutti socket");
    if (!hkdf || !socket_method || !libssl.BIO_meth_set_write(socket_method, socket_write) ||
        !libssl.BIO_meth_set_read(socket_method, socket_read) ||
        !libssl.BIO_meth_set_ctrl(socket_method, socket_control) || !make_context())
        return libssl_failure("set up TLS 1.3");
    return STATUS_OK;
}

static struct failure set_up_failure;

static void set_up_once(void)
{
    failure_keep_first(&set_up_failure, set_up());
}

enum status tls_make_key(const void *secret, size_t bytes, uint8_t key[KEY_BYTES])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_once);
    TRY(failure_restore(&set_up_failure));
    libssl_hold_off_forks();
    bool made = libssl.EVP_Q_digest(NULL, "SHA256", NULL, secret, bytes, key, NULL);
    libssl_allow_forks();
    return made ? STATUS_OK : libssl_failure("digest the key");
}

static bool begin(struct tls *tls, const struct door *door, bool calling)
{
    tls->ssl = libssl.SSL_new(context);
    BIO *bio = tls->ssl ? libssl.BIO_new(socket_method) : NULL;
    if (!bio)
        return false;
    libssl.BIO_set_data(bio, tls);
    libssl.BIO_set_init(bio, 1);
    libssl.SSL_set_bio(tls->ssl, bio, bio);
    if (calling) /* which trusts no certificate */
        libssl.SSL_set_verify(tls->ssl, SSL_VERIFY_PEER, NULL);
    (calling ? libssl.SSL_set_connect_state : libssl.SSL_set_accept_state)(tls->ssl);
    return derive_key(tls, door);
}

struct tls *tls_open(int socket, const struct door *door, bool calling)
{
    struct tls *tls = calloc(1, sizeof *tls);
    if (!tls)
        return NULL;
    tls->socket = socket;
    libssl_hold_off_forks();
    bool begun = begin(tls, door, calling);
    libssl_allow_forks();
    if (begun)
        return tls;
    tls_close(tls);
    return NULL;
}

void tls_close(struct tls *tls)
{
    libssl_hold_off_forks();
    libssl.SSL_free(tls->ssl);
    libssl_allow_forks();
    free(tls->first_words.iov_base);
    explicit_bzero(tls, sizeof *tls);
    free(tls);
}

/* ---- The handshake ---- */

/* Gives false. The shutdown wakes a poll that would otherwise wait for more input. */
static bool break_off(struct tls *tls)
{
    libssl.ERR_clear_error();
    shutdown(tls->socket, SHUT_RD);
    errno = tls->fault = tls->established ? EBADMSG : EKEYREJECTED;
    return false;
}

/* SSL_get_error would take the program's old errors for ours. */
static void prepare_call(struct tls *tls)
{
    libssl.ERR_clear_error();
    tls->socket_error = EAGAIN;
}

/* Sets errno unless the call succeeded. */
static bool check(struct tls *tls, int result)
{
    if (result > 0)
        return true;
    int error = libssl.SSL_get_error(tls->ssl, result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
        return break_off(tls);
    errno = tls->socket_error ? tls->socket_error : ECONNRESET;
    return false;
}

static int step_handshake(struct tls *tls)
{
    prepare_call(tls);
    libssl_hold_off_forks();
    int result = libssl.SSL_do_handshake(tls->ssl);
    libssl_allow_forks();
    return result;
}

static bool write_record(struct tls *tls, struct iovec record)
{
    prepare_call(tls);
    return check(tls, libssl.SSL_write(tls->ssl, record.iov_base, (int)record.iov_len));
}

bool tls_peer_showed_key(const struct tls *tls)
{
    return libssl.SSL_session_reused(tls->ssl);
}

bool tls_shake_hands(struct tls *tls)
{
    if (tls->fault) {
        errno = tls->fault;
        return false;
    }
    if (!tls->established) {
        if (!check(tls, step_handshake(tls)))
            return false;
        if (!tls_peer_showed_key(tls))
            return break_off(tls);
        tls->established = true;
        explicit_bzero(tls->shared_key, sizeof tls->shared_key);
    }
    if (tls->first_words.iov_len && !write_record(tls, tls->first_words))
        return false;
    tls->first_words.iov_len = 0;
    return true;
}

/* ---- Data ---- */

struct cursor {
    const struct iovec *piece, *end;
    size_t offset;
};

/* What is left of the current piece, which is empty only at the end. */
static struct iovec cursor_peek(struct cursor *cursor)
{
    for (; cursor->piece < cursor->end; cursor->piece++, cursor->offset = 0)
        if (cursor->offset < cursor->piece->iov_len)
            return (struct iovec){(char *)cursor->piece->iov_base + cursor->offset,
                                  cursor->piece->iov_len - cursor->offset};
    return (struct iovec){0};
}

/* Small pieces are brought together in `staging`, so that they share a record. */
static struct iovec next_record(struct cursor *cursor, char staging[TLS_RECORD_BYTES])
{
    size_t filled = 0;
    for (struct iovec piece; filled < TLS_RECORD_BYTES && (piece = cursor_peek(cursor)).iov_len;) {
        size_t bytes = MIN(piece.iov_len, TLS_RECORD_BYTES - filled);
        cursor->offset += bytes;
        if (bytes == TLS_RECORD_BYTES)
            return (struct iovec){piece.iov_base, bytes};
        memcpy(staging + filled, piece.iov_base, bytes);
        filled += bytes;
    }
    return (struct iovec){staging, filled};
}

/* AES-GCM is safe for some millions of records a key, and OpenSSL leaves the count to us. It reads
 * nothing while an update is unsent, so two ends that began one on full sockets would be stuck. */
static void count_record(struct tls *tls)
{
    if (++tls->records >= TLS_RECORDS_PER_KEY &&
        poll(&(struct pollfd){tls->socket, POLLOUT, 0}, 1, 0) == 1 &&
        libssl.SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED)) {
        tls->records = 0;
        check(tls, step_handshake(tls));
    }
}

/* Once the socket has connected and taken the start of the handshake. */
static ssize_t hold_first_words(struct tls *tls, struct iovec record)
{
    if (errno != EAGAIN || tls->first_words.iov_base ||
        libssl.SSL_get_error(tls->ssl, -1) != SSL_ERROR_WANT_READ)
        return -1;
    void *copy = malloc(record.iov_len);
    if (!copy)
        return -1;
    tls->first_words =
        (struct iovec){memcpy(copy, record.iov_base, record.iov_len), record.iov_len};
    return (ssize_t)record.iov_len;
}

ssize_t tls_send(struct tls *tls, const struct iovec *pieces, size_t count)
{
    char staging[TLS_RECORD_BYTES];
    struct cursor cursor = {pieces, pieces + count, 0};
    struct iovec record = next_record(&cursor, staging);
    if (record.iov_len && !tls_shake_hands(tls))
        return hold_first_words(tls, record);
    ssize_t sent = 0;
    for (; record.iov_len; record = next_record(&cursor, staging)) {
        if (!write_record(tls, record))
            return sent ? sent : -1;
        sent += (ssize_t)record.iov_len;
        count_record(tls);
    }
    return sent;
}

ssize_t tls_receive(struct tls *tls, const struct iovec *pieces, size_t count)
{
    if (!tls_shake_hands(tls))
        return -1;
    struct cursor cursor = {pieces, pieces + count, 0};
    size_t room = 0, got = 0;
    for (size_t i = 0; i < count; i++)
        room += pieces[i].iov_len;
    /* After the first, no record is opened that might not fit. */
    while (got < room &&
           (got == 0 || room - got >= TLS_RECORD_BYTES || libssl.SSL_pending(tls->ssl))) {
        struct iovec piece = cursor_peek(&cursor);
        prepare_call(tls);
        int bytes = libssl.SSL_read(tls->ssl, piece.iov_base, MIN(piece.iov_len, TLS_RECORD_BYTES));
        if (!check(tls, bytes))
            return got || (!tls->fault && !tls->socket_error) ? (ssize_t)got : -1;
        cursor.offset += bytes;
        got += bytes;
    }
    return (ssize_t)got;
}
