/* Names of errors. These entry points work in any state, so they skip ENTER. */
#include "tests/gpusim/driver/errors.h"

static const struct {
    const char *name, *meaning;
} errors[] = {
#define ERROR(driver, runtime, meaning) [driver] = {#driver, meaning},
#include "tests/gpusim/driver/errors.def"
#undef ERROR
};

const char *error_name(CUresult status)
{
    return (size_t)status < sizeof errors / sizeof *errors ? errors[status].name : NULL;
}

CUresult cuGetErrorName(CUresult status, const char **name)
{
    *name = error_name(status);
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char **meaning)
{
    *meaning = error_name(status) ? errors[status].meaning : NULL;
    return *meaning ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
