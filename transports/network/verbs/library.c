#include "transports/network/verbs/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

struct verbs verbs;

static enum status look_up(void *library, const char *symbol, void **function)
{
    *function = dlvsym(library, symbol, "IBVERBS_1.1");
    if (!*function)
        return fail(STATUS_SYSTEM, "libibverbs lacks %s. Install the one from rdma-core.", symbol);
    return STATUS_OK;
}

/* Before Linux 5.12, a fork can take registered pages away from under the NIC. It is too late to
 * prevent that if the program has registered memory already, and then the choice was its own. */
static void protect_from_fork(void *library)
{
    int (*protection)(void) = dlvsym(library, "ibv_is_fork_initialized", "IBVERBS_1.13");
    if (!protection || protection() == 0)
        verbs.fork_init();
}

static enum status open_library(void)
{
    void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return fail(STATUS_SYSTEM,
                    "libibverbs could not be loaded (%s). Install rdma-core (Debian and Ubuntu: "
                    "libibverbs1 and ibverbs-providers).",
                    dlerror());
#define LOOK_UP(name) TRY(look_up(library, "ibv_" #name, (void **)&verbs.name));
    FOR_EACH_VERB(LOOK_UP)
#undef LOOK_UP
    verbs.reg_mr_iova2 = dlvsym(library, "ibv_reg_mr_iova2", "IBVERBS_1.8");
    verbs.reg_dmabuf_mr = dlvsym(library, "ibv_reg_dmabuf_mr", "IBVERBS_1.12");
    protect_from_fork(library);
    return STATUS_OK;
}

enum status verbs_load(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    pthread_mutex_lock(&lock);
    enum status status = loaded ? STATUS_OK : open_library();
    loaded = status == STATUS_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

const char *verbs_advice(int error)
{
    switch (error) {
    case EMFILE: return "Raise `ulimit -n`.";
    case EACCES:
    case EPERM: return "Give this process access to /dev/infiniband.";
    default: return "See `dmesg` and `ibv_devinfo`, or leave the device out with NCCL_IB_HCA.";
    }
}
