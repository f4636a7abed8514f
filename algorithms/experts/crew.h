/* The primitives that routing needs beside team_sync. Its work comes in single ids and single rows,
 * so members and crews each take their own: for CUDA a member is a thread and a crew is a warp, and
 * on the host one thread is both. */
#ifndef TUTTI_ALGORITHMS_EXPERTS_CREW_H
#define TUTTI_ALGORITHMS_EXPERTS_CREW_H

#include "algorithms/experts/routing.h"
#include "algorithms/team.h"

enum {
    MAX_CREWS = 16,
    STRETCH_BYTES = 2048, /* of a bf16 row: what a crew casts or sums at a time */
};

#define NO_KEY UINT32_MAX

struct term {
    const char *row;
    float weight;
};

/* Memory that all members see. */
struct slate {
    uint64_t fault;
    uint32_t totals[MAX_EXPERTS], positions[MAX_EXPERTS];
    uint32_t entries[MAX_ROUTED_RANKS], rows_back[MAX_ROUTED_RANKS];
    struct term terms[MAX_CREWS][MAX_TOPK];
};

PORTABLE uint32_t team_crew(void);
PORTABLE uint32_t team_crews(void);
PORTABLE uint32_t crew_member(void);
PORTABLE uint32_t crew_members(void);

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared */
#define FOR_CREWS(i, count) for (uint32_t i = team_crew(); i < (count); i += team_crews())
#define FOR_CREW_MEMBERS(i, count) \
    for (uint32_t i = crew_member(); i < (count); i += crew_members())
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- For one member ---- */

/* These two change the slate atomically. */
PORTABLE void member_count(uint32_t *counter);
PORTABLE void member_keep_least(uint64_t *least, uint64_t value);

/* ---- For a whole crew. Rows are whole, aligned vectors. ---- */

/* Gives each member the next number from the counter of its key, in the members' order. The
 * counters are on the slate, and no other crew uses them meanwhile. */
PORTABLE uint32_t crew_number(uint32_t *counters, uint32_t key);

/* Appends the members' terms that have a row, in their order, and gives the new count. */
PORTABLE uint32_t crew_append(struct term *terms, uint32_t count, struct term mine);

PORTABLE void crew_copy(char *to, const char *from, uint32_t bytes);
PORTABLE void crew_zero(char *to, uint32_t bytes);

/* Casts the stretch of a bf16 row that begins at byte `at`. `to` and `scales` are the row's. */
PORTABLE void crew_cast(char *to, char *scales, const char *from, uint32_t at, uint32_t bytes,
                        enum token_format format);

/* The same stretch of the sum of bf16 rows. Products and sums round to f32, in the terms' order. */
PORTABLE void crew_sum(char *to, const struct term *terms, uint32_t count, uint32_t at,
                       uint32_t bytes);

#endif
