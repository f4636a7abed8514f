#include "src/comm/health/bulletins.h"

#include "src/base/log.h"
#include "src/base/span.h"
#include "src/comm/health/accounts.h"
#include "src/comm/health/checkup.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

/* The random part keeps apart containers that share a network, and others from taking the name. */
int bulletins_listen(void)
{
    uint64_t salt = 0;
    random_fill(&salt, sizeof salt);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          BULLETIN_SOCKET "%016" PRIx64, salt);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 &&
        bind(listener, (struct sockaddr *)&address,
             offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    log_line(LOG_INFO, "`tutti status` cannot see this process: %m.");
    wire_hang_up(&listener);
    return -1;
}

static void list_waits(struct patient *patient, struct bulletin *bulletin)
{
    const struct suspect *suspect;
    LIST_FOREACH (suspect, &patient->suspects, link) {
        if (!suspect_is_awaited(suspect) || bulletin->wait_count == BULLETIN_WAITS)
            continue;
        const __auto_type wait = &bulletin->waits[bulletin->wait_count++];
        wait->rank = suspect->rank;
        wait->lasted_ms = suspect->lasted_ms;
        wait->identity = patient->identities[suspect->rank];
        text_append(wait->call, sizeof wait->call, "%s", call_needing(patient, suspect->rank).text);
        text_append(wait->doing, sizeof wait->doing, "%s", suspect_account(suspect).doing);
    }
}

static void fill(struct patient *patient, struct bulletin *bulletin)
{
    static const char *const states[STANDINGS] = {"running", "finalized", "revoked", "ended"};
    const struct comm_options *options = &patient->comm->options;
    memset(bulletin, 0, sizeof *bulletin);
    bulletin->version = BULLETIN_VERSION;
    bulletin->name = patient->name;
    bulletin->rank = options->rank;
    bulletin->ranks = options->ranks;
    bulletin->device = options->device;
    bulletin->identity = patient->identities[options->rank];
    list_waits(patient, bulletin);
    text_append(bulletin->state, sizeof bulletin->state, "%s",
                patient->cause.status  ? "failed"
                : bulletin->wait_count ? "waiting"
                                       : states[patient_standing(patient)]);
    text_append(bulletin->cause, sizeof bulletin->cause, "%s", patient->cause.text);
    for (struct phrase phrase; bulletin->call_count < BULLETIN_CALLS; bulletin->call_count++) {
        const __auto_type call = &bulletin->calls[bulletin->call_count];
        if (!journal_recall(&patient->journal, bulletin->call_count, &phrase, &call->number))
            break;
        text_append(call->text, sizeof call->text, "%s", phrase.text);
    }
}

static bool write_all(int file, const struct patients *all)
{
    struct patient *patient;
    LIST_FOREACH (patient, all, link) {
        struct bulletin bulletin;
        fill(patient, &bulletin);
        if (write(file, &bulletin, sizeof bulletin) != sizeof bulletin)
            return false;
    }
    return true;
}

static void hand_over(int caller, int file)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof file)];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &file, sizeof file);
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    sendmsg(caller, &message, MSG_NOSIGNAL);
}

bool bulletins_serve(int listener, const struct patients *all)
{
    int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (caller < 0)
        return false;
    struct ucred who;
    bool is_admitted =
        getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}) == 0 &&
        (who.uid == geteuid() || who.uid == 0);
    int file = is_admitted ? memfd_create("tutti-status", MFD_CLOEXEC) : -1;
    if (file >= 0 && write_all(file, all))
        hand_over(caller, file);
    if (file >= 0)
        close(file);
    close(caller);
    return true;
}
