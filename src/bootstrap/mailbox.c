#include "src/bootstrap/mailbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A rank writes as soon as it has connected. This bounds what a silent stranger can cost. */
enum { LETTER_SECONDS = 5 };

struct letter {
    LIST_ENTRY(letter) link;
    struct contents {
        struct token token;
        struct occasion occasion;
        struct ticket ticket;
        struct failure failure;
    } contents;
};

struct occasion_count {
    LIST_ENTRY(occasion_count) link;
    struct occasion latest;
};

void mailbox_init(struct mailbox *mailbox)
{
    *mailbox = (struct mailbox){.listener = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void mailbox_destroy(struct mailbox *mailbox)
{
    if (mailbox->listener >= 0)
        close(mailbox->listener);
    for (struct letter *each = LIST_FIRST(&mailbox->letters), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
    for (struct occasion_count *each = LIST_FIRST(&mailbox->counts), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
}

/* It listens on the interface by which this rank reached the rendezvous. */
enum status mailbox_open(struct mailbox *mailbox, struct bootstrap *bootstrap)
{
    union address own = {0};
    if (getsockname(bootstrap->socket, &own.any, &(socklen_t){sizeof own}) != 0)
        return fail(STATUS_SYSTEM, "Rank %u cannot learn its own address: %m.", bootstrap->rank);
    *(own.any.sa_family == AF_INET ? &own.v4.sin_port : &own.v6.sin6_port) = 0;
    mailbox->token = bootstrap->token;
    TRY(wire_listen(&own, &mailbox->listener));
    return bootstrap_allgather(bootstrap, &own, mailbox->addresses, sizeof own);
}

static bool same_ranks(const struct occasion *a, const struct occasion *b)
{
    return memcmp(a->left_out, b->left_out, sizeof a->left_out) == 0;
}

enum status mailbox_number(struct mailbox *mailbox, struct occasion *occasion)
{
    struct occasion_count *count;
    LIST_FOREACH (count, &mailbox->counts, link)
        if (same_ranks(&count->latest, occasion))
            break;
    if (!count) {
        count = calloc(1, sizeof *count);
        if (!count)
            return fail_out_of_memory();
        LIST_INSERT_HEAD(&mailbox->counts, count, link);
    }
    occasion->number = count->latest.number + 1;
    count->latest = *occasion;
    return STATUS_OK;
}

enum status mailbox_send(const struct mailbox *mailbox, uint32_t rank,
                         const struct occasion *occasion, const struct ticket *ticket,
                         const struct failure *failure)
{
    struct contents contents = {mailbox->token, *occasion, *ticket, *failure};
    int connection = wire_call(&mailbox->addresses[rank], &contents, sizeof contents);
    if (connection < 0)
        return fail(STATUS_REMOTE,
                    "Rank %u of the parent cannot be reached at %s: %m. If it has ended, leave it "
                    "out with ncclCommShrink.",
                    rank, address_show(&mailbox->addresses[rank]).text);
    close(connection);
    return STATUS_OK;
}

/* Another thread may have been quicker, and then there is nothing to accept. */
static enum status collect_one(struct mailbox *mailbox)
{
    int connection = accept4(mailbox->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0 && (errno == EMFILE || errno == ENFILE))
        return fail(STATUS_SYSTEM, "Cannot accept a call from a peer: %m. Raise `ulimit -n`.");
    if (connection < 0)
        return STATUS_OK;
    struct contents contents;
    wire_configure(connection, LETTER_SECONDS);
    bool genuine = wire_receive(connection, &contents, sizeof contents) &&
                   tokens_equal(contents.token, mailbox->token);
    close(connection);
    if (!genuine)
        return STATUS_OK;

    struct letter *letter = malloc(sizeof *letter);
    if (!letter)
        return fail_out_of_memory();
    letter->contents = contents;
    pthread_mutex_lock(&mailbox->lock);
    LIST_INSERT_HEAD(&mailbox->letters, letter, link);
    pthread_mutex_unlock(&mailbox->lock);
    return STATUS_OK;
}

static bool take(struct mailbox *mailbox, const struct occasion *occasion,
                 struct contents *contents)
{
    struct letter *letter;
    pthread_mutex_lock(&mailbox->lock);
    LIST_FOREACH (letter, &mailbox->letters, link)
        if (same_ranks(&letter->contents.occasion, occasion) &&
            letter->contents.occasion.number == occasion->number)
            break;
    bool found = letter != NULL;
    if (found) {
        *contents = letter->contents;
        LIST_REMOVE(letter, link);
        free(letter);
    }
    pthread_mutex_unlock(&mailbox->lock);
    return found;
}

static enum status give_up_on(uint32_t sender, struct patience patience)
{
    if (errno == ECANCELED)
        return fail(STATUS_USAGE, "Aborted while waiting for rank %u of the parent.", sender);
    return fail(STATUS_TIMEOUT,
                "Rank %u of the parent did not make the same split or shrink within %u s. Call it "
                "there too, or raise NCCL_TUTTI_INIT_TIMEOUT.",
                sender, patience.seconds);
}

enum status mailbox_receive(struct mailbox *mailbox, uint32_t sender,
                            const struct occasion *occasion, struct patience patience,
                            struct ticket *ticket)
{
    struct contents contents;
    for (int64_t began = now_ms(); !take(mailbox, occasion, &contents);) {
        bool readable;
        if (!patience_poll(&patience, began, mailbox->listener, &readable))
            return give_up_on(sender, patience);
        if (readable)
            TRY(collect_one(mailbox));
    }
    if (contents.failure.status != STATUS_OK)
        return fail(STATUS_REMOTE, "Rank %u of the parent failed: %.400s", sender,
                    contents.failure.text);
    *ticket = contents.ticket;
    return STATUS_OK;
}
