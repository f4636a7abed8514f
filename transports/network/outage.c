#include "transports/network/outage.h"

#include "src/base/clock.h"
#include "src/base/log.h"

#include <sys/param.h>

enum { LONGEST_PAUSE_MS = 500, FIRST_HOMING_MS = 250, LAST_HOMING_MS = 256000 };

/* That a link failed says least. A failure of a NIC, here or else there, says why. */
static bool has_own_cause(const struct outage *outage)
{
    return outage->cause.status != STATUS_OK && outage->cause.status != STATUS_REMOTE;
}

static void set_cause(struct outage *outage, enum status status, bool is_peers)
{
    outage->cause.status = STATUS_OK;
    failure_keep_first(&outage->cause, status);
    outage->cause_is_peers = is_peers;
}

void outage_note(struct outage *outage, enum status status)
{
    if (!outage->lasts)
        outage->counted_until_ms = now_ms();
    outage->lasts = true;
    if (status != STATUS_REMOTE || !(has_own_cause(outage) || outage->cause_is_peers))
        set_cause(outage, status, false);
}

void outage_hear(struct outage *outage, uint32_t peer, const struct card *words)
{
    if (words->bytes > 0 && !has_own_cause(outage))
        set_cause(outage,
                  fail(STATUS_REMOTE, "On rank %u, %.*s", peer, (int)words->bytes, words->data),
                  true);
}

const char *outage_own_cause(const struct outage *outage)
{
    return has_own_cause(outage) ? outage->cause.text : "";
}

void outage_restart_clock(struct outage *outage)
{
    outage->spent_ms = 0;
    if (outage->lasts)
        outage->counted_until_ms = now_ms();
}

/* An attempt that took longer than any should has waited for a rank that was stopped, and that is
 * no fault of the path. */
void outage_count(struct outage *outage)
{
    int64_t now = now_ms();
    outage->spent_ms += MIN(now - outage->counted_until_ms, TRIAL_MS + LONGEST_PAUSE_MS);
    outage->counted_until_ms = now;
}

int64_t outage_pause_ms(struct outage *outage)
{
    outage_count(outage);
    return MIN(outage->spent_ms / 4, LONGEST_PAUSE_MS);
}

enum status outage_give_up(const struct outage *outage, uint32_t rank, uint32_t peer)
{
    return fail(has_own_cause(outage) ? outage->cause.status : STATUS_REMOTE,
                "No path has led from rank %u to rank %u for %d s. %s Repair the fabric, or allow "
                "longer with NCCL_TUTTI_PATH_TIMEOUT.",
                rank, peer, (int)(outage->spent_ms / 1000), outage->cause.text);
}

/* A home that is known to be down is tried when it is back. One that looks well and carries nothing
 * costs a trial each time, so it is tried ever more rarely. */
int64_t outage_end(struct outage *outage, const struct adapters *adapters, uint32_t place,
                   uint32_t peer)
{
    const struct adapter *home = &adapters->all[HOME], *used = &adapters->all[place];
    bool home_is_down = home->failure.status != STATUS_OK;
    if (place != HOME)
        log_once(LOG_WARNING, "Traffic of %s goes through %s until its own path is back. %s",
                 home->name, used->name,
                 home_is_down ? home->failure.text : "Check its cable and the switches.");
    if (outage->lasts)
        log_line(LOG_INFO, "The link to rank %u was made again, on %s. %s", peer, used->name,
                 outage->cause.text);
    int64_t homing_ms = place == HOME || home_is_down ? 0 : 4 * outage->homing_ms;
    *outage = (struct outage){.homing_ms = MIN(MAX(homing_ms, FIRST_HOMING_MS), LAST_HOMING_MS)};
    return outage->homing_ms;
}
