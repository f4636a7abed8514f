#include "kernels/cuda/experts/module.h"

#include "kernels/cuda/geometry.h"

extern const char experts_image[];

enum status experts_module_load(struct experts_module *module)
{
    TRY(CUDA(cuModuleLoadData, &module->handle, experts_image));
    TRY(CUDA(cuModuleGetFunction, &module->kernels[TRIP_OUT], module->handle, "tutti_dispatch"));
    return CUDA(cuModuleGetFunction, &module->kernels[TRIP_BACK], module->handle, "tutti_combine");
}

void experts_module_unload(struct experts_module *module)
{
    if (module->handle)
        driver.cuModuleUnload(module->handle);
    module->handle = NULL;
}

enum status experts_module_launch(const struct experts_module *module,
                                  const struct routed_call *call, CUstream stream)
{
    return CUDA(cuLaunchKernel, module->kernels[call->trip], call->routing.layout.lanes, 1, 1,
                ROUTER_THREADS, 1, 1, 0, stream, (void *[]){(void *)call}, NULL);
}
