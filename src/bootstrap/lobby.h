/* A listener, and the callers that have yet to finish a greeting that starts with the right token.
 * Nothing here blocks, so strangers and silent callers delay nobody. */
#ifndef TUTTI_BOOTSTRAP_LOBBY_H
#define TUTTI_BOOTSTRAP_LOBBY_H

#include "src/bootstrap/wire.h"

enum { LOBBY_SEATS = 8, LOBBY_SOCKETS = 1 + MAX_DETOURS + LOBBY_SEATS };

struct lobby;

/* Listens on `*address` and fills in its port. */
enum status lobby_open(union address *address, const struct guard *guard, size_t greeting_bytes,
                       struct lobby **lobby);

/* Listens at the same port on this machine's next best addresses too, as far as it can. */
struct detours lobby_add_detours(struct lobby *lobby, const struct guard *guard);

/* Both do nothing for NULL, and leave it. Only the first stops a forked child's copy from
 * listening, and only the second may be called by that child. */
void lobby_close(struct lobby **lobby);
void lobby_forget(struct lobby **lobby);

/* Fills in what to poll before the next take, and gives the count. That is 0 for NULL. Time
 * alone can free a seat, so no poll should be long. */
unsigned lobby_watch(const struct lobby *lobby, struct pollfd sockets[LOBBY_SOCKETS]);

/* Gives a caller's stream and greeting, or no stream if none is ready. */
enum status lobby_take(struct lobby *lobby, const struct door *door, void *greeting,
                       struct stream *stream);

/* Whether a caller has been turned away for its key, or for its lack of one. */
bool lobby_refused_a_key(const struct lobby *lobby);

#endif
