/* Arenas from cuMemAlloc. Other processes open them by legacy IPC. A process cannot open its own
 * handles, so its ranks use each other's addresses, with peer access. */
#include "transports/mapping.h"

#include "transports/loans.h"

#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* A handle would also expose whatever else lies in a block of this size. */
enum { BLOCK_BYTES = 2 << 20 };

/* Containers repeat each other's ids, and a forked child repeats its parent's nonce. */
struct process {
    uint64_t id, nonce;
};

struct offer {
    struct process process;
    CUcontext context;
    char *address;
    CUresult exported; /* matters only to other processes */
    CUipcMemHandle handle;
};
_Static_assert(sizeof(struct offer) <= sizeof((struct share){0}.bytes), "an offer fits a share");

/* Beside the lease, in what is held for a peer's arena. */
#define OPENED (UINT64_C(1) << 32)

static uint64_t process_nonce;

static void draw_nonce(void)
{
    if (getrandom(&process_nonce, sizeof process_nonce, 0) != sizeof process_nonce)
        process_nonce = now_ms();
}

static struct process this_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_nonce);
    return (struct process){getpid(), process_nonce};
}

static enum status allocate(struct mapping *mapping, char **address)
{
    mapping->bytes = round_up(mapping->bytes, BLOCK_BYTES);
    CUresult result = driver.cuMemAlloc((CUdeviceptr *)address, mapping->bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return driver_fail_out_of_memory(mapping->context->device, mapping->bytes);
    return driver_check(result, "cuMemAlloc");
}

static enum status create(struct mapping *mapping, size_t zeroed, struct share *share)
{
    struct offer offer = {this_process(), .context = mapping->context->handle};
    struct loan *loan;
    TRY(allocate(mapping, &offer.address));
    enum status status = loan_open(mapping, offer.address, &loan, &share->descriptor);
    if (status != STATUS_OK) {
        driver.cuMemFree((CUdeviceptr)offer.address);
        return status;
    }
    mapping->arenas[mapping->rank] = offer.address;
    mapping->held[mapping->rank] = (uintptr_t)loan;
    offer.exported = driver.cuIpcGetMemHandle(&offer.handle, (CUdeviceptr)offer.address);
    memcpy(share->bytes, &offer, sizeof offer);
    return driver_zero(offer.address, zeroed);
}

/* It stays enabled, since the program and other communicators may come to need it. */
static enum status enable_peer_access(const struct mapping *mapping, CUcontext peer)
{
    if (peer == mapping->context->handle)
        return STATUS_OK;
    CUresult result = driver.cuCtxEnablePeerAccess(peer, 0);
    if (result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
        return STATUS_OK;
    return driver_check(result, "cuCtxEnablePeerAccess");
}

static enum status open_handle(struct offer *offer)
{
    TRY(driver_check(offer->exported, "cuIpcGetMemHandle"));
    return CUDA(cuIpcOpenMemHandle, (CUdeviceptr *)&offer->address, offer->handle,
                CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

static enum status attach(struct mapping *mapping, uint32_t owner, struct share *share)
{
    struct offer offer;
    memcpy(&offer, share->bytes, sizeof offer);
    struct process own = this_process();
    bool foreign = offer.process.id != own.id || offer.process.nonce != own.nonce;
    TRY(foreign ? open_handle(&offer) : enable_peer_access(mapping, offer.context));
    mapping->arenas[owner] = offer.address;
    mapping->held[owner] = (uint32_t)share->descriptor | (foreign ? OPENED : 0);
    share->descriptor = -1;
    return STATUS_OK;
}

static void detach(struct mapping *mapping, uint32_t owner)
{
    uint64_t held = mapping->held[owner];
    if (owner == mapping->rank) {
        loan_close(mapping, (struct loan *)(uintptr_t)held);
        return;
    }
    if (held & OPENED)
        driver.cuIpcCloseMemHandle((CUdeviceptr)mapping->arenas[owner]);
    close((int)(held & ~OPENED));
}

const struct mapping_ops mapping_ipc = {"GPU peer memory by legacy IPC", .on_gpu = true, create,
                                        attach, detach};

static enum status create_private(struct mapping *mapping, size_t zeroed, struct share *share)
{
    (void)share;
    char *address;
    TRY(allocate(mapping, &address));
    mapping->arenas[mapping->rank] = address;
    return driver_zero(address, zeroed);
}

static void free_private(struct mapping *mapping, uint32_t owner)
{
    driver.cuMemFree((CUdeviceptr)mapping->arenas[owner]);
}

const struct mapping_ops mapping_private = {"private GPU memory", .on_gpu = true, create_private,
                                            .detach = free_private};
