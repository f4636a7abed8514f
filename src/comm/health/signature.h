/* A call as ranks must agree on it, and as people are told of it. */
#ifndef TUTTI_COMM_HEALTH_SIGNATURE_H
#define TUTTI_COMM_HEALTH_SIGNATURE_H

#include "algorithms/plan.h"

/* Those before these are the values of enum collective. */
enum form { FORM_NORM = MESSAGE_RECEIVE + 1, FORM_COUNTED, FORM_DISPATCH, FORM_COMBINE, FORMS };

/* It has no padding, so its bytes can be compared. */
struct signature {
    uint64_t count;
    uint32_t root;    /* or the peer; a norm's hidden size; a router's slot */
    uint32_t wishes;  /* a digest, or 0 for none */
    uint32_t windows; /* a digest of its offsets there, or 0 if it takes the arena */
    uint16_t form;
    uint8_t type, op;
};

#define NO_SIGNATURE ((struct signature){.form = FORMS})

static inline bool signature_exists(const struct signature *signature)
{
    return signature->form < FORMS;
}

struct phrase {
    char text[128];
};

struct signature signature_of(const struct call *call);

/* Whether all ranks make it, in one order with the others of that kind. */
bool signature_is_collective(const struct signature *signature);

/* Any bytes give some text. */
struct phrase signature_show(const struct signature *signature);

#endif
