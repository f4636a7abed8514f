/* cuGetProcAddress. */
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/runtime_hooks.h"

#include <string.h>

static const struct {
    const char *name;
    int version;
    void *address;
} functions[] = {
#define FUNCTION(name, version, symbol) {#name, version, (void *)(symbol)},
#include "tests/gpusim/driver/functions.def"
#undef FUNCTION
};

/* Programs look up many functions that they never call, so the run stops only at a call. */
#define DECLARED(name)               \
    static void lack_##name(void)    \
    {                                \
        gpusim_runtime_lacks(#name); \
    }
#include "tests/gpusim/driver/declared.def"
#undef DECLARED

static void *stand_in_for(const char *name)
{
    static const struct {
        const char *name;
        void (*function)(void);
    } declared[] = {
#define DECLARED(name) {#name, lack_##name},
#include "tests/gpusim/driver/declared.def"
#undef DECLARED
    };
    for (size_t i = 0; i < sizeof declared / sizeof *declared; i++)
        if (strcmp(declared[i].name, name) == 0)
            return (void *)declared[i].function;
    return NULL;
}

static CUresult look_up(const char *name, void **address, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *outcome)
{
    REQUIRE(name && address && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (version > CUDA_VERSION)
        return CUDA_ERROR_INVALID_VALUE;
    if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        call_stop("the per-thread forms of functions are not simulated; use CU_STREAM_PER_THREAD");

    *address = NULL;
    *outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(functions[i].name, name) != 0)
            continue;
        if (functions[i].version <= version)
            *address = functions[i].address;
        *outcome =
            *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (*outcome != CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)
        return CUDA_SUCCESS;
    *address = stand_in_for(name);
    /* A real driver may have it, so saying that it does not exist could hide a gap of ours. */
    if (*address)
        *outcome = CU_GET_PROC_ADDRESS_SUCCESS;
    else
        call_refuse(CUDA_ERROR_NOT_FOUND, "%s is not simulated", name);
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags)
{
    ENTER_BEFORE_INIT();
    CUdriverProcAddressQueryResult outcome;
    TRY(look_up(name, address, version, flags, &outcome));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *outcome)
{
    ENTER_BEFORE_INIT();
    CUdriverProcAddressQueryResult unwanted;
    return look_up(name, address, version, flags, outcome ? outcome : &unwanted);
}
