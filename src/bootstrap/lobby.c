#include "src/bootstrap/lobby.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct caller {
    int socket;
    size_t received;
    char *greeting;
};

struct lobby {
    int listener;
    size_t greeting_bytes;
    unsigned seated; /* ever, which tells whose seat is the oldest */
    struct caller callers[LOBBY_SEATS];
    char greetings[];
};

enum status lobby_open(union address *address, size_t greeting_bytes, struct lobby **opened)
{
    struct lobby *lobby = malloc(sizeof *lobby + LOBBY_SEATS * greeting_bytes);
    if (!lobby)
        return fail_out_of_memory();
    *lobby = (struct lobby){.greeting_bytes = greeting_bytes};
    for (unsigned seat = 0; seat < LOBBY_SEATS; seat++)
        lobby->callers[seat] = (struct caller){-1, 0, lobby->greetings + seat * greeting_bytes};

    enum status status = wire_listen(address, &lobby->listener);
    /* The kernel keeps callers until they speak, so a slow rank needs no seat, and loses none. */
    if (status == STATUS_OK)
        setsockopt(lobby->listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){WIRE_CALL_SECONDS},
                   sizeof(int));
    else
        lobby_close(&lobby);
    *opened = lobby;
    return status;
}

void lobby_close(struct lobby **lobby)
{
    if (*lobby)
        wire_hang_up(&(*lobby)->listener);
    lobby_forget(lobby);
}

void lobby_forget(struct lobby **lobby)
{
    struct pollfd sockets[LOBBY_SOCKETS];
    for (unsigned count = lobby_watch(*lobby, sockets); count-- > 0;)
        if (sockets[count].fd >= 0)
            close(sockets[count].fd);
    free(*lobby);
    *lobby = NULL;
}

unsigned lobby_watch(const struct lobby *lobby, struct pollfd sockets[LOBBY_SOCKETS])
{
    if (!lobby)
        return 0;
    unsigned count = 0;
    sockets[count++] = (struct pollfd){lobby->listener, POLLIN, 0};
    for (unsigned seat = 0; seat < LOBBY_SEATS; seat++)
        if (lobby->callers[seat].socket >= 0)
            sockets[count++] = (struct pollfd){lobby->callers[seat].socket, POLLIN, 0};
    return count;
}

/* Gives the socket of a caller that has now shown itself to be genuine, or -1. */
static int hear(const struct lobby *lobby, struct caller *caller, struct token token,
                void *greeting)
{
    ssize_t received = recv(caller->socket, caller->greeting + caller->received,
                            lobby->greeting_bytes - caller->received, 0);
    caller->received += received > 0 ? received : 0;
    if (received < 0 ? errno == EAGAIN : received > 0 && caller->received < lobby->greeting_bytes)
        return -1;

    struct token shown;
    memcpy(&shown, caller->greeting, sizeof shown);
    if (received <= 0 || !tokens_equal(shown, token)) {
        wire_hang_up(&caller->socket);
        return -1;
    }
    int socket = caller->socket;
    caller->socket = -1;
    memcpy(greeting, caller->greeting, lobby->greeting_bytes);
    wire_configure(socket);
    return socket;
}

enum status lobby_take(struct lobby *lobby, struct token token, void *greeting, int *socket)
{
    *socket = -1;
    for (unsigned seat = 0; seat < LOBBY_SEATS && *socket < 0; seat++)
        if (lobby->callers[seat].socket >= 0)
            *socket = hear(lobby, &lobby->callers[seat], token, greeting);
    if (*socket >= 0)
        return STATUS_OK;

    int accepted = accept4(lobby->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (accepted < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS))
        return fail(STATUS_SYSTEM, "Cannot accept a call from a rank: %m. Raise `ulimit -n`.");
    if (accepted < 0)
        return STATUS_OK;

    /* A new caller replaces the oldest, so strangers cannot keep a rank out. */
    struct caller *caller = &lobby->callers[lobby->seated % LOBBY_SEATS];
    wire_hang_up(&caller->socket);
    caller->socket = accepted;
    caller->received = 0;
    *socket = hear(lobby, caller, token, greeting);
    lobby->seated += caller->socket >= 0;
    return STATUS_OK;
}
