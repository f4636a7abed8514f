/* What the processes of a run share about order. Its logs are rings: an entry that has been
 * overwritten is so old that the checker takes its task as known, which can only hide a race. */
#ifndef GPUSIM_ENGINE_LEDGER_H
#define GPUSIM_ENGINE_LEDGER_H

#include "tests/gpusim/engine/knowledge.h"
#include "tests/gpusim/gpusim.h"

enum { SCOPES = SCOPE_SYSTEM, MAX_PARTNERS = 2 * GPUSIM_MAX_GPUS };

/* What a write passes on to whoever reads it and then acquires. */
struct released {
    uint32_t facts; /* published, or 0 */
    uint32_t time;  /* up to which the writer's own accesses are covered, or 0 */
};

/* A strong write. The shadow of the written word holds its index. */
struct signal {
    uint32_t index;
    uint32_t previous; /* the write that it replaced, if both have values */
    uint32_t task;
    uint16_t block;
    uint8_t warp;
    uint8_t size; /* of `value`, or 0 where lanes or elements share the entry */
    uint32_t time;
    lanes_t lanes;
    struct released released[SCOPES]; /* to readers in the block, on the GPU, and anywhere */
    uint64_t value;
    uint16_t hops;
    uint16_t fences;
    uint8_t scope;
    bool is_update;
    bool is_first; /* no signal wrote the value that it replaced */
    _Atomic bool seen;
    _Atomic uint8_t stale_reads;
};

struct task_entry {
    _Atomic uint32_t task;
    uint32_t name;
    uint32_t start;   /* what it knew when it began, published */
    uint32_t traffic; /* the index of its struct traffic */
};

/* What one launch moved over links, and the launches of other ranks in the same call. */
struct traffic {
    _Atomic uint32_t index;
    _Atomic bool finished;
    int gpu;
    _Atomic uint32_t partner_count;
    uint32_t partners[MAX_PARTNERS];
    uint64_t sent_to[GPUSIM_MAX_GPUS];
    uint64_t taken_from[GPUSIM_MAX_GPUS];
};

/* The latest launches of two GPUs that talked to each other, by the index of their traffic. */
struct pairing {
    uint32_t mine;
    uint32_t theirs;
    uint32_t theirs_before; /* the latest that talked to a launch before `mine` */
};

/* Locks the stripe of `key`. A lock whose holder seems to have died is taken over. */
void ledger_lock(uint64_t key);
void ledger_unlock(uint64_t key);

/* Keeps a text and returns its number, which is below 2^16. */
uint32_t ledger_intern(const char *text);
const char *ledger_text(uint32_t number);

uint32_t ledger_publish(struct knowledge *knowledge);
/* False if they have been overwritten. The facts must be used at once. */
bool ledger_fetch(uint32_t published, struct facts *facts);

/* Returns the index of the copy. */
uint32_t ledger_add_signal(const struct signal *signal);
/* NULL for 0, or if it has been overwritten. */
struct signal *ledger_signal(uint32_t index);
uint32_t ledger_latest_signal(void);

/* Adds a signal with a value and enters it in the shadow of its words, which held `old`. This comes
 * before the write itself, so a reader always finds the signal for the value that it has read. */
void signal_replace(_Atomic uint32_t *words, struct signal *signal, uint64_t old);
/* From the latest signal of a word, finds the one that wrote `value`. NULL if none did, as for a
 * read that the first has overtaken; the latest if their sizes or their age leave that unknown. */
struct signal *signal_holding(uint32_t latest, unsigned size, uint64_t value);

/* Puts a new task on a queue whose last task is in `start`, adding that one if no such is free. */
struct task_entry *ledger_begin_task(const char *name, int gpu, struct knowledge **start);
void ledger_end_task(uint32_t task);
/* NULL if it has been overwritten. */
const struct task_entry *ledger_task(uint32_t task);
int ledger_gpu_of(uint32_t task);
/* Adds what a task knew when it began. */
void ledger_learn_start(struct knowledge **knowledge, uint32_t task);

/* What host threads have seen finish, or have been told by a release. */
void ledger_tell_host(struct facts facts);
void ledger_learn_from_host(struct knowledge **knowledge);
uint32_t ledger_publish_host(void);

/* All NICs are one task that never ends, with a later time for each access. */
struct event ledger_nic_event(void);

struct traffic *ledger_new_traffic(int gpu);
struct traffic *ledger_traffic(uint32_t index);
struct pairing *ledger_pairing(int my_gpu, int their_gpu);

#endif
