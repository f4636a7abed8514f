#include "src/comm/health/journal.h"

#include "src/base/span.h"

#include <stdlib.h>
#include <string.h>

struct line {
    uint64_t entry;               /* the number of its group's first call */
    uint32_t place;               /* in the group */
    uint32_t digest, collectives; /* of the group */
    uint32_t turns, empties;      /* before the group */
    struct signature signature;
};

enum status journal_open(struct journal *journal, uint32_t ranks, bool matches_empties)
{
    *journal = (struct journal){
        PTHREAD_MUTEX_INITIALIZER, matches_empties,
        .recent = {calloc(RECENT_LINES, sizeof(struct line)), .capacity = RECENT_LINES},
        .captured = {calloc(CAPTURED_LINES, sizeof(struct line)), .capacity = CAPTURED_LINES},
        .messages = calloc(ranks, sizeof *journal->messages)};
    return journal->recent.lines && journal->captured.lines && journal->messages
               ? STATUS_OK
               : fail_out_of_memory();
}

void journal_close(struct journal *journal)
{
    free(journal->recent.lines);
    free(journal->captured.lines);
    free(journal->messages);
}

static void write_line(struct book *book, struct line line)
{
    book->lines[book->written++ % book->capacity] = line;
}

/* NULL past the oldest. */
static const struct line *line_aged(const struct book *book, uint64_t age)
{
    return age < smaller(book->written, book->capacity)
               ? &book->lines[(book->written - 1 - age) % book->capacity]
               : NULL;
}

/* Every call pays for this, so it goes by words. Each step is a bijection of its word. */
static uint64_t mix_in(uint64_t digest, struct signature signature)
{
    uint64_t words[sizeof signature / sizeof(uint64_t)];
    memcpy(words, &signature, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        digest = (digest ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        digest ^= digest >> 32;
    }
    return digest;
}

uint64_t journal_add_group(struct journal *journal, const struct call *calls, size_t count,
                           uint32_t *digest)
{
    pthread_mutex_lock(&journal->lock);
    uint64_t mixed = 1 + (journal->matches_empties ? (uint64_t)journal->empties << 40 : 0);
    uint32_t collectives = 0;
    for (const struct call *call = calls; call < calls + count; call++) {
        if (call->collective < COLLECTIVE_COUNT) {
            mixed = mix_in(mixed, signature_of(call));
            collectives++;
        } else {
            journal->messages[call->root][call->collective == MESSAGE_SEND]++;
        }
    }
    *digest = larger((uint32_t)mixed, 1);

    uint64_t entry = journal->calls + 1;
    journal->calls += count;
    for (uint32_t place = 0; place < smaller(count, LINES_OF_A_GROUP); place++)
        write_line(&journal->recent,
                   (struct line){entry, place, *digest, collectives, journal->turns,
                                 journal->empties, signature_of(&calls[place])});
    if (collectives > 0) {
        journal->turns++;
        journal->empties = 0;
    }
    pthread_mutex_unlock(&journal->lock);
    return entry;
}

static bool is_empty_collective(const struct signature *signature)
{
    return signature_is_collective(signature) && signature->count == 0;
}

uint64_t journal_add(struct journal *journal, struct signature signature)
{
    pthread_mutex_lock(&journal->lock);
    uint64_t entry = ++journal->calls;
    write_line(&journal->recent,
               (struct line){entry, .turns = journal->turns, journal->empties, signature});
    journal->empties += is_empty_collective(&signature);
    pthread_mutex_unlock(&journal->lock);
    return entry;
}

/* Copies the latest whole group that has the entry, or else the digest. Gives its length. */
static uint32_t find_group(struct journal *journal, uint64_t entry, uint32_t digest,
                           struct line lines[LINES_OF_A_GROUP])
{
    uint32_t found = 0;
    pthread_mutex_lock(&journal->lock);
    const struct book *books[] = {&journal->recent, &journal->captured};
    for (size_t i = 0; i < COUNT_OF(books) && !found; i++) {
        const struct book *book = books[i];
        const struct line *last;
        uint64_t age = 0;
        while ((last = line_aged(book, age)) &&
               (entry ? last->entry != entry : last->digest != digest || !last->collectives))
            age++;
        if (!last || !line_aged(book, age + last->place))
            continue;
        for (; found <= last->place; found++)
            lines[found] = *line_aged(book, age + last->place - found);
    }
    pthread_mutex_unlock(&journal->lock);
    return found;
}

void journal_keep(struct journal *journal, uint64_t entry)
{
    struct line lines[LINES_OF_A_GROUP];
    uint32_t count = find_group(journal, entry, 0, lines);
    pthread_mutex_lock(&journal->lock);
    for (uint32_t i = 0; i < count; i++)
        write_line(&journal->captured, lines[i]);
    pthread_mutex_unlock(&journal->lock);
}

void journal_lose_count(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    journal->has_lost_count = true;
    pthread_mutex_unlock(&journal->lock);
}

/* Collectives run first, and of a pair of messages the receive waits longer. */
static int likelihood(const struct signature *signature, uint32_t peer)
{
    if (signature->form != MESSAGE_SEND && signature->form != MESSAGE_RECEIVE)
        return 3;
    return signature->root != peer ? 0 : signature->form == MESSAGE_SEND ? 1 : 2;
}

struct phrase journal_show(struct journal *journal, uint64_t entry, uint32_t peer)
{
    struct line lines[LINES_OF_A_GROUP];
    uint32_t count = find_group(journal, entry, 0, lines), best = 0;
    if (count == 0)
        return (struct phrase){"a call that is no longer on record"};
    for (uint32_t i = 1; i < count; i++)
        if (likelihood(&lines[i].signature, peer) > likelihood(&lines[best].signature, peer))
            best = i;
    struct phrase phrase = signature_show(&lines[best].signature);
    if (count > 1)
        text_append(phrase.text, sizeof phrase, " and the rest of its group");
    return phrase;
}

/* With the lock. */
static struct empties find_empties(const struct journal *journal, uint32_t turn, uint32_t count)
{
    struct empties empties = {turn, .count = count};
    for (size_t i = 0; i < LISTED_EMPTIES; i++)
        empties.calls[i] = NO_SIGNATURE;
    const struct line *line;
    for (uint64_t age = 0; count > 0 && (line = line_aged(&journal->recent, age)); age++)
        if (line->turns == turn && line->empties < LISTED_EMPTIES &&
            is_empty_collective(&line->signature))
            empties.calls[line->empties] = line->signature;
    return empties;
}

struct empties journal_empties(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    struct empties empties = find_empties(journal, journal->turns, journal->empties);
    pthread_mutex_unlock(&journal->lock);
    return empties;
}

const struct signature *empties_first_extra(const struct empties *more, const struct empties *fewer)
{
    return more->turn == fewer->turn && fewer->count < smaller(more->count, LISTED_EMPTIES)
               ? &more->calls[fewer->count]
               : NULL;
}

void journal_list(struct journal *journal, uint64_t entry, uint32_t digest, struct listing *listing)
{
    struct line lines[LINES_OF_A_GROUP];
    uint32_t count = entry ? find_group(journal, entry, 0, lines) : 0, listed = 0;
    if (digest && (count == 0 || lines[0].digest != digest))
        count = find_group(journal, 0, digest, lines);
    *listing = (struct listing){.count = count ? lines[0].collectives : 0};
    if (listing->count == 0)
        return;
    for (uint32_t i = 0; i < count && listed < LISTED_CALLS; i++)
        if (signature_is_collective(&lines[i].signature))
            listing->calls[listed++] = lines[i].signature;
    pthread_mutex_lock(&journal->lock);
    listing->before = find_empties(journal, lines[0].turns, lines[0].empties);
    pthread_mutex_unlock(&journal->lock);
}

uint64_t journal_entry_after(struct journal *journal, uint32_t turns)
{
    pthread_mutex_lock(&journal->lock);
    const struct line *line;
    for (uint64_t age = 0; (line = line_aged(&journal->recent, age)); age++)
        if (line->turns == turns && line->collectives)
            break;
    uint64_t entry = line ? line->entry : 0;
    pthread_mutex_unlock(&journal->lock);
    return entry;
}

/* With the lock. It goes back from the totals, and fails where a call is not on record. */
static bool find_position(const struct journal *journal, uint64_t entry, uint32_t peer,
                          struct position *position)
{
    position->receives = journal->messages[peer][false];
    position->sends = journal->messages[peer][true];
    for (uint64_t age = 0; age + entry <= journal->calls; age++) {
        const struct line *line = line_aged(&journal->recent, age);
        if (!line || line->entry + line->place != journal->calls - age)
            return false;
        const struct signature *call = &line->signature;
        bool sends = call->form == MESSAGE_SEND && call->root == peer;
        bool receives = call->form == MESSAGE_RECEIVE && call->root == peer;
        if (line->entry > entry) {
            position->sends -= sends;
            position->receives -= receives;
            continue;
        }
        struct signature *last = sends                           ? &position->send
                                 : receives                      ? &position->receive
                                 : signature_is_collective(call) ? &position->collective
                                                                 : NULL;
        if (last && !signature_exists(last))
            *last = *call;
        if (line->place == 0) {
            position->turns = line->turns + (line->collectives > 0);
            position->before = find_empties(journal, line->turns, line->empties);
            return true;
        }
    }
    return false;
}

struct position journal_locate(struct journal *journal, uint64_t entry, uint32_t peer)
{
    const struct position unknown = {.collective = NO_SIGNATURE, NO_SIGNATURE, NO_SIGNATURE};
    struct position position = unknown;
    pthread_mutex_lock(&journal->lock);
    bool is_known = !journal->has_lost_count && find_position(journal, entry, peer, &position);
    pthread_mutex_unlock(&journal->lock);
    return is_known ? position : unknown;
}

bool journal_recall(struct journal *journal, uint32_t age, struct phrase *phrase, uint64_t *number)
{
    pthread_mutex_lock(&journal->lock);
    const struct line *found = line_aged(&journal->recent, age);
    struct line line = found ? *found : (struct line){0};
    pthread_mutex_unlock(&journal->lock);
    *phrase = signature_show(&line.signature);
    *number = line.entry + line.place;
    return found;
}
