/* Who waits for whom, in words. */
#ifndef TUTTI_COMM_HEALTH_ACCOUNTS_H
#define TUTTI_COMM_HEALTH_ACCOUNTS_H

#include "src/comm/health/patient.h"

/* As "3 (process 120 on node7)". */
struct phrase rank_show(const struct patient *patient, uint32_t rank);

bool suspect_is_awaited(const struct suspect *suspect);

/* What is known of it, which may be only that it does not answer. */
struct account suspect_account(const struct suspect *suspect);

/* The call of this rank that needs `peer`. */
struct phrase call_needing(struct patient *patient, uint32_t peer);

/* For a rank that asks. This one may be held up in another communicator of its GPU. */
struct account own_account(const struct patients *all, struct patient *patient);

/* Says for how long this rank has waited, for whom and for what. False if it is not waiting. */
bool describe_wait(struct patient *patient, char text[FAILURE_BYTES]);

/* As "ncclAllGather(count=0, int8) and then ", or "" if `more` has no call beyond `fewer`. */
struct phrase show_extra_empty(const struct empties *more, const struct empties *fewer);

/* These record a failure, and give its status. */
enum status fail_for_difference(const struct patient *patient, uint32_t number, const char *own,
                                uint32_t peer, const char *theirs);
enum status fail_for_calls(struct patient *patient, uint64_t own_stamp, uint32_t peer,
                           const struct listing *theirs);
enum status fail_for_envelope(struct patient *patient, uint32_t sender,
                              const struct report *report);

#endif
