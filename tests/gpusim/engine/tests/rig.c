#include "tests/gpusim/engine/tests/rig.h"

#include <criterion/criterion.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/gpusim/engine/support.h"

struct machine {
    struct outcome outcome;
    atomic_bool stopped;
    _Alignas(64) uint8_t shadows[RIG_AREAS][RIG_BYTES * GPUSIM_SHADOW_SCALE];
    _Alignas(64) uint8_t engine_state[GPUSIM_ENGINE_STATE_BYTES];
};

static struct machine *machine;
static struct gpusim_options options;
static unsigned places;
static int party_index, stats_lines;

const struct gpusim_options *gpusim_options(void)
{
    return &options;
}

void *gpusim_engine_state(void)
{
    return machine->engine_state;
}

static struct gpusim_backing backing_of(unsigned area)
{
    return (struct gpusim_backing){(uint8_t *)machine->outcome.words[area], machine->shadows[area],
                                   RIG_ADDRESS(area),
                                   area < RIG_GPUS    ? (int)area
                                   : area == RIG_HOST ? GPUSIM_HOST
                                                      : 0};
}

const char *gpusim_resolve(int gpu, uint64_t address, struct gpusim_region *region)
{
    (void)gpu;
    uint64_t area = address / RIG_ADDRESS(0) - 1;
    if (area >= RIG_AREAS || address - RIG_ADDRESS(area) >= RIG_BYTES)
        return "is not mapped";
    if (area == RIG_FREED)
        return "was freed";
    *region = (struct gpusim_region){RIG_ADDRESS(area), RIG_BYTES, .writable = area != RIG_READONLY,
                                     .multicast = area == RIG_MULTI,
                                     .copy_count = area == RIG_MULTI ? 2 : 1};
    for (int i = 0; i < region->copy_count; i++)
        region->copies[i] = backing_of(region->multicast ? (unsigned)i : area);
    return NULL;
}

uint64_t gpusim_mapping_epoch(void)
{
    return 1;
}

void gpusim_progressed(void)
{
}

void gpusim_stalled(const char *where)
{
    (void)where;
    if (machine->stopped)
        _exit(0);
    sched_yield();
}

bool gpusim_take_place(int gpu, unsigned threads, size_t shared_bytes)
{
    (void)gpu, (void)threads, (void)shared_bytes;
    if (places <= 0)
        return false;
    places--;
    return true;
}

void gpusim_give_place(int gpu, unsigned threads, size_t shared_bytes)
{
    (void)gpu, (void)threads, (void)shared_bytes;
    places++;
}

void gpusim_write_stats(const char *line)
{
    snprintf(machine->outcome.stats[party_index][stats_lines++],
             sizeof machine->outcome.stats[0][0], "%s", line);
}

void gpusim_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!atomic_exchange(&machine->stopped, true))
        vsnprintf(machine->outcome.error, sizeof machine->outcome.error, format, arguments);
    va_end(arguments);
    _exit(0);
}

volatile uint32_t *rig_word(uint64_t address)
{
    return &machine->outcome.words[address / RIG_ADDRESS(0) - 1][address % RIG_BYTES / 4];
}

static const char module_format[] =
    ".version 8.8 .target sm_%d .address_size 64\n"
    ".file 1 \"rig.cu\" .file 2 \"inlined.cuh\"\n"
    "%s\n"
    ".visible .entry k(.param .align 8 .b8 areas[64]) {\n"
    ".reg .pred %%p<4>, %%first; .reg .b16 %%h<4>; .reg .b32 %%r<8>, %%t, %%b;\n"
    ".reg .b64 %%d<4>, %%gpu<4>, %%host, %%multi, %%readonly, %%freed, %%at;\n"
    ".shared .align 16 .b8 tile[1024];\n"
    "ld.param.v2.u64 {%%gpu0, %%gpu1}, [areas]; ld.param.v2.u64 {%%gpu2, %%gpu3}, [areas+16];\n"
    "ld.param.v2.u64 {%%host, %%multi}, [areas+32];\n"
    "ld.param.v2.u64 {%%readonly, %%freed}, [areas+48];\n"
    "mov.u32 %%t, %%tid.x; mov.u32 %%b, %%ctaid.x;\n"
    "setp.eq.u32 %%first, %%t, 0; mul.wide.u32 %%at, %%t, 16;\n"
    "%s\n"
    "}\n";

static void run_kernel(const struct scenario *scenario, const struct party *party, const char *body,
                       struct engine_clock *clock)
{
    char error[256];
    char *text = ptx_format(module_format, scenario->target ? scenario->target : 90,
                            scenario->declarations ? scenario->declarations : "", body);
    const char *texts[] = {text, scenario->library};
    struct engine_program *program =
        engine_program_load(texts, scenario->library ? 2 : 1, error, sizeof error);
    free(text);
    if (!program)
        gpusim_fatal("%s", error);
    engine_globals_fill(program, RIG_ADDRESS(RIG_GLOBALS), backing_of(RIG_GLOBALS).data);

    uint64_t areas[RIG_GLOBALS];
    for (int i = 0; i < RIG_GLOBALS; i++)
        areas[i] = RIG_ADDRESS(i);
    struct engine_launch launch = {.kernel = engine_kernel_find(program, "k"),
                                   .gpu = party->gpu,
                                   .globals = RIG_ADDRESS(RIG_GLOBALS),
                                   .grid = {larger(party->blocks, 1), 1, 1},
                                   .block = {larger(party->threads, 1), 1, 1},
                                   .params = areas};
    engine_run(&launch, clock);
    engine_program_free(program);
}

static void play(const struct scenario *scenario, const struct party *party)
{
    enum { PATIENCE_SECONDS = 120 };
    alarm(PATIENCE_SECONDS);
    struct engine_clock *clock = engine_clock_new();
    if (party->stand_in) {
        struct engine_task *task = engine_task_begin("a stand-in", party->gpu, clock);
        party->stand_in(task);
        engine_task_end(task, clock);
    }
    for (int i = 0; i < RIG_KERNELS && party->kernels[i]; i++)
        run_kernel(scenario, party, party->kernels[i], clock);
    engine_flush_stats();
    engine_clock_free(clock);
}

const struct outcome *rig_run(const struct scenario *scenario, struct gpusim_options wanted)
{
    if (machine)
        munmap(machine, sizeof *machine);
    machine = mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(machine, MAP_FAILED);
    options = wanted;
    places = scenario->places ? scenario->places : 1000;

    pid_t children[RIG_PARTIES];
    int count = 0;
    for (; count < RIG_PARTIES; count++) {
        const struct party *party = &scenario->parties[count];
        if (!party->kernels[0] && !party->stand_in)
            break;
        children[count] = fork();
        cr_assert(children[count] >= 0);
        if (children[count] == 0) {
            party_index = count;
            play(scenario, party);
            _exit(0);
        }
    }
    int worst = 0;
    for (int i = 0, status = -1; i < count; i++, worst |= status) {
        waitpid(children[i], &status, 0);
        machine->stopped |= status != 0;
    }
    cr_assert_eq(worst, 0, "a party crashed or hung (status %#x) in: %s", worst,
                 scenario->parties[0].kernels[0]);
    return &machine->outcome;
}

long long rig_count(const struct outcome *outcome, int party, int kernel, const char *key)
{
    char quoted[64];
    snprintf(quoted, sizeof quoted, "\"%s\": ", key);
    const char *found = strstr(outcome->stats[party][kernel], quoted);
    cr_assert_not_null(found, "no count named %s; %s", key, outcome->error);
    return strtoll(found + strlen(quoted), NULL, 10);
}
