#include "transports/proxy/proxy.h"

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/topo/rails.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    IDLE_ROUNDS_BEFORE_YIELDING = 4,
    NAP_NANOSECONDS = 50000,
    TIMER_SLACK_NANOSECONDS = 10000,
    /* Peers that connect or take their leave wait this long for a rank that has no work. */
    SLEEP_NANOSECONDS = 50000000,
    FAREWELL_MS = 5000,
    HURRIED_FAREWELL_MS = 100,
    FAREWELL_NAP_MICROSECONDS = 500,
};

struct proxy {
    LIST_ENTRY(proxy) link;
    struct nic nic;
    pid_t process; /* a forked child has none of its parent's threads */
    unsigned users;
    pthread_t thread;

    pthread_mutex_t lock; /* over the shifts, and held while the thread works on them */
    atomic_uint visitors; /* who want the lock, and whom the thread lets go first */
    LIST_HEAD(, shift) shifts;

    sem_t alarm;
    atomic_bool asleep, dismissed;
};

static LIST_HEAD(, proxy) proxies;
static pthread_mutex_t proxies_lock = PTHREAD_MUTEX_INITIALIZER;

struct survey {
    bool moved;
    enum outlook outlook;
    uint32_t spin_ms;
};

static bool is_busy(const struct shift *shift)
{
    return shift->porter ? porter_is_busy(shift->porter) : clerk_is_busy(shift->clerk);
}

static struct survey work_once(struct proxy *proxy)
{
    struct survey survey = {0};
    struct shift *shift;
    while (proxy->visitors > 0)
        sched_yield();
    pthread_mutex_lock(&proxy->lock);
    LIST_FOREACH (shift, &proxy->shifts, link) {
        if (pthread_mutex_trylock(&shift->duty) != 0)
            continue;
        enum outlook outlook = shift->outlook(shift->owner);
        survey.moved |=
            shift->porter ? porter_work(shift->porter, outlook) : clerk_work(shift->clerk, outlook);
        survey.outlook = larger(survey.outlook, is_busy(shift) ? OUTLOOK_WORK : outlook);
        survey.spin_ms = larger(survey.spin_ms, shift->spin_ms);
        pthread_mutex_unlock(&shift->duty);
    }
    pthread_mutex_unlock(&proxy->lock);
    return survey;
}

static void rest(struct proxy *proxy, long nanoseconds)
{
    enum { SECOND = 1000000000 };
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + nanoseconds) / SECOND;
    until.tv_nsec = (until.tv_nsec + nanoseconds) % SECOND;
    sem_clockwait(&proxy->alarm, CLOCK_MONOTONIC, &until);
}

static void *run_proxy(void *argument)
{
    struct proxy *proxy = argument;
    pthread_setname_np(pthread_self(), "tutti-proxy");
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NANOSECONDS);
    failure_hush(true); /* a link that ends is a failure only to a clerk that needs it */
    rails_move_near(&proxy->nic);
    int64_t spin_until = 0;
    for (uint32_t idle_rounds = 0; !proxy->dismissed;) {
        /* A waker changes the outlook and then reads this flag. We set the flag and then survey
         * once more, so one of us sees the other. */
        bool may_rest = proxy->asleep;
        struct survey survey = work_once(proxy);
        if (survey.outlook == OUTLOOK_WORK || (survey.moved && survey.outlook == OUTLOOK_GRAPHS))
            spin_until = now_ms() + survey.spin_ms;
        bool stays_up = survey.moved || survey.outlook == OUTLOOK_WORK || now_ms() < spin_until;
        idle_rounds = survey.moved ? 0 : idle_rounds + 1;
        if (may_rest == stays_up)
            proxy->asleep = !stays_up;
        else if (may_rest)
            rest(proxy, survey.outlook == OUTLOOK_GRAPHS ? NAP_NANOSECONDS : SLEEP_NANOSECONDS);
        else if (idle_rounds > IDLE_ROUNDS_BEFORE_YIELDING)
            sched_yield(); /* costs little where nobody else wants the core */
    }
    return NULL;
}

static void wake(struct proxy *proxy)
{
    if (proxy->asleep && atomic_exchange(&proxy->asleep, false))
        sem_post(&proxy->alarm);
}

void proxy_wake(const struct shift *shift)
{
    wake(shift->proxy);
}

void proxy_take_over(struct shift *shift)
{
    pthread_mutex_lock(&shift->duty);
    failure_set_aside(true);
}

static bool has_ended(const struct shift *shift)
{
    return shift->outlook(shift->owner) == OUTLOOK_ENDED;
}

/* A buffer that has been lent is work for this very thread, and asking the network would only keep
 * it from that. What is queued meanwhile leaves together. */
bool proxy_stand_in(struct shift *shift)
{
    if (has_ended(shift))
        return clerk_work(shift->clerk, OUTLOOK_ENDED);
    return clerk_lend(shift->clerk) || clerk_work(shift->clerk, OUTLOOK_WORK);
}

/* Only a call that was cut short leaves tickets open. */
void proxy_hand_back(struct shift *shift)
{
    if (!has_ended(shift))
        clerk_lend(shift->clerk);
    bool unfinished = is_busy(shift);
    failure_set_aside(false);
    pthread_mutex_unlock(&shift->duty);
    if (unfinished)
        wake(shift->proxy);
}

static void free_proxy(struct proxy *proxy)
{
    sem_destroy(&proxy->alarm);
    pthread_mutex_destroy(&proxy->lock);
    free(proxy);
}

static enum status find_or_start(const struct nic *nic, struct proxy **found)
{
    LIST_FOREACH (*found, &proxies, link)
        if ((*found)->process == getpid() && (*found)->nic.port == nic->port &&
            strcmp((*found)->nic.name, nic->name) == 0)
            return STATUS_OK;

    struct proxy *proxy = calloc(1, sizeof *proxy);
    if (!proxy)
        return fail_out_of_memory();
    proxy->nic = *nic;
    proxy->process = getpid();
    pthread_mutex_init(&proxy->lock, NULL);
    sem_init(&proxy->alarm, 0, 0);
    enum status status = thread_start(run_proxy, proxy, &proxy->thread);
    if (status != STATUS_OK) {
        free_proxy(proxy);
        return status;
    }
    LIST_INSERT_HEAD(&proxies, proxy, link);
    *found = proxy;
    return STATUS_OK;
}

static void visit(struct proxy *proxy)
{
    proxy->visitors++;
    pthread_mutex_lock(&proxy->lock);
    proxy->visitors--;
}

enum status proxy_join(struct shift *shift, const struct nic *nic)
{
    struct proxy *proxy;
    pthread_mutex_lock(&proxies_lock);
    enum status status = find_or_start(nic, &proxy);
    if (status == STATUS_OK)
        proxy->users++;
    pthread_mutex_unlock(&proxies_lock);
    if (status != STATUS_OK)
        return status;

    pthread_mutex_init(&shift->duty, NULL);
    visit(proxy);
    LIST_INSERT_HEAD(&proxy->shifts, shift, link);
    pthread_mutex_unlock(&proxy->lock);
    shift->proxy = proxy;
    return STATUS_OK;
}

/* With the lock. */
static void take_leave(struct shift *shift, int64_t most_ms)
{
    struct proxy *proxy = shift->proxy;
    if (shift->porter)
        porter_take_leave(shift->porter);
    else
        clerk_take_leave(shift->clerk);
    wake(proxy);
    for (int64_t end = now_ms() + most_ms; is_busy(shift) && now_ms() < end;) {
        pthread_mutex_unlock(&proxy->lock);
        usleep(FAREWELL_NAP_MICROSECONDS);
        visit(proxy);
    }
}

void proxy_leave(struct shift *shift, bool hurry)
{
    struct proxy *proxy = shift->proxy;
    visit(proxy);
    take_leave(shift, hurry ? HURRIED_FAREWELL_MS : FAREWELL_MS);
    LIST_REMOVE(shift, link);
    pthread_mutex_unlock(&proxy->lock);
    pthread_mutex_destroy(&shift->duty);
    shift->proxy = NULL;

    pthread_mutex_lock(&proxies_lock);
    bool last = --proxy->users == 0;
    if (last)
        LIST_REMOVE(proxy, link);
    pthread_mutex_unlock(&proxies_lock);
    if (!last)
        return;
    proxy->dismissed = true;
    sem_post(&proxy->alarm);
    pthread_join(proxy->thread, NULL);
    free_proxy(proxy);
}
