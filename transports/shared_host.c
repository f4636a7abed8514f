/* Arenas in anonymous shared memory, which has no name and does not draw on /dev/shm. */
#include "transports/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static enum status attach(const struct mapping *mapping, int descriptor, char **address)
{
    void *mapped = mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        descriptor, 0);
    if (mapped == MAP_FAILED)
        return fail(STATUS_SYSTEM, "Cannot map %zu bytes of shared memory: %m.", mapping->bytes);
    *address = mapped;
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

static enum status share(struct mapping *mapping, size_t zeroed, struct courier *courier)
{
    (void)zeroed; /* all of a new file is */
    int memory = memfd_create("tutti-arena", MFD_CLOEXEC);
    if (memory < 0)
        return fail(STATUS_SYSTEM, "Cannot create shared memory: %m.");
    enum status status = reserve(memory, mapping->bytes);
    if (status == STATUS_OK)
        status = attach(mapping, memory, &mapping->arenas[courier->bootstrap->rank]);
    if (status == STATUS_OK)
        return mapping_trade(mapping, courier, memory, attach);
    close(memory);
    return status;
}

static void detach(const struct mapping *mapping, char *address)
{
    munmap(address, mapping->bytes);
}

const struct mapping_ops mapping_shared_host = {"shared host memory", share, detach};
