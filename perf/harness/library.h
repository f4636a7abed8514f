/* Which library is being measured. The loader may have been told to use any libnccl.so.2. */
#ifndef PERF_LIBRARY_H
#define PERF_LIBRARY_H

#include <limits.h>

struct library {
    int nccl_version;
    int tutti_version; /* 0 if it is not Tutti */
    char path[PATH_MAX];
};

struct library library_identify(void);

/* As Tutti reads it, from its files too and in its clean spelling. Another library's comes from the
 * environment, and may be NULL. */
const char *library_setting(const char *name);

/* As in "Tutti 0.1.0 as NCCL 2.30.7, PATH". Valid until the next call. */
const char *library_describe(const struct library *library);

#endif
