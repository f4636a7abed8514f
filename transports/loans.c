#include "transports/loans.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

enum { PATIENT_MS = 1000, HURRIED_MS = 100, NAP_MS = 1 };

struct loan {
    LIST_ENTRY(loan) link;
    struct context context;
    pthread_t maker;
    uint64_t family;
    char *address;
    uint64_t buffer_id;
    int watch; /* the reading end of the pipe */
    bool closed;
};

static LIST_HEAD(, loan) loans;
static pthread_mutex_t loans_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_returned(const struct loan *loan)
{
    return poll(&(struct pollfd){.fd = loan->watch}, 1, 0) > 0;
}

static void release(struct loan *loan)
{
    struct visit visit;
    /* The program may have ended the context since, and the address may then be another's. */
    if (driver_buffer_id(loan->address) == loan->buffer_id &&
        context_enter_relaxed(&loan->context, &visit) == STATUS_OK) {
        driver.cuMemFree((CUdeviceptr)loan->address);
        context_leave(&visit);
    }
    context_close(&loan->context);
    close(loan->watch);
    free(loan);
}

static bool is_sibling(const struct loan *loan, const struct mapping *mapping)
{
    return loan->family == mapping->family && pthread_equal(loan->maker, mapping->maker);
}

/* Freeing waits for a GPU's kernels. The caller may wait for its own GPU's, and for those where its
 * thread has just ended other ranks of the communicator. Any other kernel might be waiting for the
 * caller. */
static struct loan *take_returned(const struct mapping *mapping)
{
    struct loan *loan;
    pthread_mutex_lock(&loans_lock);
    LIST_FOREACH (loan, &loans, link)
        if (loan->closed && is_returned(loan) &&
            (loan->context.handle == mapping->context->handle || is_sibling(loan, mapping)))
            break;
    if (loan)
        LIST_REMOVE(loan, link);
    pthread_mutex_unlock(&loans_lock);
    return loan;
}

static void release_returned(const struct mapping *mapping)
{
    for (struct loan *loan; (loan = take_returned(mapping));)
        release(loan);
}

enum status loan_open(const struct mapping *mapping, char *address, struct loan **loan, int *lease)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_to("make a pipe");
    struct loan *made = calloc(1, sizeof *made);
    enum status status =
        made ? context_share(mapping->context, &made->context) : fail_out_of_memory();
    if (status != STATUS_OK) {
        close(ends[0]);
        close(ends[1]);
        free(made);
        return status;
    }
    made->maker = mapping->maker;
    made->family = mapping->family;
    made->address = address;
    made->buffer_id = driver_buffer_id(address);
    made->watch = ends[0];
    pthread_mutex_lock(&loans_lock);
    LIST_INSERT_HEAD(&loans, made, link);
    pthread_mutex_unlock(&loans_lock);
    *loan = made;
    *lease = ends[1];
    return STATUS_OK;
}

/* A thread that has made several ranks may end them one by one, so it waits only with the last. */
static bool is_worth_waiting(const struct mapping *mapping)
{
    const struct loan *loan;
    bool any = false, all_closed = true;
    pthread_mutex_lock(&loans_lock);
    LIST_FOREACH (loan, &loans, link) {
        if (is_sibling(loan, mapping)) {
            any = true;
            all_closed &= loan->closed;
        }
    }
    pthread_mutex_unlock(&loans_lock);
    return any && all_closed;
}

void loan_close(const struct mapping *mapping, struct loan *loan)
{
    pthread_mutex_lock(&loans_lock);
    loan->closed = true;
    pthread_mutex_unlock(&loans_lock);

    int64_t until_ms = now_ms() + (mapping->hurried ? HURRIED_MS : PATIENT_MS);
    release_returned(mapping);
    while (is_worth_waiting(mapping) && now_ms() < until_ms) {
        poll(NULL, 0, NAP_MS);
        release_returned(mapping);
    }
}
