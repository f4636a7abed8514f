/* Arenas in anonymous shared memory, which has no name and does not draw on /dev/shm. */
#include "transports/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

static enum status attach(struct mapping *mapping, uint32_t owner, struct share *share)
{
    void *mapped = mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        share->descriptor, 0);
    if (mapped == MAP_FAILED)
        return fail(STATUS_SYSTEM, "Cannot map %zu bytes of shared memory: %m.", mapping->bytes);
    mapping->arenas[owner] = mapped;
    return STATUS_OK;
}

/* Taking the pages now turns a shortage into an error instead of a later SIGBUS. */
static enum status reserve(int memory, size_t bytes)
{
    int error;
    while ((error = posix_fallocate(memory, 0, (off_t)bytes)) == EINTR)
        continue;
    if (error)
        return fail(STATUS_SYSTEM,
                    "Cannot reserve %zu bytes of shared memory: %s. A smaller "
                    "NCCL_TUTTI_CHUNK_SIZE needs less.",
                    bytes, strerror(error));
    return STATUS_OK;
}

static enum status create(struct mapping *mapping, size_t zeroed, struct share *share)
{
    (void)zeroed; /* all of a new file is */
    share->descriptor = memfd_create("tutti-arena", MFD_CLOEXEC);
    if (share->descriptor < 0)
        return fail(STATUS_SYSTEM, "Cannot create shared memory: %m.");
    TRY(reserve(share->descriptor, mapping->bytes));
    return attach(mapping, mapping->rank, share);
}

static void detach(struct mapping *mapping, uint32_t owner)
{
    munmap(mapping->arenas[owner], mapping->bytes);
}

const struct mapping_ops mapping_shared_host = {"shared host memory", .create = create, attach,
                                                detach};
