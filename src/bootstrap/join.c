/* How a rank gets from a ticket to its place in the tree. */
#include "src/base/log.h"
#include "src/base/span.h"
#include "src/bootstrap/bootstrap.h"
#include "src/bootstrap/job_token.h"
#include "src/bootstrap/root.h"

#include <errno.h>
#include <string.h>

struct visit {
    const struct ticket *ticket;
    struct bootstrap *bootstrap;
    struct stream root;
    struct failure own;    /* that the root is still to be told of */
    struct failure answer; /* the root's */
    struct introduction introduction;
    int errors[1 + MAX_DETOURS]; /* of the latest calls to the root's addresses */
};

static enum status listen_for_children(struct visit *visit, union address *listener)
{
    struct bootstrap *bootstrap = visit->bootstrap;
    TRY(bootstrap->tree.guard.kind == GUARD_LOOPBACK
            ? address_loopback(0, &bootstrap->address)
            : address_choose_like(visit->root.socket, &bootstrap->address));
    *listener = bootstrap->address;
    TRY(tree_listen(&bootstrap->tree, listener));
    if (visit->ticket->detours.all->any.sa_family &&
        address_same_host(listener, &visit->ticket->root))
        bootstrap->offered = lobby_add_detours(bootstrap->tree.lobby, &bootstrap->tree.guard);
    return STATUS_OK;
}

static bool say_hello(struct visit *visit, const union address *root, unsigned seconds)
{
    struct bootstrap *bootstrap = visit->bootstrap;
    struct patience patience = bootstrap->tree.patience;
    struct hello hello;
    memset(&hello, 0, sizeof hello);
    hello.token = visit->ticket->token;
    hello.rank = bootstrap->rank;
    hello.ranks = bootstrap->ranks;
    hello.version = WIRE_VERSION;
    hello.timeout_seconds = patience.seconds;
    hello.guard = bootstrap->tree.guard.kind;
    struct door door = root_door(visit->ticket, &bootstrap->tree.guard);
    visit->root = wire_dial(root, &door);
    if (visit->root.socket < 0)
        return false;
    if (visit->own.status == STATUS_OK)
        failure_keep_first(&visit->own, listen_for_children(visit, &hello.listener));
    return wire_send(visit->root, &hello, sizeof hello, patience_limit(patience, seconds));
}

static unsigned count_addresses(const struct visit *visit)
{
    unsigned detours = 0;
    while (visit->bootstrap->tree.guard.kind != GUARD_LOOPBACK && detours < MAX_DETOURS &&
           visit->ticket->detours.all[detours].any.sa_family)
        detours++;
    return 1 + detours;
}

/* Says hello at the first address that takes it, among those that have not failed for good. */
static bool try_addresses(struct visit *visit, unsigned seconds)
{
    struct bootstrap *bootstrap = visit->bootstrap;
    for (unsigned place = 0; place < count_addresses(visit); place++) {
        if (visit->errors[place] && visit->errors[place] != ETIMEDOUT)
            continue;
        stream_hang_up(&visit->root);
        lobby_close(&bootstrap->tree.lobby);
        bootstrap->offered = (struct detours){0};
        bootstrap->detour = place ? visit->ticket->detours.all[place - 1] : (union address){0};
        if (say_hello(visit, place ? &bootstrap->detour : &visit->ticket->root, seconds))
            return true;
        visit->errors[place] = errno;
        if (errno == ECANCELED || errno == ECONNRESET || errno_is_shortage() || stream_fault(errno))
            return false;
    }
    errno = visit->errors[0];
    return false;
}

/* An address that swallows calls should not hold up the others, but a crowded root looks alike. */
static bool find_root(struct visit *visit)
{
    enum { GLANCE_SECONDS = 2 };
    memset(visit->errors, 0, sizeof visit->errors);
    if (count_addresses(visit) == 1)
        return try_addresses(visit, WIRE_CALL_SECONDS);
    return try_addresses(visit, GLANCE_SECONDS) ||
           (errno == visit->errors[0] && errno != ECONNREFUSED && errno != ECANCELED &&
            try_addresses(visit, WIRE_CALL_SECONDS));
}

static bool is_sound(const struct visit *visit)
{
    errno = EPROTO;
    return visit->introduction.place < visit->bootstrap->ranks;
}

static bool hear_answer(struct visit *visit)
{
    struct patience patience = patience_extend(visit->bootstrap->tree.patience, TREE_GRACE_SECONDS);
    uint32_t bytes;
    if (!wire_receive_frame(visit->root, &bytes, &visit->answer, patience))
        return false;
    errno = EPROTO;
    return visit->answer.status != STATUS_OK ||
           (bytes == sizeof visit->introduction &&
            wire_receive(visit->root, &visit->introduction, bytes, patience) && is_sound(visit));
}

static enum status explain_unreached_root(const struct visit *visit)
{
    const struct bootstrap *bootstrap = visit->bootstrap;
    struct address_text root = address_show(&visit->ticket->root);
    if (errno_is_shortage())
        return fail(STATUS_SYSTEM, "Rank %u cannot open a socket, or use it: %m. %s",
                    bootstrap->rank, errno_remedy());
    if (stream_fault(errno))
        return fail(errno == EKEYREJECTED ? STATUS_USAGE : STATUS_REMOTE,
                    "Rank %u cannot talk to the rendezvous at %s. %s", bootstrap->rank, root.text,
                    stream_fault(errno));
    if (visit->ticket->fixed)
        return fail(STATUS_TIMEOUT,
                    TREE_TIMED_OUT ", or rank %u cannot reach it at %s (%m). NCCL_COMM_ID must "
                                   "name rank 0's host, alike on all ranks.",
                    bootstrap->tree.patience.seconds, "0", bootstrap->rank, root.text);
    if (errno == ECONNREFUSED && bootstrap->tree.guard.kind == GUARD_LOOPBACK)
        return fail(
            STATUS_SYSTEM,
            "Rank %u cannot reach the rendezvous at %s: the unique id has been used, or its "
            "maker has ended or is on another host. " GUARD_NEEDS_KEY,
            bootstrap->rank, root.text);
    if (errno == ECONNREFUSED || errno == ECONNRESET || errno == EPIPE)
        return fail(STATUS_SYSTEM,
                    "Rank %u cannot reach the rendezvous at %s: %m. The process that made the "
                    "unique id must still be running, and an id serves only one communicator.",
                    bootstrap->rank, root.text);
    enum status status = errno == ETIMEDOUT ? STATUS_TIMEOUT : STATUS_SYSTEM;
    return fail(status,
                "Rank %u cannot reach the rendezvous at %s: %m. Where the unique id is made, set "
                "NCCL_SOCKET_IFNAME and NCCL_SOCKET_FAMILY to a network that all hosts share.",
                bootstrap->rank, root.text);
}

static enum status fail_to_reach_root(const struct visit *visit)
{
    char tried[FAILURE_BYTES] = "";
    int error = errno;
    for (unsigned i = 0; i < MAX_DETOURS && visit->errors[1 + i]; i++) {
        errno = visit->errors[1 + i];
        text_append(tried, sizeof tried, " At %s too: %m.",
                    address_show(&visit->ticket->detours.all[i]).text);
    }
    errno = error;
    bool hushed = failure_hush(true);
    enum status status = explain_unreached_root(visit);
    failure_hush(hushed);
    return fail(status, "%s%s", failure_text(), tried);
}

/* The pauses grow, so that thousands of ranks can wait for one host. It keeps errno. */
static bool pause_before_retry(struct patience patience, unsigned attempt)
{
    enum { LONGEST_PAUSE = 25 }; /* in polls */
    int error = errno;
    bool patient = true;
    for (unsigned i = 0; patient && i < smaller(attempt, LONGEST_PAUSE); i++)
        patient = patience_poll(patience, NULL, 0);
    errno = error;
    return patient;
}

/* A fixed root may not be there yet. Any other is, but may have dropped a call in a crowd. */
static enum status call_root(struct visit *visit)
{
    enum { ATTEMPTS = 3 };
    struct tree *tree = &visit->bootstrap->tree;
    for (unsigned attempt = 1;; attempt++) {
        bool greeted = find_root(visit);
        if (greeted && hear_answer(visit))
            return STATUS_OK;
        if (errno == ECANCELED)
            return tree_fail_aborted(tree);
        if (greeted && errno_is_shortage()) /* the root can still be told */
            return fail_to_reach_root(visit);
        bool hopeful = visit->ticket->fixed ? !errno_is_shortage() && !stream_fault(errno)
                                            : errno == ECONNRESET && attempt < ATTEMPTS;
        stream_hang_up(&visit->root);
        lobby_close(&tree->lobby);
        if (!hopeful || !pause_before_retry(tree->patience, attempt))
            return patience_aborted(tree->patience) ? tree_fail_aborted(tree)
                                                    : fail_to_reach_root(visit);
    }
}

/* All ranks share the root's deadline, unless their own comes much earlier. */
static void take_place(struct bootstrap *bootstrap, const struct introduction *introduction)
{
    struct tree *tree = &bootstrap->tree;
    bootstrap->token = tree->token = introduction->token;
    tree->place = introduction->place;
    tree->patience = patience_extend(tree->patience, TREE_GRACE_SECONDS);
    if (introduction->left_ms < tree->patience.until_ms - now_ms()) {
        tree->patience.until_ms = now_ms() + introduction->left_ms;
        tree->patience.seconds = introduction->timeout_seconds;
    }
    if (tree_children(tree) == 0)
        lobby_close(&tree->lobby);
}

/* A parent that cannot be reached has most likely failed, and then the root soon knows why. */
static enum status prefer_root_cause(struct visit *visit, enum status own)
{
    enum { CAUSE_SECONDS = 5 };
    struct tree *tree = &visit->bootstrap->tree;
    struct patience patience = patience_limit(patience_extend(tree->patience, 1), CAUSE_SECONDS);
    uint32_t bytes;
    bool heard = wire_receive_frame(visit->root, &bytes, &visit->answer, patience);
    return heard && visit->answer.status != STATUS_OK ? tree_end(tree, &visit->answer) : own;
}

static enum status link_up(struct visit *visit)
{
    const struct introduction *introduction = &visit->introduction;
    struct tree *tree = &visit->bootstrap->tree;
    take_place(visit->bootstrap, introduction);
    if (tree->place == 0) {
        tree->parent.stream = visit->root;
        visit->root = NO_STREAM;
        return STATUS_OK;
    }
    enum status status = tree_greet(tree, introduction->parent_rank, &introduction->parent);
    if (status == STATUS_OK)
        status = tree_await_welcome(tree, &introduction->parent);
    if (status != STATUS_OK)
        return tree->cause.status || errno_is_shortage() ? status
                                                         : prefer_root_cause(visit, status);
    /* If the root is gone, the top will say so. */
    if (!wire_send_frame(visit->root, NULL, 0, patience_of(1)) && errno_is_shortage())
        return fail_to("talk to the rendezvous");
    return STATUS_OK;
}

static enum status visit_root(struct visit *visit)
{
    const struct guard *guard = &visit->bootstrap->tree.guard;
    TRY(ticket_check_guard(visit->ticket, guard));
    if (visit->ticket->fixed && visit->bootstrap->rank == 0)
        TRY(ticket_honor(visit->ticket, guard));
    enum status status = call_root(visit);
    TRY(failure_restore(&visit->own));
    TRY(status);
    if (visit->answer.status != STATUS_OK)
        return tree_end(&visit->bootstrap->tree, &visit->answer);
    return link_up(visit);
}

/* A key keeps strangers out whatever the token. */
static struct ticket settle_token(const struct ticket *ticket, const struct bootstrap *bootstrap)
{
    struct ticket settled = *ticket;
    if (ticket->fixed && !job_token_settle(&settled.token, bootstrap->ranks) &&
        bootstrap->rank == 0 && bootstrap->tree.guard.kind != GUARD_TLS)
        log_once(LOG_WARNING, "Anyone who can reach NCCL_COMM_ID can join this job. Give all ranks "
                              "the same random text in NCCL_TUTTI_JOB_TOKEN.");
    return settled;
}

enum status bootstrap_join(const struct ticket *ticket, uint32_t rank, uint32_t ranks,
                           struct patience patience, struct bootstrap *bootstrap)
{
    *bootstrap = (struct bootstrap){
        .rank = rank,
        .ranks = ranks,
        .tree = {.rank = rank,
                 .size = ranks,
                 .patience = patience_begin(patience),
                 .parent.stream = NO_STREAM},
    };
    TRY(guard_read(&bootstrap->tree.guard));
    /* A rank that is alone need not be on the host that NCCL_COMM_ID names. */
    if (ticket->fixed && ranks == 1) {
        guard_wipe(&bootstrap->tree.guard);
        TRY(random_fill(&bootstrap->token, sizeof bootstrap->token));
        return address_choose(&bootstrap->address);
    }

    struct ticket settled = settle_token(ticket, bootstrap);
    struct visit visit = {&settled, bootstrap, .root = NO_STREAM};
    enum status status = visit_root(&visit);
    if (status != STATUS_OK) {
        struct failure cause = tree_word(&bootstrap->tree, status);
        wire_send_failure(visit.root, &cause);
        bootstrap_leave(bootstrap, status);
    }
    stream_hang_up(&visit.root);
    return status;
}
