/* Arenas in anonymous shared memory, which has no name and does not draw on /dev/shm. */
#include "transports/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

static enum status attach(struct mapping *mapping, uint32_t owner, struct share *share)
{
    void *mapped = mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        share->descriptor, 0);
    if (mapped == MAP_FAILED)
        return fail(STATUS_SYSTEM, "Cannot map %zu bytes of shared memory: %m. %s", mapping->bytes,
                    errno_remedy());
    mapping->arenas[owner] = mapped;
    return STATUS_OK;
}

static enum status fail_to_reserve(size_t bytes, int error, size_t available, const char *limit)
{
    return fail(STATUS_SYSTEM,
                "Cannot reserve %zu bytes of shared memory: %s. %zu are available. Raise %s, or "
                "lower NCCL_TUTTI_CHUNK_SIZE.",
                bytes, strerror(error), available, limit);
}

/* Taking the pages now turns a shortage into an error instead of a later SIGBUS. */
static enum status reserve(int memory, size_t bytes)
{
    /* Past this limit the kernel would end the process. */
    struct rlimit files;
    if (getrlimit(RLIMIT_FSIZE, &files) == 0 && bytes > files.rlim_cur)
        return fail_to_reserve(bytes, EFBIG, files.rlim_cur, "`ulimit -f`");
    int error;
    while ((error = posix_fallocate(memory, 0, (off_t)bytes)) == EINTR)
        continue;
    if (!error)
        return STATUS_OK;
    struct sysinfo host = {0};
    sysinfo(&host);
    return fail_to_reserve(bytes, error, host.freeram * host.mem_unit, "the job's memory limit");
}

static enum status create(struct mapping *mapping, size_t zeroed, struct share *share)
{
    (void)zeroed; /* all of a new file is */
    share->descriptor = memfd_create("tutti-arena", MFD_CLOEXEC);
    if (share->descriptor < 0)
        return fail_to("create shared memory");
    TRY(reserve(share->descriptor, mapping->bytes));
    return attach(mapping, mapping->rank, share);
}

static void detach(struct mapping *mapping, uint32_t owner)
{
    munmap(mapping->arenas[owner], mapping->bytes);
}

const struct mapping_ops mapping_shared_host = {"shared host memory", .create = create, attach,
                                                detach};

static enum status create_private(struct mapping *mapping, size_t zeroed, struct share *share)
{
    (void)zeroed;
    (void)share;
    void *mapped = mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (mapped == MAP_FAILED)
        return fail_out_of_memory();
    mapping->arenas[mapping->rank] = mapped;
    return STATUS_OK;
}

const struct mapping_ops mapping_private_host = {"private host memory", .create = create_private,
                                                 .detach = detach};
