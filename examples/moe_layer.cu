/* One MoE layer of a decoder, captured once in a CUDA graph and replayed with new routing. A thread
 * drives each of up to four GPUs; an engine would more often have a process for each.
 *
 *   nvcc -cudart shared -I$PREFIX/include/tutti -L$PREFIX/lib/tutti -lnccl moe_layer.cu
 */
#include <tutti.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <thread>
#include <vector>

enum { HIDDEN = 256, LOCAL_EXPERTS = 2, TOPK = 2, TOKENS = 6, STEPS = 3, MOST_GPUS = 4 };

using bf16 = __nv_bfloat16;

static void require(bool condition, const char *complaint)
{
    if (condition)
        return;
    std::fprintf(stderr, "moe_layer: %s\n", complaint);
    std::_Exit(1);
}

static void check(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static void check(ncclResult_t result)
{
    require(result == ncclSuccess, ncclGetLastError(nullptr));
}

template <typename Element> struct Tensor {
    Element *device = nullptr;
    std::vector<Element> host;

    explicit Tensor(size_t count) : host(count)
    {
        check(cudaMalloc(&device, count * sizeof(Element)));
    }

    ~Tensor()
    {
        cudaFree(device);
    }

    void upload(cudaStream_t stream)
    {
        check(cudaMemcpyAsync(device, host.data(), host.size() * sizeof(Element),
                              cudaMemcpyHostToDevice, stream));
    }

    void download(cudaStream_t stream)
    {
        check(cudaMemcpyAsync(host.data(), device, host.size() * sizeof(Element),
                              cudaMemcpyDeviceToHost, stream));
        check(cudaStreamSynchronize(stream));
    }
};

/* In place of a grouped GEMM, expert e multiplies its rows by e + 1. Like one, it is launched for
 * the capacity, and reads the counts on the GPU. */
__global__ void run_experts(bf16 *rows, const int *counts, int capacity, int first_expert)
{
    bf16 *own = rows + size_t(blockIdx.x) * capacity * HIDDEN;
    float factor = float(first_expert + blockIdx.x + 1);
    for (unsigned i = threadIdx.x; i < unsigned(counts[blockIdx.x] * HIDDEN); i += blockDim.x)
        own[i] = __float2bfloat16(__bfloat162float(own[i]) * factor);
}

struct Layer {
    int rank, ranks, capacity = ranks * TOKENS; /* enough even if all choose one expert */
    Tensor<bf16> x{TOKENS * HIDDEN}, y{TOKENS * HIDDEN};
    Tensor<int64_t> ids{TOKENS * TOPK};
    Tensor<float> weights{TOKENS * TOPK};
    Tensor<bf16> rows{size_t(LOCAL_EXPERTS * capacity * HIDDEN)};
    Tensor<int> counts{LOCAL_EXPERTS};
};

static void enqueue_layer(Layer &layer, tuttiRouter_t router, cudaStream_t stream)
{
    tuttiDispatch_t dispatch = {};
    dispatch.size = sizeof dispatch;
    dispatch.tokens = TOKENS;
    dispatch.format = tuttiTokenBf16;
    dispatch.layout = tuttiLayoutBatched;
    dispatch.capacity = layer.capacity;
    dispatch.rows = layer.x.device;
    dispatch.ids = layer.ids.device;
    dispatch.weights = layer.weights.device;
    dispatch.recvRows = layer.rows.device;
    dispatch.recvCounts = layer.counts.device;
    check(tuttiDispatch(router, &dispatch, tuttiSend, stream));
    /* A shared expert, or another batch's attention, would run here while the tokens travel. */
    check(tuttiDispatch(router, &dispatch, tuttiReceive, stream));

    run_experts<<<LOCAL_EXPERTS, 128, 0, stream>>>(layer.rows.device, layer.counts.device,
                                                   layer.capacity, layer.rank * LOCAL_EXPERTS);

    tuttiCombine_t combine = {};
    combine.size = sizeof combine;
    combine.tokens = TOKENS;
    combine.rows = layer.rows.device;
    combine.output = layer.y.device;
    check(tuttiCombine(router, &combine, tuttiSendAndReceive, stream));
}

/* In place of a gate. The batch shrinks from step to step, and ids of -1 pad it. */
static void choose_inputs(Layer &layer, int step, cudaStream_t stream)
{
    for (int i = 0; i < TOKENS * HIDDEN; i++)
        layer.x.host[i] = float((i + layer.rank + step) % 7);
    for (int i = 0; i < TOKENS * TOPK; i++) {
        bool is_padding = i / TOPK >= TOKENS - step;
        layer.ids.host[i] =
            is_padding ? -1 : (3 * i + layer.rank + step) % (layer.ranks * LOCAL_EXPERTS);
        layer.weights.host[i] = i % 2 ? 0.25F : 0.75F;
    }
    layer.x.upload(stream);
    layer.ids.upload(stream);
    layer.weights.upload(stream);
}

static void check_outputs(const Layer &layer)
{
    for (int i = 0; i < TOKENS * HIDDEN; i++) {
        float factor = 0;
        for (int at = i / HIDDEN * TOPK; at < (i / HIDDEN + 1) * TOPK; at++)
            factor += layer.weights.host[at] * float(layer.ids.host[at] + 1);
        require(float(layer.y.host[i]) == factor * float(layer.x.host[i]), "a token is wrong");
    }
}

static void decode(Layer &layer, ncclComm_t comm, tuttiRouter_t router)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    enqueue_layer(layer, router, stream);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiateWithFlags(&replay, graph, 0));

    for (int step = 0; step < STEPS; step++) {
        choose_inputs(layer, step, stream);
        check(cudaGraphLaunch(replay, stream));
        layer.y.download(stream);
        ncclResult_t outcome; /* a bad id shows here */
        check(ncclCommGetAsyncError(comm, &outcome));
        check(outcome);
        check_outputs(layer);
    }
    check(cudaGraphExecDestroy(replay));
    check(cudaGraphDestroy(graph));
    check(cudaStreamDestroy(stream));
}

static void run_rank(int rank, int ranks, ncclUniqueId id)
{
    ncclComm_t comm;
    check(cudaSetDevice(rank));
    check(ncclCommInitRank(&comm, ranks, id, rank));

    tuttiRouter_t router;
    tuttiRouterConfig_t config = {};
    config.size = sizeof config;
    config.mode = tuttiRouteLatency;
    config.experts = ranks * LOCAL_EXPERTS;
    config.topk = TOPK;
    config.hidden = HIDDEN;
    config.maxTokens = TOKENS;
    check(tuttiRouterCreate(comm, &config, &router));

    Layer layer = {rank, ranks};
    decode(layer, comm, router);
    check(tuttiRouterDestroy(router));
    check(ncclCommDestroy(comm));
}

int main()
{
    int gpus;
    ncclUniqueId id;
    check(cudaGetDeviceCount(&gpus));
    check(ncclGetUniqueId(&id));

    std::vector<std::thread> threads(std::min<int>(gpus, MOST_GPUS));
    for (size_t rank = 0; rank < threads.size(); rank++)
        threads[rank] = std::thread(run_rank, rank, threads.size(), id);
    for (std::thread &thread : threads)
        thread.join();
    std::printf("%d steps on %zu GPUs gave the right tokens\n", STEPS, threads.size());
}
