/* What this process holds. */
#ifndef TUTTI_TESTS_CENSUS_H
#define TUTTI_TESTS_CENSUS_H

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

static inline int count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        abort(); /* any count would let a test pass */
    int count = 0;
    for (struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

static inline int count_descriptors(void)
{
    return count_entries("/proc/self/fd") - 1; /* the listing's own */
}

static inline void use_descriptors_below(int end)
{
    for (int last = 0; last >= 0 && last < end;)
        last = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static inline int count_threads(void)
{
    return count_entries("/proc/self/task");
}

#endif
