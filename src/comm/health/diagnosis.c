#include "src/comm/health/diagnosis.h"

#include "src/base/log.h"
#include "src/comm/health/accounts.h"
#include "src/comm/health/impasse.h"

#include <stdlib.h>
#include <string.h>

enum {
    ASK_AFTER_MS = 300,
    ASK_EVERY_MS = 1000,
    ASK_AGAIN_MS = 50, /* after a call that was dropped, for each in a row */
    DROPS_OF_A_STRANGER = 20,
    FORGET_AFTER_MS = 30000,
    WARN_OF_EMPTY_MS = 2000,

    /* A report may be older than the rank's last data, but not the one after it. Between domains
     * that data may still be on its way. */
    REPORTS_IN_VAIN = 2,
    FAR_GRACE_MS = 2000,

    /* For a dying rank's mailbox to close after its link, and for a rank to find its own cause. */
    DOUBT_MS = 500,
    LONGEST_DOUBT_MS = 3000,
};

static const char died[] = "has died, or has ended its communicator";
static const char cut_off[] = "has been out of reach for 20 s";

_Static_assert(CUT_OFF_MS == 20000, "as the text says");

/* Other ranks are told whose own failure it was. */
void patient_fail(struct patient *patient, const struct failure *cause, uint32_t informant)
{
    if (patient->cause.status != STATUS_OK)
        return;
    comm_keep_cause(patient->comm, failure_restore(cause));
    patient->cause = *cause;
    if (cause->status < STATUS_ARGUMENT) {
        patient->cause = (struct failure){0};
        failure_keep_first(&patient->cause,
                           fail(STATUS_REMOTE, "Rank %s has failed: %.380s",
                                rank_show(patient, patient_rank(patient)).text, cause->text));
    }
    patient->herald = herald_open(&patient->comm->mailbox, &patient->cause, informant);
    patient->break_ms = now_ms() + HERALD_PATIENCE_MS;
}

/* Does nothing for STATUS_OK. */
static void conclude(struct patient *patient, enum status status)
{
    if (status == STATUS_OK)
        return;
    struct failure cause = {0};
    failure_keep_first(&cause, status);
    patient_fail(patient, &cause, NO_RANK);
}

static void conclude_gone(struct patient *patient, const struct suspect *suspect)
{
    if (suspect->fate != cut_off)
        conclude(patient, impasse_check_empties(patient, suspect->rank, &suspect->empties));
    conclude(patient,
             fail(STATUS_REMOTE,
                  "Rank %s %s, but rank %u needs it for %s. %s, or go on without it through "
                  "ncclCommShrink.",
                  rank_show(patient, suspect->rank).text, suspect->fate, patient_rank(patient),
                  call_needing(patient, suspect->rank).text,
                  suspect->fate == cut_off ? "Check that host and the network" : "See its log"));
}

/* ---- Suspects ---- */

/* NULL without memory. The next report brings another try. */
static struct suspect *suspect_for(struct patient *patient, uint32_t rank)
{
    struct suspect *suspect;
    LIST_FOREACH (suspect, &patient->suspects, link)
        if (suspect->rank == rank)
            return suspect;
    suspect = calloc(1, sizeof *suspect);
    if (!suspect)
        return NULL;
    *suspect = (struct suspect){
        .rank = rank, .reported_ms = now_ms(), .position.collective = NO_SIGNATURE};
    LIST_INSERT_HEAD(&patient->suspects, suspect, link);
    return suspect;
}

static void drop_suspect(struct suspect *suspect)
{
    inquiry_end(&suspect->inquiry);
    LIST_REMOVE(suspect, link);
    free(suspect);
}

void patient_drop_suspects(struct patient *patient)
{
    for (struct suspect *each = LIST_FIRST(&patient->suspects), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        drop_suspect(each);
    }
}

uint64_t patient_stamp(const struct patient *patient, uint32_t number)
{
    const struct stall *stall = &patient->stall;
    uint64_t stamp =
        stamp_number(stall->stamp) == number ? stall->stamp : stall->stamps[number % STAMP_HISTORY];
    return stamp_number(stamp) == number ? stamp : 0;
}

static void ask(struct patient *patient, struct suspect *suspect)
{
    if (suspect->inquiry.open || now_ms() < suspect->ask_ms ||
        (suspect->fate && suspect->fate != cut_off))
        return;
    struct query query = {patient_rank(patient), .cause = STATUS_OK};
    for (uint32_t i = 0; i < COMPARED_STAMPS; i++)
        query.stamps[i] =
            patient_stamp(patient, stamp_number(patient->stall.stamp) + 1 - COMPARED_STAMPS + i);
    inquiry_begin(&suspect->inquiry, &patient->comm->mailbox, suspect->rank, &query);
    suspect->asked_stamp = patient->stall.stamp;
}

static void set_fate(struct suspect *suspect, const char *fate)
{
    if (fate == suspect->fate)
        return;
    suspect->fate = fate;
    suspect->gone_ms = now_ms();
    suspect->reports_since_gone = 0;
}

/* ---- Replies ---- */

/* A collective that needs nothing from another domain, such as a broadcast at its root, ends even
 * if that domain makes another. So each domain's first rank now and then asks the next one's. */
static uint32_t auditee(const struct patient *patient)
{
    const struct cluster *cluster = &patient->comm->model.cluster;
    struct seat seat = cluster->seats[patient_rank(patient)];
    if (cluster->domains == 1 || seat.place > 0)
        return NO_RANK;
    return cluster_rank_at(cluster, (struct seat){(seat.domain + 1) % cluster->domains, 0});
}

static void take_reply(struct patient *patient, struct suspect *suspect, const struct reply *reply)
{
    static const char *const fates[STANDINGS] = {
        [STANDING_FINALIZED] = "has finalized its communicator",
        [STANDING_REVOKED] = "has revoked its communicator",
        [STANDING_LEFT] = "has ended its communicator"};
    uint64_t own_stamp = patient_stamp(patient, stamp_number(reply->odd_stamp));
    if (reply->cause.status != STATUS_OK)
        patient_fail(patient, &reply->cause, NO_RANK);
    else if (reply->odd_stamp && own_stamp)
        conclude(patient, fail_for_calls(patient, own_stamp, suspect->rank, &reply->odd_calls));
    set_fate(suspect, fates[reply->standing]);
    suspect->account = reply->account;
    suspect->empties = reply->empties;
    if (suspect->position.turns != reply->position.turns)
        suspect->reports_since_position = 0;
    suspect->position = reply->position;

    if (suspect->rank == auditee(patient) &&
        (int32_t)(stamp_number(reply->stamp) - stamp_number(suspect->asked_stamp)) >= 0)
        patient->audited = suspect->asked_stamp;
    struct doubt *doubt = &patient->doubt;
    if (suspect->rank == doubt->rank && reply->doubted != NO_RANK &&
        reply->doubted != patient_rank(patient))
        doubt->until_ms = smaller(now_ms() + DOUBT_MS, doubt->began_ms + LONGEST_DOUBT_MS);
}

static void follow_up(struct patient *patient, struct suspect *suspect)
{
    struct inquiry *inquiry = &suspect->inquiry;
    enum outcome outcome = inquiry_advance(inquiry);
    if (outcome == OUTCOME_PENDING)
        return;
    suspect->drops = outcome == OUTCOME_DROPPED ? suspect->drops + 1 : 0;
    suspect->ask_ms = now_ms() + (suspect->drops ? suspect->drops * ASK_AGAIN_MS : ASK_EVERY_MS);
    if (outcome != OUTCOME_UNREACHED)
        suspect->unreached_ms = 0;
    else if (!suspect->unreached_ms)
        suspect->unreached_ms = inquiry->began_ms;

    if (outcome == OUTCOME_ANSWERED)
        take_reply(patient, suspect, &inquiry->reply);
    else if (outcome == OUTCOME_REFUSED || suspect->drops >= DROPS_OF_A_STRANGER)
        set_fate(suspect, died);
}

/* ---- Lost links ---- */

void diagnose_lost_link(struct patient *patient, uint32_t peer, enum status status)
{
    if (patient->doubt.rank != NO_RANK)
        return;
    patient->doubt = (struct doubt){peer, .began_ms = now_ms(), now_ms() + DOUBT_MS};
    failure_keep_first(&patient->doubt.failure, status);
}

/* A failure of this rank's own needs no asking, and must be told before its echoes are. */
static void settle_doubt(struct patient *patient)
{
    const struct failure *loss = &patient->doubt.failure;
    struct suspect *suspect = suspect_for(patient, patient->doubt.rank);
    if (suspect && suspect->fate) {
        /* The kernel's next report tells which call it is. */
        if (patient->reported_ms > patient->doubt.began_ms || now_ms() > patient->doubt.until_ms)
            conclude_gone(patient, suspect);
    } else if (!suspect || loss->status != STATUS_REMOTE || now_ms() > patient->doubt.until_ms) {
        conclude(patient, fail(loss->status, "Rank %u cannot exchange data with rank %s, in %s. %s",
                               patient_rank(patient), rank_show(patient, patient->doubt.rank).text,
                               call_needing(patient, patient->doubt.rank).text, loss->text));
    } else {
        suspect->ask_ms = smaller(suspect->ask_ms, now_ms() + ASK_AGAIN_MS);
        ask(patient, suspect);
    }
}

void diagnose_suspects(struct patient *patient)
{
    const struct legacy *legacy = &patient->legacy;
    conclude(patient, impasse_check_empties(patient, legacy->rank, &legacy->empties));
    struct suspect *audited =
        auditee(patient) != NO_RANK && patient->audited != patient->stall.stamp
            ? suspect_for(patient, auditee(patient))
            : NULL;
    if (audited)
        ask(patient, audited);
    for (struct suspect *each = LIST_FIRST(&patient->suspects), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->inquiry.open)
            follow_up(patient, each);
        if (each != audited && each->rank != patient->doubt.rank &&
            now_ms() > each->reported_ms + FORGET_AFTER_MS)
            drop_suspect(each);
    }
    if (patient->doubt.rank != NO_RANK)
        settle_doubt(patient);
}

/* ---- Reports ---- */

/* NO_RANK for a word that no kernel wrote: a reset GPU's memory may have found another use. */
static uint32_t rank_in_report(const struct patient *patient, uint64_t wait, bool far)
{
    const struct cluster *cluster = &patient->comm->model.cluster;
    struct seat seat = {cluster->seats[patient_rank(patient)].domain, wait >> 32};
    if (seat.place >= (far ? cluster->ranks : cluster_domain_size(cluster, seat.domain)))
        return NO_RANK;
    return far ? seat.place : cluster_rank_at(cluster, seat);
}

/* For a collective, the sender's reply makes a better account, if its stamps still show the call.
 */
static bool shows_odd_envelope(const struct report *report)
{
    return report->sent_envelope && report->expected_envelope &&
           report->sender == (report->wait >> 32) + 1 &&
           (envelope_has_length(report->expected_envelope) ||
            (uint32_t)report->wait > ASK_AFTER_MS + 2 * ASK_EVERY_MS);
}

/* The suspect may yet make the call, unless the job has asked for empty ones to match. */
static void heed_empties(struct patient *patient, const struct suspect *suspect)
{
    enum status status = impasse_check_empties(patient, suspect->rank, &suspect->empties);
    if (patient->journal.matches_empties) {
        conclude(patient, status);
    } else if (status != STATUS_OK && suspect->lasted_ms >= WARN_OF_EMPTY_MS &&
               !patient->has_warned_of_empty &&
               patient->comm->profile.settings.values[SETTING_STALL_WARNING]) {
        log_line(LOG_WARNING,
                 "%s This rank waits in case the other makes its call after all. %s=1 makes this "
                 "an error.",
                 failure_text(), setting_name(SETTING_MATCH_EMPTY_CALLS));
        patient->has_warned_of_empty = true;
    }
}

static void look_for_impasse(struct patient *patient, struct suspect *suspect, bool far)
{
    if (++suspect->reports_since_position >= REPORTS_IN_VAIN)
        conclude(patient, impasse_check_messages(patient, suspect, far));
    heed_empties(patient, suspect);
}

/* Gives how long the wait has lasted. */
static uint32_t take_report(struct patient *patient, const struct report *report, bool far)
{
    uint32_t rank = rank_in_report(patient, report->wait, far);
    struct suspect *suspect =
        rank == NO_RANK || rank == patient_rank(patient) ? NULL : suspect_for(patient, rank);
    if (!suspect || (uint32_t)report->wait == 0)
        return 0;
    suspect->lasted_ms = (uint32_t)report->wait;
    patient->reported_ms = suspect->reported_ms = now_ms();
    /* Its data may come by another interface than its mailbox has, so it must be that late too. */
    if (!suspect->fate && suspect->unreached_ms && suspect->lasted_ms >= CUT_OFF_MS &&
        now_ms() >= suspect->unreached_ms + CUT_OFF_MS)
        set_fate(suspect, cut_off);
    look_for_impasse(patient, suspect, far);
    if (shows_odd_envelope(report))
        conclude(patient, fail_for_envelope(patient, rank, report));
    else if (suspect->fate && ++suspect->reports_since_gone >= REPORTS_IN_VAIN &&
             now_ms() >= suspect->gone_ms + (far ? FAR_GRACE_MS : 0))
        conclude_gone(patient, suspect);
    else if (suspect->lasted_ms >= ASK_AFTER_MS)
        ask(patient, suspect);
    return suspect->lasted_ms;
}

static void heed_clock(struct patient *patient, uint32_t lasted_ms)
{
    const int64_t *settings = patient->comm->profile.settings.values;
    int64_t warning = settings[SETTING_STALL_WARNING], deadline = settings[SETTING_TIMEOUT];
    char text[FAILURE_BYTES];
    if (deadline && lasted_ms >= 1000 * deadline && describe_wait(patient, text)) {
        conclude(patient, fail(STATUS_TIMEOUT, "NCCL_TUTTI_TIMEOUT has run out. %s", text));
    } else if (warning && lasted_ms >= 1000 * warning && !patient->has_warned &&
               describe_wait(patient, text)) {
        log_line(LOG_WARNING, "%s", text);
        patient->has_warned = true;
    } else if (lasted_ms < 500 * warning) {
        patient->has_warned = false;
    }
}

void diagnose_stall(struct patient *patient, const struct stall *stall)
{
    uint64_t earlier[COUNT_OF(stall->reports)];
    for (size_t i = 0; i < COUNT_OF(earlier); i++)
        earlier[i] = patient->stall.reports[i].wait;
    patient->stall = *stall;

    uint32_t longest_ms = 0;
    for (size_t i = 0; i < COUNT_OF(earlier); i++)
        if (stall->reports[i].wait != earlier[i])
            longest_ms =
                larger(longest_ms, take_report(patient, &stall->reports[i], i >= NEAR_REPORTS));
    if (longest_ms > 0 && patient->cause.status == STATUS_OK)
        heed_clock(patient, longest_ms);
}
