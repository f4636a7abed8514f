/* A window for a test's rank, and trials whose buffers lie in it. */
#ifndef TUTTI_TESTS_WINDOWS_PANE_H
#define TUTTI_TESTS_WINDOWS_PANE_H

#include "tests/support/trial.h"

#include "src/base/portable.h"

#include <criterion/criterion.h>

enum { RANKS = 3, PAGE = 4096, GRANULE = 2 << 20 };

struct pane {
    char *base;
    size_t bytes;
    ncclWindow_t window;
};

/* From ncclMemAlloc. Opening requires a window that is not NULL. */
struct pane pane_allocate(size_t bytes);
void pane_register(const struct rank *rank, struct pane *pane, int flags);
struct pane pane_open(const struct rank *rank, size_t bytes);
void pane_close(const struct rank *rank, const struct pane *pane);

/* Puts the trial's input and output at these offsets, and fills them. */
void pane_place(const struct rank *rank, const struct pane *pane, struct trial *trial,
                size_t send_at, size_t recv_at);

enum path { ARENA, UNICAST, MULTICAST };

/* What a call that the switch could serve must take on this machine. */
enum path best_path(const struct rank *rank);

/* The launches on windows that have ended on this rank's GPU. */
uint64_t window_launches(const struct rank *rank);

/* Issues and checks a trial that has been placed, which must take this path. */
void run_on_path(const struct rank *rank, const struct trial *trial, enum path path);

/* An all-reduce in the two halves of the pane. */
void reduce_in(const struct rank *rank, const struct pane *pane, enum path path);

/* Make later communicators small, and keep calls of any size from the flag-in-data algorithms. The
 * second also gives them multicast wherever the machine has it. */
void want_unicast(void);
void want_multicast(void);

/* In a process each. With SPREAD_OVER_HOSTS set, they alternate between two hosts. */
void run_ranks(int ranks, void (*body)(struct rank *rank), const void *argument);

/* Memory that is mapped by hand, in segments of one granule that can be shared like this. */
char *map_segments(const struct rank *rank, char *address, int count, int handle_types);
void unmap_segments(char *address, int count);
int shareable_types(const struct rank *rank);

#endif
