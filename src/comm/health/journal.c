#include "src/comm/health/journal.h"

#include "src/base/span.h"

#include <stdlib.h>
#include <string.h>

struct line {
    uint64_t entry;               /* the number of its group's first call */
    uint32_t place;               /* in the group */
    uint32_t digest, collectives; /* of the group */
    struct signature signature;
};

enum status journal_open(struct journal *journal)
{
    *journal = (struct journal){
        PTHREAD_MUTEX_INITIALIZER,
        .recent = {calloc(RECENT_LINES, sizeof(struct line)), .capacity = RECENT_LINES},
        .captured = {calloc(CAPTURED_LINES, sizeof(struct line)), .capacity = CAPTURED_LINES}};
    return journal->recent.lines && journal->captured.lines ? STATUS_OK : fail_out_of_memory();
}

void journal_close(struct journal *journal)
{
    free(journal->recent.lines);
    free(journal->captured.lines);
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
    uint64_t mixed = 1;
    uint32_t collectives = 0;
    for (const struct call *call = calls; call < calls + count; call++) {
        if (call->collective < COLLECTIVE_COUNT) {
            mixed = mix_in(mixed, signature_of(call));
            collectives++;
        }
    }
    *digest = larger((uint32_t)mixed, 1);

    pthread_mutex_lock(&journal->lock);
    uint64_t entry = journal->calls + 1;
    journal->calls += count;
    for (uint32_t place = 0; place < smaller(count, LINES_OF_A_GROUP); place++)
        write_line(&journal->recent,
                   (struct line){entry, place, *digest, collectives, signature_of(&calls[place])});
    pthread_mutex_unlock(&journal->lock);
    return entry;
}

uint64_t journal_add(struct journal *journal, struct signature signature)
{
    pthread_mutex_lock(&journal->lock);
    uint64_t entry = ++journal->calls;
    write_line(&journal->recent, (struct line){entry, .signature = signature});
    pthread_mutex_unlock(&journal->lock);
    return entry;
}

void journal_keep_latest(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    for (uint64_t age = line_aged(&journal->recent, 0)->place + 1; age-- > 0;)
        write_line(&journal->captured, *line_aged(&journal->recent, age));
    pthread_mutex_unlock(&journal->lock);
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

void journal_list(struct journal *journal, uint32_t digest, struct listing *listing)
{
    struct line lines[LINES_OF_A_GROUP];
    uint32_t count = find_group(journal, 0, digest, lines), listed = 0;
    *listing = (struct listing){.count = count ? lines[0].collectives : 0};
    for (uint32_t i = 0; i < count && listed < LISTED_CALLS; i++)
        if (signature_is_collective(&lines[i].signature))
            listing->calls[listed++] = lines[i].signature;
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
