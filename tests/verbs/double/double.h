/* A stand-in for libibverbs and its NICs, described in docs/testing.md. What the manual pages
 * forbid ends the process. What a NIC would report, such as a wrong key, gets its completion or
 * event. */
#ifndef TUTTI_TESTS_VERBS_DOUBLE_DOUBLE_H
#define TUTTI_TESTS_VERBS_DOUBLE_DOUBLE_H

#include "tests/gpusim/nic.h"
#include "tests/verbs/double/control.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum { MAX_DEVICES = 80, MAX_GIDS = 16, PACKET_BYTES = 64 << 10 };

/* A queue pair's number holds the place of its process on the fabric, and its own there. */
enum { MAX_PLACES = 4096, MAX_PAIRS = 4096 };

struct gid {
    union ibv_gid value;
    int version; /* of RoCE, or 0 */
};

struct description {
    char bus_id[32];
    bool roce, down, mute, iwarp, manages_nvlink, no_dmabuf, no_peermem, needs_grh, counts_locked;
    unsigned ports, rate, mtu, max_message, subnet, floating_lid;
    bool has_given_gids;
    struct gid gids[MAX_GIDS];
};

struct device {
    struct ibv_device base;
    struct description is;
    struct usage usage;
    struct traffic unwritten; /* since the last line in VERBS_DOUBLE_COUNTS */
};

struct event {
    struct ibv_async_event base;
    STAILQ_ENTRY(event) next;
};

struct context {
    struct ibv_context base;
    struct device *device;
    unsigned children;
    STAILQ_HEAD(, event) events;
    struct ibv_cq *newest_cq;
    struct ibv_srq *newest_srq;
    struct ibv_qp *newest_qp;
    LIST_ENTRY(context) next;
};

struct domain {
    struct ibv_pd base;
    unsigned children;
};

/* Where a packet comes from or goes to. */
struct station {
    struct gid gid;
    uint32_t pair;
    uint16_t lid;
};

enum packet_kind { PACKET_WRITE, PACKET_ANSWER };

struct header {
    enum packet_kind kind;
    struct station from, to;
    bool global, lost;
    unsigned subnet;
    enum ibv_mtu mtu;
    uint32_t sequence;

    uint64_t life, request; /* which pair of that number wrote it, and for which request */
    enum ibv_wc_status status;

    uint64_t address;
    uint32_t key, bytes, bytes_after, immediate;
    bool has_immediate, wants_answer;
};

struct packet {
    STAILQ_ENTRY(packet) next;
    uint64_t age; /* among hidden ones */
    struct header header;
    char data[];
};

STAILQ_HEAD(packets, packet);

struct memory {
    struct ibv_mr base;
    uint64_t start; /* as the NIC addresses it */
    unsigned access;
    char *view; /* NULL if the simulator has it */
    struct gpusim_nic_memory range;
    size_t locked;
    struct packets hidden; /* until a read flushes them */
    LIST_ENTRY(memory) next;
};

struct completion {
    struct ibv_wc base;
    uint64_t frees; /* once this is polled, so many of its pair's requests have left the queue */
};

struct completions {
    struct ibv_cq base;
    unsigned users;
    atomic_uint count;
    unsigned first;
    struct completion ring[];
};

struct receives {
    struct ibv_srq base;
    unsigned users, capacity, first, count;
    uint64_t ids[];
};

struct request {
    struct ibv_send_wr base;
    struct ibv_sge part;
    uint64_t hidden_before; /* what a read may flush: no more than had come when it was posted */
};

struct pair {
    struct ibv_qp base;
    struct device *device;
    struct ibv_qp_attr attributes;
    uint64_t life;

    struct packets waiting;   /* for a receive */
    struct packets overtaken; /* written only when an immediate forces them, the latest first */

    bool has_turn;
    TAILQ_ENTRY(pair) turn;
    uint32_t depth, bytes_sent; /* of the request that is going out */
    uint64_t freed, finished, sent, posted;
    struct request requests[];
};

/* One lock covers everything. It is held from this statement to the end of the block. */
extern pthread_mutex_t double_lock;
void double_unlock(const int *unused);
#define LOCKED __attribute__((cleanup(double_unlock))) int locked = pthread_mutex_lock(&double_lock)

#define REQUIRE(condition, ...) ((condition) ? (void)0 : refuse(__VA_ARGS__))
_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* control.c */
const char *double_directory(void);
bool call_fails(const char *function); /* sets errno */
void call_plan_failure(const char *function, unsigned nth, int error);
struct device *device_named(const char *name);
void *object_new(size_t bytes);
void object_free(void *object);
void traffic_write(struct device *device);
#define COUNT(device, what, amount) \
    ((device)->usage.traffic.what += (amount), (device)->unwritten.what += (amount))

/* description.c */
extern struct device devices[MAX_DEVICES];
extern unsigned device_count;
void devices_describe(const char *text);
uint16_t device_lid(const struct device *device, unsigned port);
void device_move_gids(struct device *device);

static inline bool device_loses_packets(const struct device *device)
{
    return device->is.down || device->is.mute;
}

/* orders.c */
void orders_start(void);
void orders_give(const char *lines);
bool orders_are_done(void);
void orders_count_packet(void);
void orders_forget_thread(void);

/* context.c */
void event_raise(struct ibv_context *context, struct ibv_async_event event);
void events_forget(struct ibv_context *context, const uint32_t *unacknowledged);
void device_raise(struct device *device, enum ibv_event_type type);
void contexts_forget(void);

/* memory.c */
extern uint64_t hidden_count;
void memory_add_gpu(const struct toy_gpu *gpu);
struct memory *memory_find(const struct ibv_pd *domain, uint32_t key, uint64_t address,
                           uint64_t bytes, unsigned access);
void memory_read(const struct memory *memory, uint64_t address, void *to, size_t bytes);
void memory_write(struct memory *memory, struct packet *packet); /* takes the packet */
void memory_flush(struct memory *memory, uint64_t address, uint64_t hidden_before);
void packets_free(struct packets *packets);

/* queues.c */
int completions_poll(struct ibv_cq *cq, int most, struct ibv_wc *polled);
void completions_add(struct ibv_cq *cq, struct completion completion);
void completions_discard(struct ibv_cq *cq, uint32_t pair);
int receives_post(struct ibv_srq *srq, struct ibv_recv_wr *list, struct ibv_recv_wr **refused);
uint64_t receives_take(struct ibv_srq *srq);

/* pair.c */
extern struct pair *pairs[MAX_PAIRS];
struct pair *pair_find(uint32_t number);
int pair_post(struct ibv_qp *qp, struct ibv_send_wr *list, struct ibv_send_wr **refused);
void pair_finish(struct pair *pair, uint64_t request, enum ibv_wc_status status);
void pair_break(struct pair *pair);

/* requester.c */
void requester_wake(struct pair *pair);
void requester_forget(struct pair *pair);
void requester_reset(void);
bool requester_next(struct packet *packet); /* false if there is nothing to send */
void requester_take_answer(const struct header *answer);

/* responder.c */
void responder_take(struct packet *packet); /* takes the packet */
void responder_write_overtaken(struct pair *pair);
void responder_resume(const struct ibv_srq *srq);

/* fabric.c */
unsigned fabric_join(void); /* returns this process's place */
void thread_launch(void *(*body)(void *), void *argument);
void fabric_wake(void);
void fabric_pause(bool paused);
void fabric_answer(const struct header *write, enum ibv_wc_status status);

#endif
