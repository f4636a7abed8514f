/* Streams, events, modules and launches, and the order that they give the race checker. */
#include "tests/gpusim/tests/harness.h"

#define RACES .settings.engine.races = true

/* Holds the stream up until the word is set. */
static volatile uint32_t *add_gate(CUstream stream)
{
    volatile uint32_t *gate = new_host_word();
    OK(cuStreamWaitValue32(stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_EQ));
    return gate;
}

SCENARIO(stream, an_event_orders_streams_of_different_gpus, RACES)
{
    CUcontext first = use_device(0);
    CUfunction add_here = kernel("add");
    CUdeviceptr word = new_word();
    CUstream here = new_stream();
    CUevent event = new_event();
    volatile uint32_t *gate = add_gate(here);
    launch(add_here, here, word, 1);
    OK(cuEventRecord(event, here));

    use_device(1);
    OK(cuCtxEnablePeerAccess(first, 0));
    CUfunction add_there = kernel("add");
    CUstream there = new_stream();
    OK(cuStreamWaitEvent(there, event, 0));
    launch(add_there, there, word, 2);
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(there));
    GIVES(CUDA_ERROR_NOT_READY, cuEventQuery(event));
    *gate = 1;
    CHECK(read_word(word) == 3);
    OK(cuEventQuery(event));
}

SCENARIO(stream, the_legacy_stream_orders_blocking_streams, RACES)
{
    CUfunction add = kernel("add");
    CUdeviceptr word = new_word();
    CUstream blocking, free_running = new_stream();
    OK(cuStreamCreate(&blocking, 0));
    volatile uint32_t *gate = add_gate(blocking);
    launch(add, blocking, word, 1);
    OK(cuStreamDestroy(blocking));
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(NULL));
    launch(add, CU_STREAM_LEGACY, word, 1);
    launch(add, CU_STREAM_PER_THREAD, word, 1);
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(CU_STREAM_PER_THREAD));
    OK(cuStreamWriteValue32(free_running, (CUdeviceptr)gate, 1, 0));
    CHECK(read_word(word) == 3);
}

SCENARIO(stream, each_kind_of_host_wait_orders_later_work, RACES)
{
    CUfunction add = kernel("add");
    CUdeviceptr word = new_word();
    CUstream a = new_stream(), b = new_stream();
    CUevent event = new_event();
    launch(add, a, word, 1);
    OK(cuStreamSynchronize(a));
    launch(add, b, word, 1);
    while (cuStreamQuery(b) == CUDA_ERROR_NOT_READY) {
    }
    launch(add, a, word, 1);
    OK(cuEventRecord(event, a));
    OK(cuEventSynchronize(event));
    launch(add, b, word, 1);
    OK(cuCtxSynchronize());
    launch(add, a, word, 1);
    CHECK(read_word(word) == 5);
}

STOPS(stream, a_memset_does_not_order_a_non_blocking_stream, "cuMemsetD32", RACES)
{
    CUfunction add = kernel("add");
    CUdeviceptr word = new_word();
    OK(cuMemsetD32(word, 1, 1));
    launch(add, new_stream(), word, 1);
    cuCtxSynchronize();
}

STOPS(stream, a_download_does_not_wait_for_a_non_blocking_stream, "cuMemcpyDtoH", RACES)
{
    CUfunction add = kernel("add");
    CUdeviceptr word = new_word();
    uint32_t value;
    launch(add, new_stream(), word, 1);
    OK(cuMemcpyDtoH(&value, word, sizeof value));
    cuCtxSynchronize();
}

SCENARIO(stream, streams_have_ids_and_clamped_priorities)
{
    CUstream stream;
    unsigned long long id, legacy_id, null_id;
    int priority, greatest;
    OK(cuCtxGetStreamPriorityRange(NULL, &greatest));
    OK(cuStreamCreateWithPriority(&stream, 0, -100));
    OK(cuStreamGetPriority(stream, &priority));
    CHECK(priority == greatest && greatest < 0);
    OK(cuStreamGetId(stream, &id));
    OK(cuStreamGetId(CU_STREAM_LEGACY, &legacy_id));
    OK(cuStreamGetId(NULL, &null_id));
    CHECK(id != legacy_id && legacy_id == null_id);
}

SCENARIO(stream, waiting_for_a_value_allows_for_wrapping)
{
    CUstream stream = new_stream();
    volatile uint32_t *word = new_host_word();
    *word = UINT32_MAX;
    OK(cuStreamWaitValue32(stream, (CUdeviceptr)word, 1, CU_STREAM_WAIT_VALUE_GEQ));
    GIVES(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    *word = 2;
    OK(cuStreamSynchronize(stream));
}

static void call_cuda(void *stream)
{
    cuStreamQuery(stream);
}

STOPS(stream, a_host_function_that_calls_cuda, "a host function may not call CUDA")
{
    OK(cuLaunchHostFunc(NULL, call_cuda, new_stream()));
    cuCtxSynchronize();
}

STOPS(stream, recording_in_another_context, "the event and the stream differ in context")
{
    CUevent event = new_event();
    use_device(1);
    cuEventRecord(event, NULL);
}

SCENARIO(module, each_load_has_its_own_variables)
{
    CUdeviceptr first, second;
    size_t size;
    CUfunction function;
    OK(cuModuleGetGlobal(&first, &size, load_module(), "answer"));
    OK(cuModuleGetGlobal(&second, NULL, load_module(), "answer"));
    launch(kernel("add"), NULL, first, 1);
    CHECK(size == 4 && read_word(first) == 43 && read_word(second) == 42);
    GIVES(CUDA_ERROR_NOT_FOUND, cuModuleGetFunction(&function, load_module(), "absent"));
}

STOPS(module, ptx_for_a_newer_gpu, "the PTX is for sm_90, and the GPU is sm_80", .capability = 80)
{
    load_module();
}

static CUresult launch_packed(CUdeviceptr word, size_t size)
{
    uint64_t buffer[] = {word, 8};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(kernel("store"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra);
}

STOPS(launch, too_many_bytes_of_parameters, "16 bytes of parameters were given")
{
    CUdeviceptr word = new_word();
    OK(launch_packed(word, 12));
    CHECK(read_word(word) == 8);
    launch_packed(word, 16);
}

SCENARIO(launch, parameters_that_are_left_out_are_not_zero)
{
    CUdeviceptr word = new_word();
    OK(launch_packed(word, 8));
    CHECK(read_word(word) == 0xa5a5a5a5);
}

STOPS(launch, parameters_over_the_limit, "32768 bytes of parameters; the limit is 32764")
{
    static char bytes[32768];
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData(&module, ".version 8.2\n.target sm_90\n.address_size 64\n"
                                 ".visible .entry big(.param .align 4 .b8 p[32768]) { ret; }\n"));
    OK(cuModuleGetFunction(&function, module, "big"));
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){bytes}, NULL);
}

STOPS(launch, too_many_threads, "blocks of 1025 x 1 x 1 threads")
{
    launch_blocks(kernel("store"), 1, 1025, NULL, new_word(), 0);
}

STOPS(launch, an_empty_grid, "a grid of 0 x 1 x 1 blocks")
{
    launch_blocks(kernel("store"), 0, 1, NULL, new_word(), 0);
}

SCENARIO(launch, large_shared_memory_must_be_asked_for, .settings.return_errors = true)
{
    enum { BYTES = 100 << 10 };
    CUfunction store = kernel("store");
    void *parameters[] = {&(CUdeviceptr){new_word()}, &(uint32_t){0}};
    int blocks;
    GIVES(CUDA_ERROR_INVALID_VALUE,
          cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, BYTES, NULL, parameters, NULL));
    OK(cuFuncSetAttribute(store, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, BYTES));
    OK(cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, BYTES, NULL, parameters, NULL));
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, store, 32, BYTES));
    CHECK(blocks == 2);
}

STOPS(launch, a_function_of_another_context, "not of the current context")
{
    CUfunction store = kernel("store");
    use_device(1);
    launch(store, NULL, new_word(), 0);
}

STOPS(launch, a_cooperative_grid_that_does_not_fit, "only 32 fit at once", .multiprocessors = 1)
{
    cuLaunchCooperativeKernel(kernel("meet"), 33, 1, 1, 1, 1, 1, 0, NULL,
                              (void *[]){&(CUdeviceptr){new_word()}, &(uint32_t){33}});
}

static CUfunction library_kernel(CUlibrary library, const char *name)
{
    CUkernel found;
    OK(cuLibraryGetKernel(&found, library, name));
    return (CUfunction)found;
}

SCENARIO(libraries, a_kernel_runs_in_the_context_of_its_stream)
{
    CUfunction store = library_kernel(load_library(), "store");
    CUstream stream = new_stream();
    CUdeviceptr word = new_word();
    use_device(1);
    launch(store, stream, word, 7);
    OK(cuStreamSynchronize(stream));
    use_device(0);
    CHECK(read_word(word) == 7);
}

STOPS(libraries, a_kernel_ends_with_its_library, "one that was destroyed")
{
    CUlibrary library = load_library();
    CUfunction store = library_kernel(library, "store");
    OK(cuLibraryUnload(library));
    launch(store, NULL, new_word(), 7);
}

STOPS(libraries, a_first_launch_may_wait_for_a_kernel_that_spins, "deadlock",
      .settings.deadlock_seconds = 1)
{
    CUlibrary library = load_library();
    CUdeviceptr word = new_word();
    launch(library_kernel(library, "await"), new_stream(), word, 7);
    launch(library_kernel(library, "store"), new_stream(), word, 7);
}
