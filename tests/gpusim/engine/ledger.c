#include "tests/gpusim/engine/ledger.h"

#include <sched.h>
#include <stdio.h>
#include <time.h>

enum {
    LOCKS = 1024,
    TEXTS = 1 << 16,
    TEXT_BYTES = 64 << 20,
    MAX_TEXT = 4096,
    FACTS = 1 << 22,
    MAX_FACTS = 1 << 16, /* in one set */
    SIGNALS = 1 << 21,
    TASKS_PER_QUEUE = 1024,
    TRAFFIC = 1 << 15,
    BUSY = 1,
};

struct queue {
    _Atomic uint64_t state; /* twice its latest task, plus BUSY */
    int gpu;
};

struct ledger {
    _Atomic uint32_t locks[LOCKS + 3];
    _Atomic uint32_t queue_count;
    _Atomic uint32_t traffic_count;
    _Alignas(64) _Atomic uint32_t fact_count;
    _Alignas(64) _Atomic uint32_t signal_count;
    _Alignas(64) struct queue queues[QUEUES];
    struct pairing pairings[GPUSIM_MAX_GPUS][GPUSIM_MAX_GPUS];
    struct event nic;
    uint32_t host_published; /* or 0 */
    size_t host_count;
    struct fact host[MAX_FACTS];
    uint32_t text_count;
    uint32_t text_bytes;
    uint32_t text_offsets[TEXTS]; /* a hash table */
    char texts[TEXT_BYTES];
    struct task_entry tasks[QUEUES][TASKS_PER_QUEUE];
    struct fact facts[FACTS + MAX_FACTS + 1]; /* a set may run past the end of the ring */
    _Alignas(64) struct signal signals[SIGNALS];
    struct traffic traffic[TRAFFIC];
};

enum { HOST_LOCK = LOCKS, TEXT_LOCK, NIC_LOCK };

_Static_assert(sizeof(struct ledger) <= GPUSIM_ENGINE_STATE_BYTES, "the ledger must fit");

static struct ledger *ledger(void)
{
    static _Atomic(struct ledger *) mapped;
    if (!atomic_load_explicit(&mapped, memory_order_relaxed))
        mapped = gpusim_engine_state();
    return mapped;
}

/* The word is odd while held, and changes with every holder. */
static void lock(unsigned index)
{
    enum { PATIENCE_SECONDS = 5 };
    _Atomic uint32_t *word = &ledger()->locks[index];
    uint32_t watched = 0;
    for (time_t since = 0;; sched_yield()) {
        uint32_t state = *word;
        if (state & 1 && state != watched) {
            watched = state;
            since = time(NULL);
        }
        if ((!(state & 1) || time(NULL) - since > PATIENCE_SECONDS) &&
            atomic_compare_exchange_strong(word, &state, (state + 1) | 1))
            return;
    }
}

static void unlock(unsigned index)
{
    _Atomic uint32_t *word = &ledger()->locks[index];
    atomic_store_explicit(word, (*word + 1) & ~1U, memory_order_release);
}

void ledger_lock(uint64_t key)
{
    lock(scramble(key) % LOCKS);
}

void ledger_unlock(uint64_t key)
{
    unlock(scramble(key) % LOCKS);
}

uint32_t ledger_intern(const char *text)
{
    struct ledger *l = ledger();
    struct text wanted = {text, (int)strnlen(text, MAX_TEXT)};
    uint32_t number = text_hash(wanted) % TEXTS;
    lock(TEXT_LOCK);
    while (number == 0 || (l->text_offsets[number] && !text_is(wanted, ledger_text(number))))
        number = (number + 1) % TEXTS;
    if (!l->text_offsets[number]) {
        if (l->text_count < TEXTS / 8 * 7 && l->text_bytes + MAX_TEXT + 2 < TEXT_BYTES) {
            l->text_offsets[number] = l->text_bytes + 1;
            memcpy(l->texts + l->text_bytes + 1, wanted.start, wanted.length);
            l->text_bytes += wanted.length + 1;
            l->text_count++;
        } else {
            number = 0;
        }
    }
    unlock(TEXT_LOCK);
    return number;
}

const char *ledger_text(uint32_t number)
{
    return number ? ledger()->texts + ledger()->text_offsets[number] : "(not recorded)";
}

/* Copies facts. If there are too many, it takes every task in them as wholly known. */
static size_t copy_facts(struct fact *to, struct facts facts)
{
    size_t count = 0;
    for (size_t i = 0; i < facts.count; i++) {
        if (facts.count <= MAX_FACTS)
            to[count++] = facts.items[i];
        else if (count == 0 || to[count - 1].task != facts.items[i].task)
            to[count++] = (struct fact){.task = facts.items[i].task, .block = WHOLE_TASK};
    }
    return count;
}

static bool is_fresh(uint32_t published)
{
    return published && ledger()->fact_count - published < FACTS - FACTS / 8;
}

static uint32_t publish(struct facts facts, uint32_t *published)
{
    struct ledger *l = ledger();
    while (!is_fresh(*published)) {
        uint32_t at = atomic_fetch_add(&l->fact_count, smaller(facts.count, MAX_FACTS) + 1);
        struct fact *header = &l->facts[at % FACTS];
        header->time = copy_facts(header + 1, facts);
        *published = at;
    }
    return *published;
}

uint32_t ledger_publish(struct knowledge *knowledge)
{
    return knowledge ? publish(facts_of(knowledge), &knowledge->published) : 0;
}

bool ledger_fetch(uint32_t published, struct facts *facts)
{
    const struct fact *header = &ledger()->facts[published % FACTS];
    *facts = is_fresh(published) ? (struct facts){header + 1, header->time} : (struct facts){0};
    return facts->items || !published;
}

uint32_t ledger_add_signal(const struct signal *signal)
{
    uint32_t index = 0;
    while (index == 0)
        index = ++ledger()->signal_count;
    struct signal *copy = memcpy(&ledger()->signals[index % SIGNALS], signal, sizeof *signal);
    copy->index = index;
    atomic_thread_fence(memory_order_release);
    return index;
}

struct signal *ledger_signal(uint32_t index)
{
    struct signal *signal = &ledger()->signals[index % SIGNALS];
    return index && signal->index == index ? signal : NULL;
}

uint32_t ledger_latest_signal(void)
{
    return ledger()->signal_count;
}

void signal_replace(_Atomic uint32_t *words, struct signal *signal, uint64_t old)
{
    const struct signal *previous = ledger_signal(words[0]);
    bool continues = previous && previous->size == signal->size && previous->value == old;
    signal->previous = continues ? previous->index : 0;
    signal->is_first = !previous || (previous->size == signal->size && !continues);
    uint32_t index = ledger_add_signal(signal);
    for (size_t i = 0; i * sizeof *words < signal->size; i++)
        atomic_store_explicit(&words[i], index, memory_order_release);
}

struct signal *signal_holding(uint32_t latest, unsigned size, uint64_t value)
{
    enum { MAX_STEPS = 256 };
    struct signal *signal = ledger_signal(latest);
    for (int steps = 0; signal && signal->size == size && steps < MAX_STEPS; steps++) {
        if (signal->value == value)
            return signal;
        if (signal->is_first)
            return NULL;
        signal = ledger_signal(signal->previous);
    }
    return ledger_signal(latest);
}

/* Returns the task after `last` if its queue is idle and belongs to `gpu`, and else 0. */
static uint32_t claim_after(uint32_t last, int gpu)
{
    struct queue *queue = &ledger()->queues[QUEUE_OF(last)];
    uint64_t idle = 2 * (uint64_t)last;
    bool claimed = last && queue->gpu == gpu && QUEUE_OF(last + 1) == QUEUE_OF(last) &&
                   atomic_compare_exchange_strong(&queue->state, &idle, idle + 2 + BUSY);
    return claimed ? last + 1 : 0;
}

static uint32_t claim_queue(int gpu, struct knowledge **start)
{
    struct ledger *l = ledger();
    struct facts known = facts_of(*start);
    uint32_t task = 0;
    for (size_t i = 0; i < known.count && !task; i++)
        if (known.items[i].block == WHOLE_TASK)
            task = claim_after(known.items[i].task, gpu);
    uint32_t fresh = task || l->queue_count >= QUEUES ? QUEUES : l->queue_count++;
    if (fresh < QUEUES) {
        task = (fresh << PLACE_BITS) + 1;
        l->queues[fresh].gpu = gpu;
        l->queues[fresh].state = 2 * (uint64_t)task + BUSY;
    }
    for (size_t i = 0; i < QUEUES && !task; i++) {
        task = claim_after(l->queues[i].state / 2, gpu);
        if (task)
            ledger_learn_start(start, task - 1);
    }
    if (!task)
        gpusim_fatal("the race checker can follow at most %d independent streams", QUEUES);
    return task;
}

static struct task_entry *entry_of(uint32_t task)
{
    return &ledger()->tasks[QUEUE_OF(task)][task % TASKS_PER_QUEUE];
}

struct task_entry *ledger_begin_task(const char *name, int gpu, struct knowledge **start)
{
    uint32_t task = claim_queue(gpu, start);
    struct task_entry *entry = entry_of(task);
    entry->task = 0;
    entry->name = ledger_intern(name);
    entry->start = ledger_publish(*start);
    entry->traffic = 0;
    entry->task = task;
    return entry;
}

void ledger_end_task(uint32_t task)
{
    ledger()->queues[QUEUE_OF(task)].state = 2 * (uint64_t)task;
}

const struct task_entry *ledger_task(uint32_t task)
{
    return entry_of(task)->task == task ? entry_of(task) : NULL;
}

int ledger_gpu_of(uint32_t task)
{
    return ledger()->queues[QUEUE_OF(task)].gpu;
}

void ledger_learn_start(struct knowledge **knowledge, uint32_t task)
{
    const struct task_entry *entry = ledger_task(task);
    struct facts start;
    if (entry && ledger_fetch(entry->start, &start))
        knowledge_learn(knowledge, start);
    else
        ledger_learn_from_host(knowledge);
}

void ledger_learn_from_host(struct knowledge **knowledge)
{
    lock(HOST_LOCK);
    knowledge_learn(knowledge, (struct facts){ledger()->host, ledger()->host_count});
    unlock(HOST_LOCK);
}

void ledger_tell_host(struct facts facts)
{
    struct ledger *l = ledger();
    struct knowledge *joined = NULL;
    lock(HOST_LOCK);
    knowledge_learn(&joined, (struct facts){l->host, l->host_count});
    knowledge_learn(&joined, facts);
    l->host_count = copy_facts(l->host, facts_of(joined));
    l->host_published = 0;
    unlock(HOST_LOCK);
    knowledge_drop(joined);
}

uint32_t ledger_publish_host(void)
{
    struct ledger *l = ledger();
    lock(HOST_LOCK);
    uint32_t published = publish((struct facts){l->host, l->host_count}, &l->host_published);
    unlock(HOST_LOCK);
    return published;
}

struct event ledger_nic_event(void)
{
    struct ledger *l = ledger();
    struct knowledge *start = NULL;
    lock(NIC_LOCK);
    if (!l->nic.task)
        l->nic.task = ledger_begin_task("a NIC", GPUSIM_HOST, &start)->task;
    l->nic.time++;
    struct event event = l->nic;
    unlock(NIC_LOCK);
    knowledge_drop(start);
    return event;
}

struct traffic *ledger_new_traffic(int gpu)
{
    uint32_t index = ++ledger()->traffic_count;
    struct traffic *traffic = memset(&ledger()->traffic[index % TRAFFIC], 0, sizeof *traffic);
    traffic->gpu = gpu;
    traffic->index = index;
    return traffic;
}

struct traffic *ledger_traffic(uint32_t index)
{
    struct traffic *traffic = &ledger()->traffic[index % TRAFFIC];
    return index && traffic->index == index ? traffic : NULL;
}

struct pairing *ledger_pairing(int my_gpu, int their_gpu)
{
    return &ledger()->pairings[my_gpu][their_gpu];
}
