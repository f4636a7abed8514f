#include "src/bootstrap/lobby.h"

#include "src/base/log.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* For which a caller that has shown the key keeps its seat, while it finishes the handshake. */
enum { RESERVED_MS = 10000 };

struct caller {
    struct stream stream;
    int64_t seated_ms;
    size_t received;
    char *greeting;
};

struct lobby {
    int listeners[1 + MAX_DETOURS];
    unsigned listener_count;
    union address address;
    size_t greeting_bytes;
    bool refused_a_key;
    struct caller callers[LOBBY_SEATS];
    char greetings[];
};

static enum status add_listener(struct lobby *lobby, union address *address,
                                const struct guard *guard)
{
    int listener;
    enum status status = wire_listen(address, guard, &listener);
    if (status != STATUS_OK) {
        wire_hang_up(&listener);
        return status;
    }
    /* The kernel keeps callers until they speak, so a slow rank needs no seat, and loses none. */
    setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){WIRE_CALL_SECONDS}, sizeof(int));
    lobby->listeners[lobby->listener_count++] = listener;
    return STATUS_OK;
}

enum status lobby_open(union address *address, const struct guard *guard, size_t greeting_bytes,
                       struct lobby **opened)
{
    struct lobby *lobby = malloc(sizeof *lobby + LOBBY_SEATS * greeting_bytes);
    if (!lobby)
        return fail_out_of_memory();
    *lobby = (struct lobby){.greeting_bytes = greeting_bytes};
    for (unsigned seat = 0; seat < LOBBY_SEATS; seat++)
        lobby->callers[seat] =
            (struct caller){NO_STREAM, .greeting = lobby->greetings + seat * greeting_bytes};

    enum status status = add_listener(lobby, address, guard);
    lobby->address = *address;
    if (status != STATUS_OK)
        lobby_close(&lobby);
    *opened = lobby;
    return status;
}

struct detours lobby_add_detours(struct lobby *lobby, const struct guard *guard)
{
    struct detours detours;
    memset(&detours, 0, sizeof detours);
    struct outlet outlets[1 + MAX_DETOURS] = {{.address = lobby->address}};
    uint32_t count = address_add_outlets(outlets, 1, 1 + MAX_DETOURS);
    bool hushed = failure_hush(true);
    for (struct outlet *outlet = outlets + 1; outlet < outlets + count; outlet++) {
        address_set_port(&outlet->address, address_port(&lobby->address));
        if (add_listener(lobby, &outlet->address, guard) == STATUS_OK)
            detours.all[lobby->listener_count - 2] = outlet->address;
    }
    failure_hush(hushed);
    return detours;
}

void lobby_close(struct lobby **lobby)
{
    while (*lobby && (*lobby)->listener_count > 0)
        wire_hang_up(&(*lobby)->listeners[--(*lobby)->listener_count]);
    lobby_forget(lobby);
}

void lobby_forget(struct lobby **lobby)
{
    if (!*lobby)
        return;
    for (unsigned i = 0; i < (*lobby)->listener_count; i++)
        close((*lobby)->listeners[i]);
    for (unsigned seat = 0; seat < LOBBY_SEATS; seat++)
        stream_forget(&(*lobby)->callers[seat].stream);
    free(*lobby);
    *lobby = NULL;
}

bool lobby_refused_a_key(const struct lobby *lobby)
{
    return lobby->refused_a_key;
}

/* A new caller replaces the oldest, so strangers cannot keep a rank out. Ranks in mid-handshake are
 * spared, or a crowd of them would push each other out. Gives LOBBY_SEATS if that leaves none. */
static unsigned seat_to_give(const struct lobby *lobby)
{
    unsigned oldest = LOBBY_SEATS;
    for (unsigned seat = 0; seat < LOBBY_SEATS; seat++) {
        const struct caller *caller = &lobby->callers[seat];
        if (caller->stream.socket < 0)
            return seat;
        if (stream_is_promising(caller->stream) && now_ms() < caller->seated_ms + RESERVED_MS)
            continue;
        if (oldest == LOBBY_SEATS || caller->seated_ms < lobby->callers[oldest].seated_ms)
            oldest = seat;
    }
    return oldest;
}

unsigned lobby_watch(const struct lobby *lobby, struct pollfd sockets[LOBBY_SOCKETS])
{
    if (!lobby)
        return 0;
    unsigned count = 0;
    for (unsigned i = 0; i < lobby->listener_count && seat_to_give(lobby) < LOBBY_SEATS; i++)
        sockets[count++] = (struct pollfd){lobby->listeners[i], POLLIN, 0};
    for (unsigned seat = 0; seat < LOBBY_SEATS; seat++)
        if (lobby->callers[seat].stream.socket >= 0)
            sockets[count++] = (struct pollfd){lobby->callers[seat].stream.socket, POLLIN, 0};
    return count;
}

/* It may be a stranger, so nothing ends. If it is a rank, both ends now say what is wrong. */
static void refuse_key(struct lobby *lobby, const struct caller *caller)
{
    lobby->refused_a_key = true;
    log_once(LOG_WARNING,
             "Turned away a caller at %s that differs in its TLS key, or in having one. If it is a "
             "rank, give all ranks copies of one key in NCCL_TUTTI_KEY_FILE.",
             address_show(&lobby->address).text);
    wire_refuse_key(caller->stream.socket);
}

static bool offers_tls(const struct caller *caller)
{
    return caller->received >= 2 && memcmp(caller->greeting, "\x16\x03", 2) == 0;
}

/* Only a caller that has finished the handshake can bring about a failure. */
static enum status send_away(struct lobby *lobby, struct caller *caller, int error)
{
    if (error == EKEYREJECTED || offers_tls(caller))
        refuse_key(lobby, caller);
    else if (caller->received > 0)
        log_once(LOG_WARNING, "Turned away a caller that lacks this job's token. The job is not "
                              "affected, and further such callers are not logged.");
    stream_hang_up(&caller->stream);
    if (error == EBADMSG)
        return fail(STATUS_REMOTE, "A rank's call to %s failed. %s",
                    address_show(&lobby->address).text, stream_fault(error));
    return STATUS_OK;
}

/* A rank would otherwise go on calling a fixed address until its deadline. */
static enum status refuse_token(struct lobby *lobby, struct caller *caller, const struct door *door)
{
    static const struct failure refusal = {
        STATUS_USAGE, "The rendezvous has turned this rank away, since it has another job's token. "
                      "Give each job its own NCCL_COMM_ID, and all its ranks the same "
                      "NCCL_TUTTI_JOB_TOKEN. Without NCCL_COMM_ID, use each unique id only once."};
    if (door->kind == DOOR_ROOT && !offers_tls(caller))
        wire_send_failure(caller->stream, &refusal);
    return send_away(lobby, caller, 0);
}

/* Gives the stream of a caller that has now shown itself to be genuine. */
static enum status hear(struct lobby *lobby, struct caller *caller, const struct door *door,
                        void *greeting, struct stream *stream)
{
    struct iovec rest = {caller->greeting + caller->received,
                         lobby->greeting_bytes - caller->received};
    ssize_t received = stream_receive(caller->stream, &rest, 1);
    if (received < 0 && errno == EAGAIN)
        return STATUS_OK;
    if (received < 0 && errno_is_shortage())
        return fail_to("hear a caller");
    if (received <= 0)
        return send_away(lobby, caller, received ? errno : 0);
    caller->received += received;
    if (caller->received < lobby->greeting_bytes)
        return STATUS_OK;

    struct token shown;
    memcpy(&shown, caller->greeting, sizeof shown);
    if (!tokens_equal(shown, door->token))
        return refuse_token(lobby, caller, door);
    *stream = caller->stream;
    caller->stream = NO_STREAM;
    memcpy(greeting, caller->greeting, lobby->greeting_bytes);
    return STATUS_OK;
}

enum status lobby_take(struct lobby *lobby, const struct door *door, void *greeting,
                       struct stream *stream)
{
    *stream = NO_STREAM;
    for (unsigned seat = 0; seat < LOBBY_SEATS && stream->socket < 0; seat++)
        if (lobby->callers[seat].stream.socket >= 0)
            TRY(hear(lobby, &lobby->callers[seat], door, greeting, stream));
    unsigned seat = seat_to_give(lobby);
    if (stream->socket >= 0 || seat == LOBBY_SEATS)
        return STATUS_OK;

    int socket = -1;
    for (unsigned i = 0; socket < 0 && i < lobby->listener_count; i++)
        socket = accept4(lobby->listeners[i], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct stream accepted = stream_open(socket, door, false);
    if (accepted.socket < 0 && errno_is_shortage())
        return fail_to("accept a call from a rank");
    if (accepted.socket < 0)
        return STATUS_OK;

    wire_configure(socket);
    wire_begin_probes(socket);
    struct caller *caller = &lobby->callers[seat];
    stream_hang_up(&caller->stream);
    *caller = (struct caller){accepted, now_ms(), 0, caller->greeting};
    return hear(lobby, caller, door, greeting, stream);
}
