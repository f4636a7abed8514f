/* Streams, events and graphs. */
#include "tests/gpusim/runtime/runtime.h"

/* clang-format off */
ENTRY(cudaStreamCreate, NEEDS_CONTEXT, (cudaStream_t *stream), cuStreamCreate(stream, 0))
ENTRY(cudaStreamCreateWithFlags, NEEDS_CONTEXT, (cudaStream_t *stream, unsigned flags),
      cuStreamCreate(stream, flags))
ENTRY(cudaStreamCreateWithPriority, NEEDS_CONTEXT,
      (cudaStream_t *stream, unsigned flags, int priority),
      cuStreamCreateWithPriority(stream, flags, priority))
ENTRY(cudaStreamDestroy, NEEDS_CONTEXT, (cudaStream_t stream), cuStreamDestroy_v2(stream))
ENTRY(cudaStreamSynchronize, NEEDS_CONTEXT, (cudaStream_t stream), cuStreamSynchronize(stream))
ENTRY(cudaStreamQuery, NEEDS_CONTEXT, (cudaStream_t stream), cuStreamQuery(stream))
ENTRY(cudaStreamWaitEvent, NEEDS_CONTEXT, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
      cuStreamWaitEvent(stream, event, flags))
ENTRY(cudaStreamGetId, NEEDS_CONTEXT, (cudaStream_t stream, unsigned long long *id),
      cuStreamGetId(stream, id))
ENTRY(cudaStreamGetDevice, NEEDS_CONTEXT, (cudaStream_t stream, int *device),
      cuStreamGetDevice(stream, device))
ENTRY(cudaStreamGetFlags, NEEDS_CONTEXT, (cudaStream_t stream, unsigned *flags),
      cuStreamGetFlags(stream, flags))
ENTRY(cudaStreamGetPriority, NEEDS_CONTEXT, (cudaStream_t stream, int *priority),
      cuStreamGetPriority(stream, priority))
ENTRY(cudaLaunchHostFunc, NEEDS_CONTEXT, (cudaStream_t stream, cudaHostFn_t function, void *data),
      cuLaunchHostFunc(stream, function, data))

ENTRY(cudaEventCreate, NEEDS_CONTEXT, (cudaEvent_t *event), cuEventCreate(event, 0))
ENTRY(cudaEventCreateWithFlags, NEEDS_CONTEXT, (cudaEvent_t *event, unsigned flags),
      cuEventCreate(event, flags))
ENTRY(cudaEventDestroy, NEEDS_DRIVER, (cudaEvent_t event), cuEventDestroy_v2(event))
ENTRY(cudaEventRecord, NEEDS_CONTEXT, (cudaEvent_t event, cudaStream_t stream),
      cuEventRecord(event, stream))
ENTRY(cudaEventRecordWithFlags, NEEDS_CONTEXT,
      (cudaEvent_t event, cudaStream_t stream, unsigned flags),
      cuEventRecordWithFlags(event, stream, flags))
ENTRY(cudaEventQuery, NEEDS_DRIVER, (cudaEvent_t event), cuEventQuery(event))
ENTRY(cudaEventSynchronize, NEEDS_DRIVER, (cudaEvent_t event), cuEventSynchronize(event))
ENTRY(cudaEventElapsedTime, NEEDS_DRIVER, (float *milliseconds, cudaEvent_t start, cudaEvent_t end),
      cuEventElapsedTime_v2(milliseconds, start, end))

ENTRY(cudaStreamBeginCapture, NEEDS_CONTEXT, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
      cuStreamBeginCapture_v2(stream, (CUstreamCaptureMode)mode))
ENTRY(cudaStreamEndCapture, NEEDS_CONTEXT, (cudaStream_t stream, cudaGraph_t *graph),
      cuStreamEndCapture(stream, graph))
ENTRY(cudaStreamIsCapturing, NEEDS_CONTEXT,
      (cudaStream_t stream, enum cudaStreamCaptureStatus *state),
      cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)state))
ENTRY(cudaThreadExchangeStreamCaptureMode, NEEDS_DRIVER, (enum cudaStreamCaptureMode *mode),
      cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))

#if CUDART_VERSION >= 13000
ENTRY(cudaStreamGetCaptureInfo, NEEDS_CONTEXT,
      (cudaStream_t stream, enum cudaStreamCaptureStatus *state, unsigned long long *id,
       cudaGraph_t *graph, const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
       size_t *count),
      cuStreamGetCaptureInfo_v3(stream, (CUstreamCaptureStatus *)state, (cuuint64_t *)id, graph,
                                nodes, (const CUgraphEdgeData **)edges, count))
ENTRY(cudaStreamUpdateCaptureDependencies, NEEDS_CONTEXT,
      (cudaStream_t stream, cudaGraphNode_t *nodes, const cudaGraphEdgeData *edges, size_t count,
       unsigned flags),
      cuStreamUpdateCaptureDependencies_v2(stream, nodes, (const CUgraphEdgeData *)edges, count,
                                           flags))
ENTRY(cudaGraphAddDependencies, NEEDS_DRIVER,
      (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to,
       const cudaGraphEdgeData *edges, size_t count),
      cuGraphAddDependencies_v2(graph, from, to, (const CUgraphEdgeData *)edges, count))
#else
ENTRY(cudaStreamGetCaptureInfo, NEEDS_CONTEXT,
      (cudaStream_t stream, enum cudaStreamCaptureStatus *state, unsigned long long *id,
       cudaGraph_t *graph, const cudaGraphNode_t **nodes, size_t *count),
      cuStreamGetCaptureInfo_v2(stream, (CUstreamCaptureStatus *)state, (cuuint64_t *)id, graph,
                                nodes, count))
ENTRY(cudaStreamUpdateCaptureDependencies, NEEDS_CONTEXT,
      (cudaStream_t stream, cudaGraphNode_t *nodes, size_t count, unsigned flags),
      cuStreamUpdateCaptureDependencies(stream, nodes, count, flags))
ENTRY(cudaGraphAddDependencies, NEEDS_DRIVER,
      (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count),
      cuGraphAddDependencies(graph, from, to, count))
#endif

ENTRY(cudaGraphCreate, NEEDS_DRIVER, (cudaGraph_t *graph, unsigned flags),
      cuGraphCreate(graph, flags))
ENTRY(cudaGraphDestroy, NEEDS_DRIVER, (cudaGraph_t graph), cuGraphDestroy(graph))
ENTRY(cudaGraphGetNodes, NEEDS_DRIVER, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
      cuGraphGetNodes(graph, nodes, count))
ENTRY(cudaGraphAddEventRecordNode, NEEDS_DRIVER,
      (cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies, size_t count,
       cudaEvent_t event),
      cuGraphAddEventRecordNode(node, graph, dependencies, count, event))
ENTRY(cudaGraphInstantiate, NEEDS_CONTEXT,
      (cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags),
      cuGraphInstantiateWithFlags(executable, graph, flags))
ENTRY(cudaGraphInstantiateWithFlags, NEEDS_CONTEXT,
      (cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags),
      cuGraphInstantiateWithFlags(executable, graph, flags))
ENTRY(cudaGraphLaunch, NEEDS_CONTEXT, (cudaGraphExec_t executable, cudaStream_t stream),
      cuGraphLaunch(executable, stream))
ENTRY(cudaGraphExecDestroy, NEEDS_DRIVER, (cudaGraphExec_t executable),
      cuGraphExecDestroy(executable))
ENTRY(cudaUserObjectCreate, NEEDS_DRIVER,
      (cudaUserObject_t *object, void *data, cudaHostFn_t destroy, unsigned count, unsigned flags),
      cuUserObjectCreate(object, data, destroy, count, flags))
ENTRY(cudaUserObjectRetain, NEEDS_DRIVER, (cudaUserObject_t object, unsigned count),
      cuUserObjectRetain(object, count))
ENTRY(cudaUserObjectRelease, NEEDS_DRIVER, (cudaUserObject_t object, unsigned count),
      cuUserObjectRelease(object, count))
ENTRY(cudaGraphRetainUserObject, NEEDS_DRIVER,
      (cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags),
      cuGraphRetainUserObject(graph, object, count, flags))
/* clang-format on */
