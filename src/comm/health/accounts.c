#include "src/comm/health/accounts.h"

#include "src/base/span.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SAME_CALLS "All ranks must make the same collectives, in the same order and groups."

enum {
    FRESH_MS = 2000,    /* after its latest report, for a wait to count as going on */
    LONGEST_CHAIN = 32, /* so that an end which has begun to wait is forgotten in a cycle */
    NAMED_RANKS = 4,
};

struct phrase rank_show(const struct patient *patient, uint32_t rank)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase, "%u (process %u on %.64s)", rank,
             patient->identities[rank].process, patient->identities[rank].host);
    return phrase;
}

bool suspect_is_awaited(const struct suspect *suspect)
{
    return suspect->lasted_ms > 0 && now_ms() < suspect->reported_ms + FRESH_MS;
}

struct account suspect_account(const struct suspect *suspect)
{
    bool is_silent = suspect->inquiry.open && now_ms() > suspect->inquiry.began_ms + 500;
    bool is_end = suspect->fate || suspect->unreached_ms || is_silent;
    if (!is_end && suspect->account.doing[0])
        return suspect->account;
    struct account account = {.chain = is_end ? 0 : UINT32_MAX};
    text_append(account.doing, sizeof account.doing, "%s",
                suspect->fate           ? suspect->fate
                : suspect->unreached_ms ? "cannot be reached"
                : is_silent             ? "does not answer: it may be stopped, or its host cut off"
                                        : "has not been heard from");
    return account;
}

struct phrase call_needing(struct patient *patient, uint32_t peer)
{
    struct phrase latest;
    bool has_doubt = patient->doubt.rank != NO_RANK;
    if (patient->reported_ms > (has_doubt ? patient->doubt.began_ms : now_ms() - FRESH_MS))
        return journal_show(&patient->journal, patient->stall.entry, peer);
    return journal_recall(&patient->journal, 0, &latest, &(uint64_t){0})
               ? latest
               : (struct phrase){"a call"};
}

/* The awaited rank that is nearest to one which waits for nobody, or NULL. */
static const struct suspect *chief_suspect(const struct patient *patient)
{
    const struct suspect *suspect, *chief = NULL;
    LIST_FOREACH (suspect, &patient->suspects, link)
        if (suspect_is_awaited(suspect) &&
            (!chief || suspect_account(suspect).chain < suspect_account(chief).chain))
            chief = suspect;
    return chief;
}

/* A chain that ends in this rank is from before it began to wait. */
static bool has_end(const struct patient *patient, const struct account *account)
{
    return account->chain != UINT32_MAX &&
           (account->end_name != patient->name || account->end_rank != patient_rank(patient));
}

/* `asked` and `waiting` are this rank in the caller's communicator, and in the one that holds it
 * up. */
static struct account account_of_wait(const struct patient *asked, struct patient *waiting,
                                      const struct suspect *chief)
{
    char where[32] = "";
    if (asked != waiting)
        snprintf(where, sizeof where, " of communicator %08x", waiting->name);
    struct account own = suspect_account(chief);
    if (own.chain == 0) {
        own.end_name = waiting->name;
        own.end_rank = chief->rank;
        snprintf(own.end_of_chain, sizeof own.end_of_chain, "In the end, rank %.100s%s %.160s.",
                 rank_show(waiting, chief->rank).text, where, own.doing);
    }
    own.chain = has_end(asked, &own) && own.chain < LONGEST_CHAIN ? own.chain + 1 : UINT32_MAX;
    snprintf(own.doing, sizeof own.doing, "waits for rank %u%s, in %s", chief->rank, where,
             call_needing(waiting, chief->rank).text);
    return own;
}

struct account own_account(const struct patients *all, struct patient *patient)
{
    const struct suspect *chief = chief_suspect(patient);
    if (chief)
        return account_of_wait(patient, patient, chief);
    struct patient *other;
    LIST_FOREACH (other, all, link) {
        bool shares_gpu = other->name != patient->name &&
                          other->comm->options.device == patient->comm->options.device;
        chief = shares_gpu ? chief_suspect(other) : NULL;
        if (chief)
            return account_of_wait(patient, other, chief);
    }

    struct account account = {.chain = 0};
    struct phrase latest;
    uint64_t number;
    if (journal_recall(&patient->journal, 0, &latest, &number))
        text_append(account.doing, sizeof account.doing,
                    "is late: its latest call was number %" PRIu64 ", %s", number, latest.text);
    else
        text_append(account.doing, sizeof account.doing, "is late: it has made no call yet");
    return account;
}

static void name_others(const struct patient *patient, const struct suspect *chief, char *text)
{
    unsigned others = 0;
    const struct suspect *suspect;
    LIST_FOREACH (suspect, &patient->suspects, link)
        if (suspect != chief && suspect_is_awaited(suspect) && others++ < NAMED_RANKS)
            text_append(text, FAILURE_BYTES, others == 1 ? " It also waits for rank %u" : ", %u",
                        suspect->rank);
    if (others > NAMED_RANKS)
        text_append(text, FAILURE_BYTES, " and %u more", others - NAMED_RANKS);
    text_append(text, FAILURE_BYTES, others ? "." : "");
}

bool describe_wait(struct patient *patient, char text[FAILURE_BYTES])
{
    const struct suspect *chief = chief_suspect(patient);
    text[0] = '\0';
    if (!chief) /* this process was stopped meanwhile */
        return false;
    struct account account = suspect_account(chief);
    text_append(text, FAILURE_BYTES,
                "Rank %u of communicator %08x has waited %u s in %s. Rank %s %s.",
                patient_rank(patient), patient->name, chief->lasted_ms / 1000,
                call_needing(patient, chief->rank).text, rank_show(patient, chief->rank).text,
                account.doing);
    if (account.chain > 0 && !has_end(patient, &account))
        text_append(text, FAILURE_BYTES,
                    " If the ranks wait in a cycle, make their calls in one order.");
    else if (account.chain > 0)
        text_append(text, FAILURE_BYTES, " %s", account.end_of_chain);
    name_others(patient, chief, text);
    return true;
}

static struct phrase show_listed(const struct listing *listing, uint64_t place, bool in_group)
{
    if (listing->count == 0)
        return (struct phrase){"something that is no longer on record"};
    struct phrase phrase = {"nothing"};
    if (place < listing->count)
        phrase = place < LISTED_CALLS ? signature_show(&listing->calls[place])
                                      : (struct phrase){"something else"};
    if (in_group)
        text_append(phrase.text, sizeof phrase,
                    place < LISTED_CALLS ? " as %" PRIu64 " of a group of %" PRIu64
                                         : " from %" PRIu64 " on in a group of %" PRIu64,
                    place + 1, listing->count);
    return phrase;
}

struct phrase show_extra_empty(const struct empties *more, const struct empties *fewer)
{
    const struct signature *empty = empties_first_extra(more, fewer);
    struct phrase phrase = {""};
    if (empty)
        text_append(phrase.text, sizeof phrase, "%s and then ", signature_show(empty).text);
    return phrase;
}

enum status fail_for_difference(const struct patient *patient, uint32_t number, const char *own,
                                uint32_t peer, const char *theirs)
{
    return fail(
        STATUS_USAGE,
        "Ranks differ in collective number %u: rank %u calls %s, but rank %s calls %s. " SAME_CALLS,
        number, patient_rank(patient), own, rank_show(patient, peer).text, theirs);
}

static bool differ_in_windows_alone(struct signature own, struct signature theirs)
{
    bool differ = own.windows != theirs.windows;
    own.windows = theirs.windows;
    return differ && memcmp(&own, &theirs, sizeof own) == 0;
}

enum status fail_for_calls(struct patient *patient, uint64_t own_stamp, uint32_t peer,
                           const struct listing *theirs)
{
    struct listing own;
    journal_list(&patient->journal, patient->stall.entry, stamp_digest(own_stamp), &own);
    uint64_t place = 0, common = smaller(smaller(own.count, theirs->count), LISTED_CALLS);
    while (place < common && !memcmp(&own.calls[place], &theirs->calls[place], sizeof *own.calls))
        place++;
    if (place == own.count && place == theirs->count) /* only their empty calls differ */
        place = 0;
    bool in_group = own.count > 1 || theirs->count > 1;
    const struct listing *sides[] = {&own, theirs};
    char shown[2][2 * sizeof(struct phrase)];
    for (int i = 0; i < 2; i++)
        snprintf(shown[i], sizeof shown[i], "%s%s",
                 common ? show_extra_empty(&sides[i]->before, &sides[!i]->before).text : "",
                 show_listed(sides[i], place, in_group).text);
    enum status status =
        fail_for_difference(patient, stamp_number(own_stamp), shown[0], peer, shown[1]);
    if (place < common && differ_in_windows_alone(own.calls[place], theirs->calls[place]))
        return fail(status, "%s They must pass the same symmetric windows, at the same offsets.",
                    failure_text());
    return status;
}

enum status fail_for_envelope(struct patient *patient, uint32_t sender, const struct report *report)
{
    if (!envelope_has_length(report->expected_envelope))
        return fail(STATUS_USAGE,
                    "Ranks differ in a collective: rank %u calls %s, but gets data of another call "
                    "from rank %s, perhaps an earlier one. " SAME_CALLS,
                    patient_rank(patient), call_needing(patient, sender).text,
                    rank_show(patient, sender).text);
    return fail(STATUS_USAGE,
                "Rank %s calls ncclSend with %" PRIu64 " bytes, but rank %u calls ncclRecv for it "
                "with %" PRIu64 " bytes. Give both calls the same count and type.",
                rank_show(patient, sender).text, length_in_envelope(report->sent_envelope),
                patient_rank(patient), length_in_envelope(report->expected_envelope));
}
