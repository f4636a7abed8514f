#include "src/comm/descriptors.h"

#include "src/base/identifiers.h"
#include "src/base/log.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/resource.h>

/* For calls that cross, the watch's inquiries and the next rendezvous. */
enum { PASSING_DESCRIPTORS = 64 };

/* A connection is named after the hubs at its ends, so those that are shared have one name. */
struct booking {
    LIST_ENTRY(booking) link;
    uint64_t *names;
    size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, booking) bookings;
static bool has_warned;

static size_t count_open(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* Gives the limit. The program opens files too, so it gets as many again. A hard limit can be so
 * high that programs which go through all descriptors would crawl under it. */
static size_t make_room(size_t needed)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return SIZE_MAX;
    struct rlimit raised = {smaller(2 * (needed + PASSING_DESCRIPTORS), limit.rlim_max),
                            limit.rlim_max};
    if (needed + PASSING_DESCRIPTORS <= limit.rlim_cur || raised.rlim_cur <= limit.rlim_cur ||
        setrlimit(RLIMIT_NOFILE, &raised) != 0)
        return limit.rlim_cur;
    log_line(LOG_INFO, "The limit on open descriptors is raised from %zu to %zu.",
             (size_t)limit.rlim_cur, (size_t)raised.rlim_cur);
    return raised.rlim_cur;
}

static int compare_names(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* Without memory it counts none as shared. */
static size_t count_distinct(size_t total)
{
    uint64_t *names = calloc(total + 1, sizeof *names), *end = names;
    if (!names)
        return total;
    const struct booking *booking;
    LIST_FOREACH (booking, &bookings, link)
        for (size_t i = 0; i < booking->count; i++)
            *end++ = booking->names[i];
    qsort(names, total, sizeof *names, compare_names);
    size_t distinct = 0;
    for (size_t i = 0; i < total; i++)
        distinct += i == 0 || names[i] != names[i - 1];
    free(names);
    return distinct;
}

/* A link that will share a connection still begins with a call of its own. The soft limit allows
 * for all of those at once, and the warning for one booking's. */
static void weigh_bookings(void)
{
    size_t open = count_open(), total = 0, longest = 0;
    const struct booking *booking;
    LIST_FOREACH (booking, &bookings, link) {
        total += booking->count;
        longest = larger(longest, booking->count);
    }
    size_t allowed = make_room(open + total);
    if (open + total <= allowed || has_warned)
        return;
    size_t needed = open + smaller(total, count_distinct(total) + longest);
    has_warned = needed > allowed;
    if (has_warned)
        log_line(
            LOG_WARNING,
            "If every rank talks to every other, this process needs about %zu descriptors, "
            "but it may have only %zu. Raise `ulimit -Hn`, or use fewer communicators or NICs.",
            needed, allowed);
}

static enum status book(struct booking **kept, const struct cluster *cluster, uint32_t rank,
                        const struct network_address *addresses)
{
    if (!*kept) {
        *kept = calloc(1, sizeof **kept);
        if (!*kept)
            return fail_out_of_memory();
        LIST_INSERT_HEAD(&bookings, *kept, link);
    }
    struct booking *booking = *kept;
    uint64_t *names = reallocarray(booking->names, booking->count + cluster->ranks, sizeof *names);
    if (!names)
        return fail_out_of_memory();
    booking->names = names;
    for (uint32_t peer = 0; peer < cluster->ranks; peer++) {
        uint64_t ends[] = {addresses[rank].hub, addresses[peer].hub};
        if (cluster->seats[peer].domain != cluster->seats[rank].domain)
            names[booking->count++] = digest_of(ends, sizeof ends);
    }
    weigh_bookings();
    return STATUS_OK;
}

enum status descriptors_book(struct booking **booking, const struct cluster *cluster, uint32_t rank,
                             const struct network_address *addresses)
{
    pthread_mutex_lock(&lock);
    enum status status = book(booking, cluster, rank, addresses);
    pthread_mutex_unlock(&lock);
    return status;
}

void descriptors_unbook(struct booking *booking)
{
    if (!booking)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(booking, link);
    pthread_mutex_unlock(&lock);
    free(booking->names);
    free(booking);
}
