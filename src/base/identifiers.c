#include "src/base/identifiers.h"

#include <sys/random.h>

enum status random_fill(void *buffer, size_t bytes)
{
    if (getentropy(buffer, bytes) != 0)
        return fail_to("get random bytes");
    return STATUS_OK;
}

/* FNV-1a. */
uint64_t digest_of(const void *data, size_t bytes)
{
    uint64_t digest = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return digest;
}
