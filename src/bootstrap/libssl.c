#include "src/bootstrap/libssl.h"

#include <dlfcn.h>
#include <pthread.h>

struct libssl libssl;

static pthread_rwlock_t forking = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void libssl_hold_off_forks(void)
{
    pthread_rwlock_rdlock(&forking);
}

void libssl_allow_forks(void)
{
    pthread_rwlock_unlock(&forking);
}

static void before_fork(void)
{
    pthread_rwlock_wrlock(&forking);
}

static void in_child(void)
{
    forking = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

enum status libssl_failure(const char *action)
{
    const char *reason = libssl.ERR_reason_error_string(libssl.ERR_get_error());
    libssl.ERR_clear_error();
    return fail(STATUS_SYSTEM, "OpenSSL could not %s: %s. Check openssl.cnf and OPENSSL_CONF.",
                action, reason ? reason : "it gave no reason");
}

static enum status look_up(void *library, const char *symbol, void **function)
{
    *function = dlsym(library, symbol);
    if (!*function)
        return fail(STATUS_SYSTEM, "libssl.so.3 lacks %s. Install OpenSSL 3.0 or later.", symbol);
    return STATUS_OK;
}

/* Whether the program exports `symbol` from anywhere but the library that we would get. */
static bool has_rival(const char *file, const char *symbol)
{
    void *exported = dlsym(RTLD_DEFAULT, symbol), *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    bool rival = exported && (!library || dlsym(library, symbol) != exported);
    if (library)
        dlclose(library);
    return rival;
}

enum status libssl_load(void)
{
    /* Its names stay out of the program's. If the program exports those of some other OpenSSL, ours
     * must not bind to them either. Sanitizers forbid that flag, so it is not given idly. */
    bool rivalled =
        has_rival("libcrypto.so.3", "CRYPTO_free") || has_rival("libssl.so.3", "SSL_new");
    int apart = rivalled ? RTLD_DEEPBIND : 0;
    void *library = dlopen("libssl.so.3", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | apart);
    if (!library)
        return fail(STATUS_SYSTEM,
                    "TLS needs OpenSSL 3, which could not be loaded (%s). Install it (Debian and "
                    "Ubuntu: libssl3).",
                    dlerror());
#define LOOK_UP(name) TRY(look_up(library, #name, (void **)&libssl.name));
    FOR_EACH_LIBSSL_CALL(LOOK_UP)
#undef LOOK_UP
    /* Our threads may still be using it while the program exits. */
    if (!libssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL))
        return libssl_failure("start");
    return pthread_atfork(before_fork, libssl_allow_forks, in_child) == 0 ? STATUS_OK
                                                                          : fail_out_of_memory();
}
