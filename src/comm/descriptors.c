#include "src/comm/descriptors.h"

#include "src/base/log.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/resource.h>

/* For calls that cross, the watch's inquiries and the next rendezvous. */
enum { PASSING_DESCRIPTORS = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t booked;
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

/* The program opens files too, so it gets as many again. A hard limit can be so high that
 * programs which go through all descriptors would crawl under it. */
static void make_room(size_t needed)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || needed + PASSING_DESCRIPTORS <= limit.rlim_cur)
        return;
    struct rlimit raised = {smaller(2 * (needed + PASSING_DESCRIPTORS), limit.rlim_max),
                            limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0) {
        log_line(LOG_INFO, "The limit on open descriptors is raised from %zu to %zu.",
                 (size_t)limit.rlim_cur, (size_t)raised.rlim_cur);
        limit = raised;
    }
    if (needed <= limit.rlim_cur || has_warned)
        return;
    log_line(LOG_WARNING,
             "If every rank talks to every other, this process needs up to %zu descriptors, but it "
             "may have only %zu. Raise `ulimit -Hn`, or use fewer communicators or NICs.",
             needed, (size_t)limit.rlim_cur);
    has_warned = true;
}

size_t descriptors_book(const struct cluster *cluster, uint32_t rank, uint32_t nics)
{
    size_t peers = cluster->ranks - cluster_domain_size(cluster, cluster->seats[rank].domain);
    pthread_mutex_lock(&lock);
    booked += peers * nics;
    make_room(booked + count_open());
    pthread_mutex_unlock(&lock);
    return peers * nics;
}

void descriptors_unbook(size_t count)
{
    pthread_mutex_lock(&lock);
    booked -= count;
    pthread_mutex_unlock(&lock);
}
