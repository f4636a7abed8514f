/* The state of a hub. hub.c opens and closes it, circuit.c puts circuits on trunks, and trunk.c
 * moves their frames. The hub's lock guards its trunks, circuits and subscribers. */
#ifndef TUTTI_TRANSPORTS_NETWORK_TRUNK_H
#define TUTTI_TRANSPORTS_NETWORK_TRUNK_H

#include "transports/network/hub.h"
#include "transports/network/put_queue.h"

#include <pthread.h>

enum { INBOX_BYTES = TLS_RECORD_BYTES };

/* A callee that sleeps answers within 50 ms, and one that takes longer may be stopped or gone. */
enum { FOUNDING_MS = 500 };

/* All but a put are notices, which have no data. */
enum frame_kind { FRAME_PUT, FRAME_JOINED, FRAME_GIVEN_UP, FRAME_CLOSED };

struct frame_header {
    uint64_t to;
    uint32_t bytes, signal;
    uint32_t circuit, kind;
};

struct outgoing {
    STAILQ_ENTRY(outgoing) link;
    struct frame_header header;
    char *data;
    struct circuit *circuit; /* with none, the data is the frame's own */
    void *cookie;
};

struct circuit {
    struct hub *hub;
    struct trunk *trunk;          /* or NULL */
    LIST_ENTRY(circuit) on_trunk; /* or with `is_founding`, among the hub's founders */
    bool is_founding;
    uint64_t far_hub;
    int64_t proposed_ms;
    uint32_t number;
    uint64_t new_trunk; /* a callee's name for the one that its call is to become, or 0 */
    int ending;

    struct subscriber *subscriber; /* or NULL */
    struct link *link;
    struct put_queue news; /* those with a cookie have been sent, and the others are signals */
    bool is_listed;
    TAILQ_ENTRY(circuit) with_news;
};

struct trunk {
    struct hub *hub;
    LIST_ENTRY(trunk) in_hub;
    uint64_t name, far_hub;
    struct stream stream;
    LIST_HEAD(, circuit) circuits;
    uint32_t next_number; /* odd at one end and even at the other */
    bool has_ended;

    STAILQ_HEAD(, outgoing) frames;
    size_t written; /* of the first frame */
    enum { OUTPUT_IDLE, OUTPUT_READY, OUTPUT_FULL, OUTPUT_SHUT } output;
    TAILQ_ENTRY(trunk) among_ready;
    int write_error;

    struct frame_header arriving; /* once whole, it describes the data that is still to come */
    size_t header_bytes;
    struct circuit *addressee; /* or NULL, to discard that data */
};

struct hub {
    LIST_ENTRY(hub) among_shared;
    struct hub_key key;
    struct guard guard; /* the key's */
    pid_t process;      /* a forked child has none of its parent's connections */
    unsigned users;
    uint64_t name;

    pthread_mutex_t lock;
    int epoll;
    uint64_t names_given;
    LIST_HEAD(, trunk) trunks;
    LIST_HEAD(, circuit) founders; /* whose calls had no trunk to propose, the newest first */
    TAILQ_HEAD(, trunk) ready;     /* those with frames, whose sockets may have room */
    size_t ready_count;

    /* One read brings many small puts through here. The bulk of a large one goes past it. */
    char inbox[INBOX_BYTES];
};

/* Takes the stream, whatever comes of it. */
enum status trunk_open(struct hub *hub, struct stream stream, struct trunk **trunk);
void trunk_close(struct trunk *trunk);

struct circuit *trunk_find_circuit(struct trunk *trunk, uint32_t number);

/* Only queues. False without memory. */
bool trunk_queue(struct trunk *trunk, struct outgoing frame);

/* Sends it at once if there is room. */
void trunk_notify(struct trunk *trunk, uint32_t number, enum frame_kind kind);

/* Afterwards no frame that comes or goes refers to the circuit or its region. */
void trunk_forget_circuit(struct trunk *trunk, const struct circuit *circuit);

/* Leaves the last word to the reads, which first deliver what did arrive. */
void trunk_shut(struct trunk *trunk, int error);

void trunk_receive(struct trunk *trunk);
void trunks_work(struct hub *hub);

/* Puts a circuit on its subscriber's list, if it has news. */
void circuit_list(struct circuit *circuit);

#endif
