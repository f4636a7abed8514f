#include "src/comm/health/watch.h"

#include "src/base/thread.h"
#include "src/comm/health/bulletins.h"
#include "src/comm/health/checkup.h"
#include "src/comm/health/diagnosis.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    ROUND_MS = 200,
    URGENT_ROUND_MS = 20,
    FAREWELL_MS = 200,
    MOST_SOCKETS = 1024, /* any more are only looked at each round */
};

/* A thread and its descriptors. One that is ending may overlap with the next. */
struct watcher {
    pthread_t thread;
    int bell, probe[2], listener;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct patients patients;
static struct watcher *on_duty;

/* ---- The thread ---- */

static void ring(const struct watcher *watcher)
{
    eventfd_write(watcher->bell, 1);
}

/* Gives the time until the next round at the latest. */
static int make_round(const struct watcher *watcher, struct pollfd *sockets, size_t *count)
{
    int pause_ms = ROUND_MS;
    struct patient *patient;
    LIST_FOREACH (patient, &patients, link) {
        checkup_read_reports(patient, watcher->probe);
        checkup(&patients, patient);
        *count += checkup_watch(patient, sockets + *count, MOST_SOCKETS - *count);
        if (checkup_is_urgent(patient))
            pause_ms = URGENT_ROUND_MS;
    }
    return pause_ms;
}

static void *keep_watch(void *argument)
{
    const struct watcher *watcher = argument;
    struct pollfd sockets[MOST_SOCKETS];
    bool has_caller = false;
    failure_hush(true);
    pthread_mutex_lock(&lock);
    while (on_duty == watcher) {
        size_t count = 2;
        int pause_ms = make_round(watcher, sockets, &count);
        bool listens = !has_caller || bulletins_serve(watcher->listener, &patients);
        pthread_mutex_unlock(&lock);

        sockets[0] = (struct pollfd){watcher->bell, POLLIN, 0};
        sockets[1] = (struct pollfd){listens ? watcher->listener : -1, POLLIN, 0};
        if (poll(sockets, count, pause_ms) < 0)
            poll(NULL, 0, pause_ms);
        has_caller = sockets[1].revents;
        if (sockets[0].revents)
            eventfd_read(watcher->bell, &(eventfd_t){0});
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void close_watcher(struct watcher *watcher)
{
    const int descriptors[] = {watcher->bell, watcher->probe[0], watcher->probe[1],
                               watcher->listener};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(watcher);
}

static enum status start_watcher(void)
{
    struct watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return fail_out_of_memory();
    *watcher = (struct watcher){.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), {-1, -1}, -1};
    enum status status = STATUS_OK;
    if (watcher->bell < 0 || pipe2(watcher->probe, O_CLOEXEC | O_NONBLOCK) != 0) {
        status = fail(STATUS_SYSTEM, "Cannot open a pipe or an eventfd: %m. Raise `ulimit -n`.");
    } else {
        watcher->listener = bulletins_listen();
        status = thread_start(keep_watch, watcher, &watcher->thread);
    }
    if (status == STATUS_OK)
        on_duty = watcher;
    else
        close_watcher(watcher);
    return status;
}

/* ---- Forks. A child has no thread, and must not keep its parent's sockets open. ---- */

static void stop_inquiries(struct patient *patient)
{
    patient_drop_suspects(patient);
    herald_close(patient->herald);
    patient->herald = NULL;
}

static void before_fork(void)
{
    struct patient *patient;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (patient, &patients, link)
        pthread_mutex_lock(&patient->comm->mailbox.lock);
}

static void after_fork(void)
{
    struct patient *patient;
    LIST_FOREACH (patient, &patients, link)
        pthread_mutex_unlock(&patient->comm->mailbox.lock);
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    after_fork();
    for (struct patient *patient; (patient = LIST_FIRST(&patients));) {
        stop_inquiries(patient);
        mailbox_forget(&patient->comm->mailbox);
        patient->comm->patient = NULL;
        LIST_REMOVE(patient, link);
    }
    if (on_duty)
        close_watcher(on_duty);
    on_duty = NULL;
}

static void follow_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* ---- Communicators ---- */

static void free_patient(struct patient *patient)
{
    journal_close(&patient->journal);
    free(patient->identities);
    free(patient);
}

static enum status take_in(struct patient *patient, struct bootstrap *bootstrap)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct identity own = {.process = getpid()};
    gethostname(own.host, sizeof own.host - 1);
    TRY(journal_open(&patient->journal, bootstrap->ranks,
                     patient->comm->profile.settings.values[SETTING_MATCH_EMPTY_CALLS]));
    patient->identities = calloc(bootstrap->ranks, sizeof own);
    if (!patient->identities)
        return fail_out_of_memory();
    TRY(bootstrap_allgather(bootstrap, &own, patient->identities, sizeof own));

    pthread_once(&once, follow_forks);
    pthread_mutex_lock(&lock);
    enum status status = on_duty ? STATUS_OK : start_watcher();
    if (status == STATUS_OK) {
        LIST_INSERT_HEAD(&patients, patient, link);
        patient->comm->patient = patient;
        ring(on_duty);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

enum status watch_admit(struct comm *comm, struct bootstrap *bootstrap)
{
    struct patient *patient = calloc(1, sizeof *patient);
    if (!patient)
        return fail_out_of_memory();
    patient->comm = comm;
    patient->name = digest_of(&bootstrap->token, sizeof bootstrap->token) >> 32;
    patient->doubt.rank = NO_RANK;
    enum status status = take_in(patient, bootstrap);
    if (status != STATUS_OK)
        free_patient(patient);
    return status;
}

struct journal *watch_journal(const struct comm *comm)
{
    struct patient *patient = comm->patient;
    return patient ? &patient->journal : NULL;
}

void watch_lose_link(struct comm *comm, uint32_t peer, enum status status)
{
    pthread_mutex_lock(&lock);
    if (comm->patient) {
        diagnose_lost_link(comm->patient, peer, status);
        ring(on_duty);
    }
    pthread_mutex_unlock(&lock);
}

/* With the lock, which it lets go meanwhile. Another thread may then discharge the patient. */
static bool linger(const struct comm *comm, int64_t until_ms)
{
    pthread_mutex_unlock(&lock);
    poll(NULL, 0, 1);
    pthread_mutex_lock(&lock);
    return comm->patient && now_ms() < until_ms;
}

/* Others may have data where this rank's last calls had none. The next rank that answers is told,
 * and it tells all if so. */
static void leave_legacy(const struct comm *comm, int64_t until_ms)
{
    struct query query = {comm->options.rank, .legacy = journal_empties(watch_journal(comm))};
    for (uint32_t step = 1; query.legacy.count > 0 && step < comm->options.ranks; step++) {
        struct inquiry inquiry;
        inquiry_begin(&inquiry, &comm->mailbox, (query.from + step) % comm->options.ranks, &query);
        enum outcome outcome;
        while ((outcome = inquiry_advance(&inquiry)) == OUTCOME_PENDING && linger(comm, until_ms))
            continue;
        inquiry_end(&inquiry);
        if (outcome == OUTCOME_PENDING || now_ms() >= until_ms ||
            (outcome == OUTCOME_ANSWERED && inquiry.reply.standing != STANDING_LEFT))
            return;
    }
}

void watch_retire(struct comm *comm)
{
    const struct failure *untold = comm->broken ? &comm->breakage : &comm->failed_launch;
    int64_t until_ms = now_ms() + FAREWELL_MS;
    pthread_mutex_lock(&lock);
    if (comm->patient && untold->status != STATUS_OK)
        patient_fail(comm->patient, untold, NO_RANK);
    if (comm->patient)
        comm->patient->retired = true;
    if (comm->patient && !comm->revoked)
        leave_legacy(comm, until_ms);
    for (bool stays = comm->patient; stays && comm->patient->herald; stays = linger(comm, until_ms))
        ring(on_duty);
    pthread_mutex_unlock(&lock);
}

void watch_discharge(struct comm *comm)
{
    struct patient *patient = comm->patient;
    if (!patient)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(patient, link);
    stop_inquiries(patient);
    comm->patient = NULL;
    /* Until its poll returns, the thread keeps the mailbox listening. */
    ring(on_duty);
    struct watcher *ending = LIST_EMPTY(&patients) ? on_duty : NULL;
    if (ending)
        on_duty = NULL;
    pthread_mutex_unlock(&lock);
    free_patient(patient);
    if (ending) {
        pthread_join(ending->thread, NULL);
        close_watcher(ending);
    }
}
