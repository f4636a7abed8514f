#include "src/bootstrap/root.h"

#include "src/base/thread.h"
#include "src/bootstrap/patience.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_CALLERS = 4 * WIRE_MAX_RANKS,
    FRAME_SECONDS = 30, /* for a rank to finish a frame that it has begun */
};

/* A connection that has yet to show the token. Reading from it never blocks. */
struct caller {
    int socket;
    size_t received;
    struct hello hello;
};

struct member {
    int socket;
    bool in_root_process;
    bool contributed;
};

struct root {
    int listener;
    struct token token;
    struct caller callers[MAX_CALLERS];
    unsigned accepted;

    uint32_t ranks; /* 0 until the first hello */
    uint32_t arrived;
    uint32_t timeout_seconds;
    int64_t deadline_ms;
    struct member members[WIRE_MAX_RANKS];

    uint32_t contributions;
    uint32_t contribution_bytes;
    char round[WIRE_MAX_RANKS * WIRE_MAX_CONTRIBUTION];

    struct failure failure;
    bool given_up; /* on ranks that have yet to arrive, too */
};

static void hang_up(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

/* A rank that has its answer may end its process, and this thread with it. So the ranks of this
 * process hear last. */
static void tell_members(struct root *root, enum status status, const void *data, size_t bytes)
{
    for (int own = 0; own <= 1; own++)
        for (struct member *member = root->members; member < root->members + root->ranks; member++)
            if (member->socket >= 0 && member->in_root_process == own)
                wire_send_frame(member->socket, status, data, bytes);
}

/* Also ends a rendezvous that went well: the ranks then have all that they need, and never read
 * that the first of them has left. */
__attribute__((format(printf, 3, 4))) static void end_with(struct root *root, enum status status,
                                                           const char *format, ...)
{
    struct failure *failure = &root->failure;
    if (failure->status != STATUS_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    failure->status = status;
    tell_members(root, status, failure->text, strlen(failure->text));
    for (uint32_t rank = 0; rank < root->ranks; rank++)
        hang_up(&root->members[rank].socket);
}

static void admit(struct root *root, int socket, const struct hello *hello)
{
    if (root->arrived++ == 0) {
        root->ranks = hello->ranks;
        root->timeout_seconds = hello->timeout_seconds;
        root->deadline_ms = now_ms() + 1000 * (int64_t)hello->timeout_seconds;
    }
    if (hello->ranks != root->ranks)
        end_with(root, STATUS_USAGE,
                 "Rank %u says that there are %u ranks, but an earlier rank said %u. Give all "
                 "ranks the same count.",
                 hello->rank, hello->ranks, root->ranks);
    else if (root->members[hello->rank].socket >= 0)
        end_with(root, STATUS_USAGE,
                 "Two callers claim rank %u. Give each its own rank, and each communicator its own "
                 "unique id.",
                 hello->rank);

    wire_configure(socket, FRAME_SECONDS);
    if (root->failure.status == STATUS_OK) {
        root->members[hello->rank] = (struct member){socket, hello->in_root_process, false};
    } else {
        wire_send_frame(socket, root->failure.status, root->failure.text,
                        strlen(root->failure.text));
        close(socket);
    }
}

static void hear_caller(struct root *root, struct caller *caller)
{
    const struct hello *hello = &caller->hello;
    ssize_t received = recv(caller->socket, (char *)&caller->hello + caller->received,
                            sizeof *hello - caller->received, MSG_DONTWAIT);
    if (received < 0 && errno == EAGAIN)
        return;
    caller->received += received > 0 ? received : 0;
    if (received > 0 && caller->received < sizeof *hello)
        return;
    if (received > 0 && tokens_equal(hello->token, root->token) && hello->rank < hello->ranks &&
        hello->ranks <= WIRE_MAX_RANKS) {
        admit(root, caller->socket, hello);
        caller->socket = -1;
    }
    hang_up(&caller->socket);
}

/* A new caller replaces the oldest, so silent strangers cannot keep a rank out. */
static void accept_caller(struct root *root)
{
    int socket = accept4(root->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0) {
        struct caller *caller = &root->callers[root->accepted++ % MAX_CALLERS];
        hang_up(&caller->socket);
        *caller = (struct caller){.socket = socket};
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
        end_with(
            root, STATUS_SYSTEM,
            "The process that made the unique id cannot accept a rank: %m. Raise `ulimit -n`.");
        root->given_up = true;
    }
}

static bool take_contribution(struct root *root, uint32_t rank, uint32_t bytes)
{
    struct member *member = &root->members[rank];
    if (root->contributions == 0)
        root->contribution_bytes = bytes;
    if (member->contributed || bytes != root->contribution_bytes || bytes > WIRE_MAX_CONTRIBUTION) {
        errno = EPROTO;
        return false;
    }
    if (!wire_receive(member->socket, root->round + rank * bytes, bytes))
        return false;
    member->contributed = true;
    if (++root->contributions == root->ranks) {
        tell_members(root, STATUS_OK, root->round, root->ranks * bytes);
        root->contributions = 0;
        for (uint32_t each = 0; each < root->ranks; each++)
            root->members[each].contributed = false;
    }
    return true;
}

static void hear_member(struct root *root, uint32_t rank)
{
    int socket = root->members[rank].socket;
    struct frame frame;
    struct failure failure;
    if (wire_receive(socket, &frame, sizeof frame)) {
        if (frame.status == STATUS_OK && take_contribution(root, rank, frame.bytes))
            return;
        if (frame.status != STATUS_OK && wire_receive_failure(socket, frame, &failure))
            end_with(root, STATUS_REMOTE, "Rank %u failed to initialise: %s", rank, failure.text);
    }
    end_with(root, STATUS_REMOTE, "Rank %u went away during initialisation (%m). See its own log.",
             rank);
}

static void time_out(struct root *root)
{
    char missing[WIRE_MAX_RANKS * sizeof ", 99"] = "";
    for (uint32_t rank = 0, used = 0; rank < root->ranks; rank++)
        if (!root->members[rank].contributed)
            used += snprintf(missing + used, sizeof missing - used, "%s%u", used ? ", " : "", rank);
    end_with(root, STATUS_TIMEOUT,
             "Initialisation timed out after %u s. Missing ranks: %s. Start them, or raise "
             "NCCL_TUTTI_INIT_TIMEOUT.",
             root->timeout_seconds, missing);
    root->given_up = true;
}

static void serve_once(struct root *root)
{
    struct pollfd watched[1 + MAX_CALLERS + WIRE_MAX_RANKS] = {{root->listener, POLLIN, 0}};
    uint32_t callers = smaller(root->accepted, MAX_CALLERS), ranks = root->ranks;
    struct pollfd *caller_events = watched + 1, *member_events = caller_events + callers;
    for (uint32_t i = 0; i < callers; i++)
        caller_events[i] = (struct pollfd){root->callers[i].socket, POLLIN, 0};
    for (uint32_t rank = 0; rank < ranks; rank++)
        member_events[rank] = (struct pollfd){root->members[rank].socket, POLLIN, 0};

    int64_t left_ms = root->timeout_seconds ? root->deadline_ms - now_ms() : -1;
    if (root->timeout_seconds && left_ms <= 0) {
        time_out(root);
        return;
    }
    if (poll(watched, 1 + callers + ranks, (int)left_ms) < 0 && errno != EINTR) {
        end_with(root, STATUS_SYSTEM, "The process that made the unique id cannot poll: %m.");
        root->given_up = true;
    }

    for (uint32_t rank = 0; rank < ranks; rank++)
        if (member_events[rank].revents && root->members[rank].socket >= 0)
            hear_member(root, rank);
    for (uint32_t i = 0; i < callers; i++)
        if (caller_events[i].revents)
            hear_caller(root, &root->callers[i]);
    if (watched[0].revents)
        accept_caller(root);
}

/* After a failure it stays for the ranks that have yet to arrive, so that they learn the cause. */
static void *serve(void *argument)
{
    struct root *root = argument;
    while (!root->given_up && (root->failure.status == STATUS_OK || root->arrived < root->ranks))
        serve_once(root);
    for (uint32_t i = 0; i < MAX_CALLERS; i++)
        hang_up(&root->callers[i].socket);
    close(root->listener);
    free(root);
    return NULL;
}

enum status root_start(union address *address, struct token token)
{
    struct root *root = calloc(1, sizeof *root);
    if (!root)
        return fail_out_of_memory();
    root->token = token;
    for (uint32_t i = 0; i < MAX_CALLERS; i++)
        root->callers[i].socket = -1;
    for (uint32_t rank = 0; rank < WIRE_MAX_RANKS; rank++)
        root->members[rank].socket = -1;

    enum status status = wire_listen(address, &root->listener);
    if (status == STATUS_OK)
        status = thread_start(serve, root, NULL);
    if (status != STATUS_OK) {
        hang_up(&root->listener);
        free(root);
    }
    return status;
}
