/* What keeps a job's traffic from the hosts and the network around it. Each process decides from
 * its own settings and its own machine, never from what an id or a peer says. */
#ifndef TUTTI_BOOTSTRAP_GUARD_H
#define TUTTI_BOOTSTRAP_GUARD_H

#include "src/base/status.h"

#include <stdint.h>

#define GUARD_MAKE_KEY "`(umask 077; openssl rand -hex 32 > tutti.key)`"

/* Ends every failure of a job that has no key and may span hosts. */
#define GUARD_NEEDS_KEY                                                                         \
    "In Confidential Computing mode, nothing leaves a host without TLS. Make a key "            \
    "with " GUARD_MAKE_KEY " and name it in NCCL_TUTTI_KEY_FILE on all ranks, or opt out with " \
    "NCCL_TUTTI_TLS=off."

enum guard_kind {
    GUARD_NONE,
    GUARD_LOOPBACK, /* Confidential Computing with no key: the job stays on one host */
    GUARD_TLS,
};

enum { KEY_BYTES = 32 };

/* Whoever keeps a copy wipes it. */
struct guard {
    enum guard_kind kind;
    uint8_t key[KEY_BYTES];
};

/* Tells the ranks of one communicator from strangers. The host may know an id's. */
struct token {
    uint64_t words[2];
};

/* One listener of one communicator. TLS sessions are bound to it, so that whoever routes the
 * packets cannot lead a call to another. */
struct door {
    const struct guard *guard;
    struct token token;
    enum { DOOR_ROOT, DOOR_TREE, DOOR_MAILBOX, DOOR_NETWORK } kind;
    uint64_t number; /* among those of its kind */
};

enum status guard_read(struct guard *guard);

/* Fails unless the maker of an id, which says `claimed`, decided as this process does. */
enum status guard_match(const struct guard *own, unsigned claimed);

void guard_wipe(struct guard *guard);

#endif
