#include "tests/verbs/rig.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum { HALF = REGION_BYTES / 2, SOURCE_UNIT = KIB };

struct end ends[2];
const struct control *control;

static char pattern(uint32_t offset)
{
    return (char)(offset * 2654435761u >> 24 | 1);
}

/* A signal holds its put's source, in units, and its size. */
static void on_signalled(void *context, uint32_t peer, uint32_t signal)
{
    (void)peer;
    struct end *end = context;
    uint32_t from = signal / HALF * SOURCE_UNIT, bytes = signal % HALF, right = 0;
    while (right < bytes && end->view[HALF + from + right] == pattern(from + right))
        right++;
    end->early_signals += right < bytes;
    end->signals++;
}

static void on_sent(void *context, void *cookie)
{
    (void)cookie;
    ((struct end *)context)->sent++;
}

static void on_broken(void *context, uint32_t peer, enum status status)
{
    (void)peer;
    struct end *end = context;
    failure_keep_first(&end->failure, status);
    end->broken++;
}

static char *map_region(int protection)
{
    char *base = mmap(NULL, REGION_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(base, MAP_FAILED);
    return base;
}

void rig_start(const char *devices)
{
    control = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "verbs_double");
    cr_assert(control, "Run this under tests/verbs/with-double");
    control->describe(devices);
    for (struct end *end = ends; end < ends + 2; end++) {
        if (end->view)
            munmap(end->view, REGION_BYTES);
        char *base = map_region(PROT_READ | PROT_WRITE);
        *end = (struct end){.region = {base, REGION_BYTES, .dmabuf = -1}, .view = base};
    }
}

/* To the double, a toy GPU's descriptor is only a number. */
void end_move_to_gpu(struct end *end, bool needs_flush)
{
    static int descriptors = 10000;
    end->region = (struct region){map_region(PROT_NONE), REGION_BYTES, .on_gpu = true,
                                  .dmabuf = descriptors++, .needs_flush = needs_flush};
    control->add_gpu(&(struct toy_gpu){end->region.base, end->view, REGION_BYTES,
                                       end->region.dmabuf, needs_flush});
}

enum status rig_open_ends(void)
{
    struct nic nics[MAX_NICS];
    uint32_t count;
    TRY(transport_verbs.list(nics, &count));
    for (uint32_t i = 0; i < 2; i++) {
        struct network_events events = {&ends[i], on_signalled, on_sent, on_broken};
        TRY(transport_verbs.open(&nics[i * (count - 1)], &ends[i].region, &events,
                                 &ends[i].endpoint));
        cr_assert_eq(hub_open(&(struct hub_key){.guard = &(struct guard){0}}, &ends[i].hub),
                     STATUS_OK);
    }
    return STATUS_OK;
}

enum status rig_link(uint32_t link)
{
    struct card cards[2];
    for (int i = 0; i < 2; i++)
        TRY(transport_verbs.link_open(ends[i].endpoint, link, &ends[i].links[link], &cards[i]));
    int sockets[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets), 0);
    ends[0].socket = sockets[0];
    ends[1].socket = sockets[1];
    struct failure failure = {0};
    for (int i = 0; i < 2; i++) {
        struct circuit **circuit = &ends[i].circuits[link];
        cr_assert_eq(circuit_open(ends[i].hub, circuit), STATUS_OK);
        cr_assert_eq(
            circuit_settle(*circuit, &(struct splice){0}, (struct stream){sockets[i], NULL}),
            STATUS_OK);
        failure_keep_first(
            &failure, transport_verbs.link_start(ends[i].links[link], &cards[1 - i], *circuit));
    }
    return failure_restore(&failure);
}

void end_unlink(struct end *end, uint32_t link)
{
    if (end->links[link])
        transport_verbs.link_close(end->links[link]);
    if (end->circuits[link])
        circuit_close(end->circuits[link]);
    end->links[link] = NULL;
    end->circuits[link] = NULL;
}

void rig_unlink(uint32_t link)
{
    end_unlink(&ends[0], link);
    end_unlink(&ends[1], link);
}

void rig_open(void)
{
    cr_assert_eq(rig_open_ends(), STATUS_OK, "%s", failure_text());
    cr_assert_eq(rig_link(0), STATUS_OK, "%s", failure_text());
}

void rig_close(void)
{
    for (uint32_t link = 0; link < MOST_LINKS; link++)
        rig_unlink(link);
    for (struct end *end = ends; end < ends + 2; end++) {
        if (end->endpoint)
            transport_verbs.close(end->endpoint);
        hub_close(end->hub);
        end->endpoint = NULL;
        end->hub = NULL;
    }
    cr_assert_eq(control->objects(), 0);
}

void put(struct end *from, uint32_t link, uint32_t bytes)
{
    uint32_t source = bytes ? from->next_source : 0;
    from->next_source += (bytes + SOURCE_UNIT - 1) / SOURCE_UNIT * SOURCE_UNIT;
    for (uint32_t i = source; i < source + bytes; i++)
        from->view[i] = pattern(i);
    struct put put = {source, HALF + source, bytes, source / SOURCE_UNIT * HALF + bytes,
                      .cookie = from};
    if (from->next_source >= HALF || transport_verbs.put(from->links[link], &put) != STATUS_OK)
        cr_assert_fail("A put of %u bytes does not fit", bytes);
    from->puts++;
}

void rig_step(void)
{
    bool moved = transport_verbs.progress(ends[0].endpoint);
    if (!transport_verbs.progress(ends[1].endpoint) && !moved)
        sched_yield();
}

static bool has_delivered(const struct end *from, const struct end *to)
{
    return from->sent == from->puts && to->signals == from->puts;
}

void rig_run(void)
{
    RUN_UNTIL((has_delivered(&ends[0], &ends[1]) && has_delivered(&ends[1], &ends[0])) ||
              ends[0].broken || ends[1].broken);
}

void rig_exchange(uint32_t bytes)
{
    put(&ends[0], 0, bytes);
    put(&ends[1], 0, bytes);
    rig_run();
    for (struct end *end = ends; end < ends + 2; end++) {
        cr_assert_eq(end->broken, 0, "%s", end->failure.text);
        cr_assert_eq(end->early_signals, 0);
    }
}

void expect_words(const char *text, const char *const *words)
{
    for (; *words; words++)
        cr_assert(strstr(text, *words), "No \"%s\" in: %s", *words, text);
}
