#include "src/comm/health/impasse.h"

#include "src/comm/gateway.h"
#include "src/comm/health/accounts.h"

enum status impasse_check_empties(struct patient *patient, uint32_t peer,
                                  const struct empties *theirs)
{
    uint64_t entry = theirs->count ? journal_entry_after(&patient->journal, theirs->turn) : 0;
    if (!entry)
        return STATUS_OK;
    struct listing own;
    journal_list(&patient->journal, entry, 0, &own);
    const struct signature *empty = empties_first_extra(theirs, &own.before);
    for (uint64_t place = 0; empty && place < smaller(own.count, LISTED_CALLS); place++)
        if (own.calls[place].form == empty->form || patient->journal.matches_empties)
            return fail_for_difference(patient, own.before.turn + 1,
                                       signature_show(&own.calls[place]).text, peer,
                                       signature_show(empty).text);
    return STATUS_OK;
}

/* Within a domain every collective waits for all stamps. */
static bool collective_needs(const struct signature *collective, uint32_t caller, uint32_t other,
                             bool far)
{
    switch (far ? collective->form : COLLECTIVE_ALLREDUCE) {
    case COLLECTIVE_REDUCE:
    case COLLECTIVE_GATHER: return collective->root == caller;
    case COLLECTIVE_BROADCAST:
    case COLLECTIVE_SCATTER: return collective->root == other;
    default: return true;
    }
}

static bool exceeds(uint32_t count, uint32_t other)
{
    return (int32_t)(count - other) > 0;
}

/* A send can end with no receive. In a domain, one that goes on waiting for a rank which does
 * nothing more for it has found the ring full. Between domains the network might be holding it up,
 * so it must be too long to go unasked. */
static bool send_is_stuck(const struct patient *patient, const struct position *own,
                          const struct position *theirs, bool far)
{
    const struct signature *send = &own->send;
    return signature_exists(send) && exceeds(own->sends, theirs->receives) &&
           !signature_exists(&own->collective) && !signature_exists(&theirs->send) &&
           !signature_exists(&theirs->receive) &&
           !(far && gateway_may_send_unasked(patient->comm->gateway,
                                             send->count * type_bytes(send->type)));
}

enum status impasse_check_messages(struct patient *patient, const struct suspect *suspect, bool far)
{
    const struct position *theirs = &suspect->position;
    if (!signature_exists(&theirs->collective) ||
        !collective_needs(&theirs->collective, suspect->rank, patient_rank(patient), far))
        return STATUS_OK;
    struct position own = journal_locate(&patient->journal, patient->stall.entry, suspect->rank);
    bool starves = signature_exists(&own.receive) && exceeds(own.receives, theirs->sends);
    if (!exceeds(theirs->turns, own.turns) ||
        !(starves || send_is_stuck(patient, &own, theirs, far)))
        return STATUS_OK;
    struct signature message = starves ? own.receive : own.send;
    return fail(STATUS_USAGE,
                "Ranks wait for each other for ever: rank %u calls %s%s, but rank %s calls %s "
                "before any matching %s. Make both in one order on both ranks, or in one group.",
                patient_rank(patient), show_extra_empty(&own.before, &theirs->before).text,
                signature_show(&message).text, rank_show(patient, suspect->rank).text,
                signature_show(&theirs->collective).text, starves ? "ncclSend" : "ncclRecv");
}
