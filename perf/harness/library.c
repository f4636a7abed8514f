#include "perf/harness/library.h"

#include <dlfcn.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

struct library library_identify(void)
{
    ncclResult_t (*get_tutti_version)(int *) = dlsym(RTLD_DEFAULT, "tuttiGetVersion");
    struct library library = {.path = "unknown"};
    Dl_info file;

    ncclGetVersion(&library.nccl_version);
    if (get_tutti_version)
        get_tutti_version(&library.tutti_version);
    if (dladdr(dlsym(RTLD_DEFAULT, "ncclGetVersion"), &file))
        snprintf(library.path, sizeof library.path, "%s", file.dli_fname);
    return library;
}

const char *library_setting(const char *name)
{
    __typeof__(ncclParamGetParameter) *get = dlsym(RTLD_DEFAULT, "ncclParamGetParameter");
    const char *value;
    int length;

    if (library_identify().tutti_version && get && get(name, &value, &length) == ncclSuccess)
        return value;
    return getenv(name);
}

const char *library_describe(const struct library *library)
{
    static char text[sizeof library->path + 128];
    int tutti = library->tutti_version, nccl = library->nccl_version;
    char name[64] = "not Tutti, but";

    if (tutti)
        snprintf(name, sizeof name, "Tutti %d.%d.%d as", tutti / 10000, tutti / 100 % 100,
                 tutti % 100);
    snprintf(text, sizeof text, "%s NCCL %d.%d.%d, %s", name, nccl / 10000, nccl / 100 % 100,
             nccl % 100, library->path);
    return text;
}
