/* A communicator as the watch sees it. All of this is under the watch's lock, but for the journal
 * and what never changes. */
#ifndef TUTTI_COMM_HEALTH_PATIENT_H
#define TUTTI_COMM_HEALTH_PATIENT_H

#include "src/base/bulletin.h"
#include "src/comm/comm.h"
#include "src/comm/health/herald.h"

/* A rank that this one waits for, or has waited for lately. */
struct suspect {
    LIST_ENTRY(suspect) link;
    uint32_t rank;
    uint32_t lasted_ms;  /* by the latest report */
    int64_t reported_ms; /* when that was seen */

    struct inquiry inquiry;
    uint64_t asked_stamp;
    int64_t ask_ms;       /* when it may be asked again */
    int64_t unreached_ms; /* when the first of the calls began that have all failed so, or 0 */
    unsigned drops;       /* in a row */
    struct account account;
    struct empties empties;
    struct position position;
    unsigned reports_since_position;

    const char *fate; /* in words that follow its name, once it is known to be gone */
    int64_t gone_ms;
    unsigned reports_since_gone;
};

/* A link that a proxy has lost. Its peer may know a better cause. */
struct doubt {
    uint32_t rank; /* or NO_RANK */
    struct failure failure;
    int64_t began_ms, until_ms;
};

/* What a rank has told on leaving, since it cannot be asked afterwards. */
struct legacy {
    uint32_t rank;
    struct empties empties;
};

struct patient {
    LIST_ENTRY(patient) link;
    struct comm *comm;
    uint32_t name;               /* the same on all ranks */
    struct identity *identities; /* by rank */
    struct journal journal;

    struct stall stall;  /* as it was last seen */
    int64_t reported_ms; /* when that last showed a wait */
    LIST_HEAD(, suspect) suspects;
    struct doubt doubt;
    uint64_t audited; /* the latest stamp that the next domain has been seen to match */
    struct legacy legacy;
    bool has_warned, has_warned_of_empty;
    int64_t deaf_until_ms; /* after its mailbox has failed */

    struct failure cause; /* the first, wherever it was found, as the other ranks are told */
    struct herald *herald;
    int64_t break_ms;
    bool retired;
};

LIST_HEAD(patients, patient);

static inline uint32_t patient_rank(const struct patient *patient)
{
    return patient->comm->options.rank;
}

#endif
