#include "src/comm/gpu_launch.h"

#include "src/comm/windows/space.h"

#define NO_CAPTURE UINT64_MAX

enum status launcher_open(struct launcher *launcher, const struct context *context,
                          bool orders_replays, bool early)
{
    launcher->context = context;
    launcher->early = early;
    launcher->orders_replays = orders_replays;
    TRY(graphs_open(&launcher->graphs));
    TRY(module_load());
    for (size_t i = 0; i < OPEN_CAPTURES; i++) {
        launcher->captures[i].id = NO_CAPTURE;
        TRY(CUDA(cuEventCreate, &launcher->captures[i].latest, CU_EVENT_DISABLE_TIMING));
    }
    TRY(CUDA(cuEventCreate, &launcher->arrival, CU_EVENT_DISABLE_TIMING));
    return CUDA(cuEventCreate, &launcher->latest, CU_EVENT_DISABLE_TIMING);
}

static void destroy_event(CUevent event)
{
    if (event)
        driver.cuEventDestroy(event);
}

void launcher_close(struct launcher *launcher)
{
    if (launcher->graphs)
        graphs_close(launcher->graphs);
    for (size_t i = 0; i < OPEN_CAPTURES; i++)
        destroy_event(launcher->captures[i].latest);
    destroy_event(launcher->arrival);
    destroy_event(launcher->latest);
}

static enum status capture_of(CUstream stream, cuuint64_t *capture)
{
    CUstreamCaptureStatus capturing;
    TRY(CUDA(cuStreamGetCaptureInfo_v3, stream, &capturing, capture, NULL, NULL, NULL, NULL));
    if (capturing == CU_STREAM_CAPTURE_STATUS_NONE)
        *capture = NO_CAPTURE;
    return STATUS_OK;
}

/* Whether the call brings a stream other than the one that is launched on. A stream that comes up
 * twice is only waited for twice. */
static bool brings_stream(const struct call *calls, size_t i)
{
    return calls[i].stream != calls[0].stream && calls[i].stream != calls[i - 1].stream;
}

static enum status check_one_capture(const struct call *calls, size_t count, cuuint64_t *capture)
{
    TRY(capture_of(calls[0].stream, capture));
    for (size_t i = 1; i < count; i++) {
        cuuint64_t other = *capture;
        if (brings_stream(calls, i))
            TRY(capture_of(calls[i].stream, &other));
        if (other != *capture)
            return fail(STATUS_USAGE,
                        "A group gives one communicator streams that are not all in the same graph "
                        "capture. Capture all of them together, or none.");
    }
    return STATUS_OK;
}

static enum status gather_streams(struct launcher *launcher, const struct call *calls, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (!brings_stream(calls, i))
            continue;
        TRY(CUDA(cuEventRecordWithFlags, launcher->arrival, calls[i].stream,
                 CU_EVENT_RECORD_DEFAULT));
        TRY(CUDA(cuStreamWaitEvent, calls[0].stream, launcher->arrival, CU_EVENT_WAIT_DEFAULT));
    }
    return STATUS_OK;
}

static enum status release_streams(CUevent done, const struct call *calls, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (brings_stream(calls, i))
            TRY(CUDA(cuStreamWaitEvent, calls[i].stream, done, CU_EVENT_WAIT_DEFAULT));
    return STATUS_OK;
}

/* A graph meets the launches around it through nodes that wait for and record `latest` when it is
 * replayed. Its own launches are chained by ordinary edges. */
static enum status begin_in_capture(struct launcher *launcher, CUstream stream, cuuint64_t id,
                                    CUevent *done)
{
    for (size_t i = 0; i < OPEN_CAPTURES; i++) {
        *done = launcher->captures[i].latest;
        if (launcher->captures[i].id == id)
            return CUDA(cuStreamWaitEvent, stream, *done, CU_EVENT_WAIT_DEFAULT);
    }
    CUstreamCaptureStatus capturing;
    CUgraph graph;
    TRY(CUDA(cuStreamGetCaptureInfo_v3, stream, &capturing, NULL, &graph, NULL, NULL, NULL));
    TRY(graphs_add(launcher->graphs, graph));
    if (launcher->orders_replays)
        TRY(CUDA(cuStreamWaitEvent, stream, launcher->latest, CU_EVENT_WAIT_EXTERNAL));
    struct capture *oldest = &launcher->captures[launcher->captures_seen++ % OPEN_CAPTURES];
    oldest->id = id;
    *done = oldest->latest;
    return STATUS_OK;
}

/* A replay can come on any stream, unseen. */
static bool may_replay(const struct launcher *launcher)
{
    return launcher->orders_replays && graphs_exist(launcher->graphs);
}

static bool is_legacy(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY;
}

/* After an eager launch that went the long way round. Its event has shown that the stream is of the
 * context. Only one that comes twice running is worth asking for its id. */
static void form_habit(struct launcher *launcher, const struct turn *turn)
{
    struct habit *habit = &launcher->habit;
    CUstream stream = turn->venue.stream;
    habit->is_proved =
        stream == habit->stream && stream != CU_STREAM_PER_THREAD && !may_replay(launcher) &&
        (is_legacy(stream) || driver.cuStreamGetId(stream, &habit->id) == CUDA_SUCCESS);
    habit->stream = stream;
}

/* Whether the stream itself puts a launch after all others, and in the right context. The long way
 * round deals with any failure. To ask for an id would spoil a capture, so that comes last. */
static bool keeps_habit(const struct launcher *launcher, CUstream stream)
{
    const struct habit *habit = &launcher->habit;
    CUcontext current;
    CUstreamCaptureStatus capturing;
    unsigned long long id;
    if (!habit->is_proved || stream != habit->stream || may_replay(launcher))
        return false;
    if (is_legacy(stream) &&
        (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != launcher->context->handle))
        return false;
    if (driver.cuStreamGetCaptureInfo_v3(stream, &capturing, NULL, NULL, NULL, NULL, NULL) !=
            CUDA_SUCCESS ||
        capturing != CU_STREAM_CAPTURE_STATUS_NONE)
        return false;
    return is_legacy(stream) ||
           (driver.cuStreamGetId(stream, &id) == CUDA_SUCCESS && id == habit->id);
}

static enum status begin_in_context(struct launcher *launcher, const struct call *calls,
                                    size_t count, struct turn *turn)
{
    cuuint64_t capture;
    TRY(check_one_capture(calls, count, &capture));
    turn->captured = capture != NO_CAPTURE;
    TRY(gather_streams(launcher, calls, count));
    if (turn->captured)
        return begin_in_capture(launcher, calls[0].stream, capture, &turn->done);
    launcher->habit.is_proved = false;
    return CUDA(cuStreamWaitEvent, calls[0].stream, launcher->latest, CU_EVENT_WAIT_DEFAULT);
}

static bool has_one_stream(const struct call *calls, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (calls[i].stream != calls[0].stream)
            return false;
    return true;
}

static enum status begin(struct launcher *launcher, const struct call *calls, size_t count,
                         struct turn *turn)
{
    bool is_known = has_one_stream(calls, count) && keeps_habit(launcher, calls[0].stream);
    *turn = (struct turn){{calls[0].stream, launcher->early, is_known}, .done = launcher->latest};
    if (is_known)
        return STATUS_OK;
    TRY(context_enter(launcher->context, &turn->visit));
    enum status status = begin_in_context(launcher, calls, count, turn);
    if (status != STATUS_OK)
        context_leave(&turn->visit);
    return status;
}

static enum status record_end(struct launcher *launcher, struct turn *turn)
{
    CUstream stream = turn->venue.stream;
    if (turn->venue.is_known) {
        if (driver.cuEventRecordWithFlags(turn->done, stream, CU_EVENT_RECORD_DEFAULT) ==
            CUDA_SUCCESS)
            return STATUS_OK;
        /* In case the program has changed its context, and the driver minds. */
        launcher->habit.is_proved = false;
        TRY(context_enter(launcher->context, &turn->visit));
    }
    if (turn->captured && launcher->orders_replays)
        TRY(CUDA(cuEventRecordWithFlags, launcher->latest, stream, CU_EVENT_RECORD_EXTERNAL));
    TRY(CUDA(cuEventRecordWithFlags, turn->done, stream, CU_EVENT_RECORD_DEFAULT));
    if (!turn->captured)
        form_habit(launcher, turn);
    return STATUS_OK;
}

enum status launcher_begin_turn(struct launcher *launcher, CUstream stream, struct turn *turn)
{
    return begin(launcher, &(struct call){.stream = stream}, 1, turn);
}

enum status launcher_end_turn(struct launcher *launcher, struct turn *turn)
{
    enum status status = record_end(launcher, turn);
    context_leave(&turn->visit);
    return status;
}

static enum status announce_launch(const struct call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (calls[i].launched)
            TRY(CUDA(cuEventRecordWithFlags, calls[i].launched, calls[0].stream,
                     CU_EVENT_RECORD_DEFAULT));
    return STATUS_OK;
}

enum status launcher_run(struct launcher *launcher, struct schedule *schedule, union batch *batch,
                         struct gateway *gateway, const struct call *calls, size_t count)
{
    struct turn turn;
    TRY(begin(launcher, calls, count, &turn));
    schedule->captured = turn.captured;
    enum status status = announce_launch(calls, count);
    if (status == STATUS_OK && launcher->windows)
        status = space_launch(launcher->windows, schedule->digest, calls, count, turn.venue);
    while (status == STATUS_OK && schedule_next(schedule, batch)) {
        gateway_expect(gateway, &batch->head, schedule->captured);
        status = module_launch(batch, turn.venue);
    }
    if (status != STATUS_OK)
        gateway_cancel_expected(gateway);
    /* Even after a failure, since teardown must wait for what was launched before it. */
    enum status recorded = record_end(launcher, &turn);
    if (status == STATUS_OK)
        status = recorded == STATUS_OK ? release_streams(turn.done, calls, count) : recorded;
    context_leave(&turn.visit);
    return status;
}
