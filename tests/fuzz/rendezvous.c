/* The root of a rendezvous, a rank that takes part in one, and a rank that awaits a letter. */
#include "src/bootstrap/mailbox.h"
#include "src/bootstrap/root.h"
#include "tests/fuzz/scenes.h"

#include <stdlib.h>
#include <string.h>

enum { PATIENCE_SECONDS = 5 };

static const struct patience patience = {.seconds = PATIENCE_SECONDS};
static const struct failure refusal = {STATUS_USAGE, "No."};

static struct ticket ticket(void)
{
    return (struct ticket){WIRE_MAGIC, WIRE_VERSION, .root = stage_address()};
}

static void say_frame(const void *data, uint32_t bytes)
{
    SAY(struct frame, STATUS_OK, bytes);
    script_say(data, bytes);
}

static void say_refusal(void)
{
    SAY(struct frame, refusal.status, strlen(refusal.text));
    script_say(refusal.text, strlen(refusal.text));
}

/* ---- The root ---- */

/* It has done its work if the last that the first caller hears is an empty frame. */
bool play_root(void)
{
    struct ticket served = ticket();
    insist(root_start(&served, &(struct guard){GUARD_NONE}, false) == STATUS_OK);
    struct {
        struct frame frame;
        struct introduction introduction;
        struct frame release;
    } heard;
    return stage_overhear(CALLS, &heard, sizeof heard) == sizeof heard &&
           heard.frame.status == STATUS_OK && heard.release.status == STATUS_OK;
}

static void say_hello(uint32_t rank, uint32_t ranks, uint32_t seconds)
{
    script_speech(CALLS);
    SAY(struct hello, .rank = rank, .ranks = ranks, .version = WIRE_VERSION,
        .timeout_seconds = seconds, .listener = stage_address());
}

static void write_root_scripts(void)
{
    script_begin("root", SCENE_ROOT);
    for (uint32_t rank = 0; rank < 3; rank++) {
        say_hello(rank, 3, 0);
        if (rank > 0)
            say_frame("", 0);
    }
    script_begin("bad-root-with-ranks-missing", SCENE_ROOT);
    say_hello(20, 1000, 2);
    script_begin("bad-root-with-a-failure", SCENE_ROOT);
    say_hello(0, 3, 0);
    say_hello(1, 3, 0);
    say_refusal();
}

/* ---- A rank ---- */

static enum status take_steps(struct bootstrap *bootstrap)
{
    uint32_t machines[PAIR];
    struct failure verdict;
    TRY(bootstrap_vote(bootstrap, STATUS_OK, &verdict));
    insist(memchr(verdict.text, '\0', sizeof verdict.text));
    TRY(bootstrap_locate(bootstrap, machines));
    for (uint32_t rank = 0; rank < PAIR; rank++)
        insist(machines[rank] <= rank && machines[machines[rank]] == machines[rank]);
    return STATUS_OK;
}

bool play_rank(void)
{
    struct ticket joined = ticket();
    struct bootstrap bootstrap;
    if (bootstrap_join(&joined, 0, PAIR, patience, &bootstrap) != STATUS_OK)
        return false;
    enum status status = take_steps(&bootstrap);
    bootstrap_leave(&bootstrap, status);
    return status == STATUS_OK;
}

static void say_introduction(uint32_t place)
{
    script_speech(ANSWERS);
    struct introduction introduction = {
        .left_ms = 60000, .place = place, .parent_rank = 1, .parent = stage_address()};
    say_frame(&introduction, sizeof introduction);
}

/* A round, with a record of each rank from `first` on. */
static void say_round(uint32_t first, const void *data, uint32_t bytes)
{
    SAY(struct frame, STATUS_OK, (PAIR - first) * (sizeof(struct record) + bytes));
    for (uint32_t rank = first; rank < PAIR; rank++) {
        SAY(struct record, rank, bytes);
        script_say(data, bytes);
    }
}

static void say_steps(uint32_t first, uint32_t successor)
{
    const struct {
        uint64_t socket_name, host_id;
        union address detour;
    } whereabouts = {0}; /* as in locate.c */
    say_round(1, &refusal, sizeof refusal);
    say_round(first, &whereabouts, sizeof whereabouts);
    say_frame("", 0);
    say_round(first, &successor, sizeof successor);
}

static void write_leaf_script(const char *name, uint32_t place, uint32_t successor)
{
    script_begin(name, SCENE_RANK);
    say_introduction(place);
    script_speech(ANSWERS);
    say_frame("", 0);
    say_steps(0, successor);
}

static void write_rank_scripts(void)
{
    write_leaf_script("rank-as-a-leaf", 1, 1);
    write_leaf_script("bad-rank-with-a-place-beyond-the-tree", PAIR, 1);
    write_leaf_script("bad-rank-with-a-successor-beyond-the-ranks", 1, PAIR);
    write_leaf_script("bad-rank-with-a-successor-below-it", 1, 0);

    script_begin("rank-at-the-top", SCENE_RANK);
    say_introduction(0);
    say_frame("", 0);
    script_speech(CALLS);
    const uint64_t greeting[] = {0, 0, 1}, parcel[] = {0, 0, 1}; /* the token, and rank 1 */
    script_say(greeting, sizeof greeting);
    say_steps(1, 1);
    script_speech(ANSWERS);
    script_say(parcel, sizeof parcel);

    script_begin("bad-rank-that-is-refused", SCENE_RANK);
    script_speech(ANSWERS | HANGS_UP);
    say_refusal();
}

/* ---- Letters ---- */

void open_mailbox(struct mailbox *mailbox, uint32_t rank)
{
    struct bootstrap alone = {
        .ranks = 1, .address = stage_address(), .tree = {.size = 1, .parent.stream = NO_STREAM}};
    mailbox_init(mailbox);
    insist(mailbox_open(mailbox, &alone) == STATUS_OK);
    bootstrap_leave(&alone, STATUS_OK);
    mailbox->addresses = reallocarray(mailbox->addresses, PAIR, sizeof *mailbox->addresses);
    insist(mailbox->addresses);
    mailbox->addresses[1] = mailbox->addresses[0];
    mailbox->rank = rank;
    mailbox->ranks = PAIR;
}

bool play_letter(void)
{
    struct mailbox mailbox;
    struct occasion occasion;
    struct ticket sent;
    open_mailbox(&mailbox, 1);
    insist(mailbox_number(&mailbox, PAIR, NULL, 0, &occasion) == STATUS_OK);
    bool accepted = mailbox_receive(&mailbox, 0, &occasion, patience, &sent) == STATUS_OK &&
                    ticket_check(&sent) == STATUS_OK &&
                    ticket_check_guard(&sent, &mailbox.guard) == STATUS_OK;
    mailbox_destroy(&mailbox);
    return accepted;
}

static void write_letter_script(const char *name, const struct failure *failure)
{
    struct mailbox mailbox;
    struct occasion occasion;
    struct ticket sent = ticket();
    char letter[4096];
    stage_open(NULL, 0);
    open_mailbox(&mailbox, 0);
    insist(mailbox_number(&mailbox, PAIR, NULL, 0, &occasion) == STATUS_OK);
    insist(mailbox_send(&mailbox, &occasion, &sent, failure, patience) == STATUS_OK);
    mailbox_destroy(&mailbox);
    script_begin(name, SCENE_LETTER);
    script_speech(CALLS | HANGS_UP);
    script_say(letter, stage_overhear(ANSWERS, letter, sizeof letter));
    stage_close();
}

void write_rendezvous_scripts(void)
{
    write_root_scripts();
    write_rank_scripts();
    write_letter_script("letter", &(struct failure){0});
    write_letter_script("bad-letter-with-a-failure", &refusal);
}
