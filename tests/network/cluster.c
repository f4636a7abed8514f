#include "tests/network/cluster.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

/* Criterion's assertions cost a message each, even when they hold. */
#define REQUIRE(condition, ...)          \
    do {                                 \
        if (!(condition))                \
            cr_assert_fail(__VA_ARGS__); \
    } while (0)

enum { MOST_PUTS = 1 << 16, GAP = 1 };

struct entry {
    struct put put;
    bool sent;
};

struct rank ranks[MOST_RANKS];
struct network_address addresses[MOST_RANKS];
static uint32_t rank_count;

const struct transport *chosen_transport(void)
{
    static const struct transport *const all[] = {&transport_tcp, &transport_ucx, &transport_verbs};
    const char *name = getenv("TRANSPORT");
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        if (!name || strcmp(name, all[i]->name) == 0)
            return all[i];
    cr_assert_fail("TRANSPORT is %s, which is not how NCCL_NET spells any transport", name);
    return NULL;
}

/* Never 0, which is what untouched memory holds. */
static char pattern(uint32_t rank, uint64_t offset)
{
    return (char)(((uint32_t)offset + rank * 7919) * 2654435761u >> 24 | 1);
}

/* These use all 32 bits, and the first is 0. */
static uint32_t signal_of(uint32_t place)
{
    return place * 0x9e3779b1u;
}

/* It erases what it has checked, so that all must be blank at the end. */
static void on_signalled(void *context, uint32_t peer, uint32_t signal)
{
    struct rank *rank = context;
    struct ledger *ledger = &ranks[peer].to[rank->number];
    uint32_t place = ledger->signalled++;
    REQUIRE(rank->to[peer].broken.status == STATUS_OK, "A signal followed `broken`");
    REQUIRE(place < ledger->made && signal == signal_of(place),
            "Rank %u got signal %#x from rank %u for put %u of %u", rank->number, signal, peer,
            place, ledger->made);
    const struct put *put = &ledger->entries[place].put;
    for (uint32_t i = 0; i < put->bytes; i++)
        REQUIRE(rank->region.base[put->to + i] == pattern(peer, put->from + i),
                "Byte %u of %u was wrong when put %u was signalled", i, put->bytes, place);
    memset(rank->region.base + put->to, 0, put->bytes);
    if (rank->on_signal)
        rank->on_signal(rank->number, peer);
}

static void on_sent(void *context, void *cookie)
{
    struct rank *rank = context;
    struct entry *entry = cookie;
    REQUIRE(entry && !entry->sent, "A `sent` came twice, or unasked");
    entry->sent = true;
    rank->unsent--;
    memset(rank->region.base + entry->put.from, 0, entry->put.bytes);
}

static void on_broken(void *context, uint32_t peer, enum status status)
{
    struct rank *rank = context;
    REQUIRE(status != STATUS_OK && rank->to[peer].broken.status == STATUS_OK,
            "A `broken` came twice, or with no failure");
    failure_keep_first(&rank->to[peer].broken, status);
}

void cluster_plan(uint32_t count, size_t bytes)
{
    setenv("NCCL_SOCKET_IFNAME", "lo", false);
    rank_count = count;
    for (uint32_t i = 0; i < count; i++) {
        char *base =
            mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(base != MAP_FAILED, "Out of memory");
        ranks[i] = (struct rank){i, .region = {base, 2 * bytes, .dmabuf = -1}, .next_to = bytes};
    }
}

void rank_enter(uint32_t rank)
{
    REQUIRE(!ranks[rank].space || setns(ranks[rank].space, CLONE_NEWNET) == 0, "No way in");
}

struct network_options rank_options(uint32_t rank)
{
    rank_enter(rank);
    static struct guard guard;
    REQUIRE(guard_read(&guard) == STATUS_OK, "%s", failure_text());
    struct network_options options = {
        .guard = &guard,
        .transport = chosen_transport(),
        .region = ranks[rank].region,
        .events = {&ranks[rank], on_signalled, on_sent, on_broken},
        .token = {{0x1234, 0x5678}},
        .rank = rank,
        .ranks = rank_count,
    };
    struct nic nics[MAX_NICS];
    uint32_t count;
    REQUIRE(options.transport->list(nics, &count) == STATUS_OK, "%s", failure_text());
    REQUIRE(address_choose(&options.listener) == STATUS_OK, "%s", failure_text());
    options.nic = nics[rank % count];
    return options;
}

void rank_open(const struct network_options *options)
{
    uint32_t rank = options->rank;
    REQUIRE(network_open(options, &ranks[rank].network, &addresses[rank]) == STATUS_OK, "%s",
            failure_text());
}

void rank_close(uint32_t rank)
{
    if (ranks[rank].network)
        network_close(ranks[rank].network);
    ranks[rank].network = NULL;
}

void cluster_introduce(void)
{
    for (uint32_t i = 0; i < rank_count; i++)
        if (ranks[i].network)
            REQUIRE(network_introduce(ranks[i].network, addresses) == STATUS_OK, "%s",
                    failure_text());
}

void cluster_open(uint32_t count, size_t bytes)
{
    cluster_plan(count, bytes);
    for (uint32_t i = 0; i < count; i++) {
        struct network_options options = rank_options(i);
        rank_open(&options);
    }
    cluster_introduce();
}

static void check_blank(const struct rank *rank)
{
    for (uint32_t peer = 0; peer < rank_count; peer++) {
        const struct ledger *ledger = &ranks[peer].to[rank->number];
        for (uint32_t i = ledger->signalled; i < ledger->made; i++)
            memset(rank->region.base + ledger->entries[i].put.to, 0, ledger->entries[i].put.bytes);
    }
    for (size_t i = rank->region.bytes / 2; i < rank->region.bytes; i++)
        REQUIRE(!rank->region.base[i], "Byte %zu of rank %u was written out of turn", i,
                rank->number);
}

void cluster_close(void)
{
    for (uint32_t i = 0; i < rank_count; i++)
        rank_close(i);
    for (uint32_t i = 0; i < rank_count; i++)
        check_blank(&ranks[i]);
    for (uint32_t i = 0; i < rank_count; i++) {
        munmap(ranks[i].region.base, ranks[i].region.bytes);
        for (uint32_t peer = 0; peer < rank_count; peer++)
            free(ranks[i].to[peer].entries);
    }
}

void put(uint32_t from, uint32_t to, uint32_t bytes, bool cookie)
{
    struct rank *source = &ranks[from], *target = &ranks[to];
    struct ledger *ledger = &source->to[to];
    if (!ledger->entries)
        ledger->entries = calloc(MOST_PUTS, sizeof *ledger->entries);
    REQUIRE(ledger->entries && ledger->made < MOST_PUTS &&
                source->next_from + bytes <= source->region.bytes / 2 &&
                target->next_to + bytes <= target->region.bytes,
            "The test has outgrown its cluster");

    struct entry *entry = &ledger->entries[ledger->made];
    entry->put = (struct put){source->next_from, target->next_to, bytes, signal_of(ledger->made++),
                              .cookie = cookie ? entry : NULL};
    for (uint64_t i = source->next_from; i < source->next_from + bytes; i++)
        source->region.base[i] = pattern(from, i);
    source->next_from += bytes;
    target->next_to += bytes + GAP;
    source->unsent += cookie;
    rank_enter(from);
    if (source->network)
        network_put(source->network, to, &entry->put);
}

void cluster_step(void)
{
    static unsigned idle_steps;
    bool moved = false;
    for (uint32_t i = 0; i < rank_count; i++) {
        rank_enter(i);
        if (ranks[i].network && !ranks[i].stopped)
            moved |= network_progress(ranks[i].network);
    }
    idle_steps = moved ? 0 : idle_steps + 1;
    if (idle_steps > 1000)
        usleep(200);
    else if (!moved)
        sched_yield();
}

void cluster_run_for(int64_t ms)
{
    int64_t end = now_ms() + ms;
    RUN_UNTIL(now_ms() > end);
}

static bool has_settled(const struct rank *rank)
{
    bool signalled = true, lost_a_peer = false;
    for (uint32_t peer = 0; peer < rank_count; peer++) {
        const struct ledger *ledger = &rank->to[peer];
        if (ranks[peer].network) {
            REQUIRE(ledger->broken.status == STATUS_OK, "%s", ledger->broken.text);
            signalled &= ledger->signalled == ledger->made;
        } else {
            lost_a_peer |= ledger->made > 0;
        }
    }
    return signalled && (rank->unsent == 0 || lost_a_peer);
}

static bool all_have_settled(void)
{
    bool settled = true;
    for (uint32_t i = 0; i < rank_count; i++)
        settled &= !ranks[i].network || has_settled(&ranks[i]);
    return settled;
}

void cluster_settle(void)
{
    RUN_UNTIL(all_have_settled());
}

void expect_broken(uint32_t rank, uint32_t peer, enum status status, const char *const *words)
{
    const struct failure *broken = &ranks[rank].to[peer].broken;
    RUN_UNTIL(broken->status != STATUS_OK);
    cr_assert_eq(broken->status, status, "Status %d: %s", broken->status, broken->text);
    for (; *words; words++)
        cr_assert(strcasestr(broken->text, *words), "No \"%s\" in: %s", *words, broken->text);
}

int stranger(uint32_t rank, const void *words, size_t bytes)
{
    const union address *address = &addresses[rank].listeners[0].address;
    int line = socket(address->any.sa_family, SOCK_STREAM, 0);
    REQUIRE(line >= 0 && connect(line, &address->any, address_length(address)) == 0 &&
                send(line, words, bytes, MSG_NOSIGNAL) == (ssize_t)bytes,
            "A stranger could not call");
    return line;
}

bool was_dropped(int line)
{
    char byte;
    ssize_t got = recv(line, &byte, 1, MSG_DONTWAIT);
    REQUIRE(got <= 0, "A stranger was answered");
    return got == 0 || errno != EAGAIN;
}
