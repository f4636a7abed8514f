#include "src/comm/gpu_launch.h"

#define NO_CAPTURE UINT64_MAX

enum status launcher_open(struct launcher *launcher, CUcontext context)
{
    launcher->capture = NO_CAPTURE;
    TRY(module_acquire(context, &launcher->module));
    TRY(CUDA(cuEventCreate, &launcher->latest, CU_EVENT_DISABLE_TIMING));
    return CUDA(cuEventCreate, &launcher->latest_in_capture, CU_EVENT_DISABLE_TIMING);
}

void launcher_close(struct launcher *launcher)
{
    if (launcher->latest_in_capture)
        driver.cuEventDestroy(launcher->latest_in_capture);
    if (launcher->latest)
        driver.cuEventDestroy(launcher->latest);
    if (launcher->module)
        module_release(launcher->module);
}

/* A graph meets the launches around it through nodes that wait for and record `latest` when it is
 * replayed. Its own launches are chained by ordinary edges. */
static enum status launch_captured(struct launcher *launcher, const struct plan *plan,
                                   const struct domain *domain, CUstream stream, cuuint64_t capture)
{
    if (capture == launcher->capture)
        TRY(CUDA(cuStreamWaitEvent, stream, launcher->latest_in_capture, CU_EVENT_WAIT_DEFAULT));
    else
        TRY(CUDA(cuStreamWaitEvent, stream, launcher->latest, CU_EVENT_WAIT_EXTERNAL));
    TRY(module_launch(launcher->module, plan, domain, stream));
    TRY(CUDA(cuEventRecordWithFlags, launcher->latest, stream, CU_EVENT_RECORD_EXTERNAL));
    TRY(CUDA(cuEventRecordWithFlags, launcher->latest_in_capture, stream, CU_EVENT_RECORD_DEFAULT));
    launcher->capture = capture;
    return STATUS_OK;
}

enum status launcher_run(struct launcher *launcher, const struct plan *plan,
                         const struct domain *domain, CUstream stream)
{
    CUstreamCaptureStatus capturing;
    cuuint64_t capture;
    TRY(CUDA(cuStreamGetCaptureInfo_v3, stream, &capturing, &capture, NULL, NULL, NULL, NULL));
    if (capturing != CU_STREAM_CAPTURE_STATUS_NONE)
        return launch_captured(launcher, plan, domain, stream, capture);
    TRY(CUDA(cuStreamWaitEvent, stream, launcher->latest, CU_EVENT_WAIT_DEFAULT));
    TRY(module_launch(launcher->module, plan, domain, stream));
    return CUDA(cuEventRecordWithFlags, launcher->latest, stream, CU_EVENT_RECORD_DEFAULT);
}
