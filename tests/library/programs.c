/* Random programs against the reference: calls of every kind, in groups, on several streams and
 * communicators, eager and captured. PROGRAM_COUNT says how many to run, and SEED with which to
 * begin. */
#include "tests/support/trial.h"

#include "src/base/portable.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

enum { MOST_RANKS = 6, STREAMS = 3, COMMS = 3, SCENES = 5, MOST_CALLS = 14 };

/* Every rank throws the same dice. */
static uint64_t roll(uint64_t *dice, uint64_t sides)
{
    return scramble(++*dice) % sides;
}

struct stage {
    uint64_t dice;
    struct rank comms[COMMS]; /* this rank in each; `comm` is NULL where it has no part */
    void *streams[STREAMS];
};

struct action {
    struct rank rank;
    struct trial trial;
    bool ends_group;
};

/* Calls that are all issued before any is checked. */
struct scene {
    struct action actions[MOST_CALLS];
    size_t count;
};

static void split_anew(struct stage *stage, struct rank *child)
{
    const struct rank *world = &stage->comms[0];
    int color = 0, key = 0;
    for (int rank = 0; rank < world->ranks; rank++) {
        int its_color = (int)roll(&stage->dice, 5) / 2 - (roll(&stage->dice, 6) == 0);
        int its_key = (int)roll(&stage->dice, 3);
        color = rank == world->rank ? its_color : color;
        key = rank == world->rank ? its_key : key;
    }
    require_ok(ncclCommDestroy(child->comm));
    *child = *world;
    require_ok(ncclCommSplit(world->comm, color, key, &child->comm, NULL));
    if (child->comm) {
        require_ok(ncclCommUserRank(child->comm, &child->rank));
        require_ok(ncclCommCount(child->comm, &child->ranks));
    }
}

static struct trial draw_trial(uint64_t *dice, int ranks)
{
    struct trial trial = {.seed = *dice};
    trial.kind = smaller(roll(dice, KINDS + 4), MESSAGE);
    trial.type = roll(dice, ncclNumTypes);
    ncclRedOp_t op = roll(dice, PREMUL_SUM + 1);
    trial.op = kind_reduces(trial.kind) ? op : ncclSum;
    size_t most_bytes = 2 << roll(dice, 14);
    trial.count = roll(dice, most_bytes) / element_bytes(trial.type);
    trial.root = (int)roll(dice, ranks);
    trial.peer = (int)roll(dice, ranks);
    trial.in_place = roll(dice, 2) && trial.kind != ALLTOALL && trial.kind != MESSAGE;
    trial.misaligned = roll(dice, 2);
    trial.scalar_on_device = roll(dice, 2) && trial.op == PREMUL_SUM;
    return trial;
}

/* A group's communicators are launched in the order of their first calls, and a message is a call
 * on only two ranks. So a group that spans communicators has collectives first. */
static void draw_scene(struct stage *stage, struct scene *scene, int streams)
{
    uint64_t *dice = &stage->dice, comm = roll(dice, COMMS);
    bool has_message = false;
    scene->count = 1 + roll(dice, MOST_CALLS);
    for (struct action *action = scene->actions; action < scene->actions + scene->count; action++) {
        uint64_t other = roll(dice, 2 * COMMS);
        comm = other < COMMS && !has_message ? other : comm;
        action->rank = stage->comms[comm];
        action->rank.stream = stage->streams[roll(dice, streams)];
        action->trial = draw_trial(dice, action->rank.ranks);
        action->ends_group = roll(dice, 3) == 0 || action == scene->actions + scene->count - 1;
        has_message = !action->ends_group && (has_message || action->trial.kind == MESSAGE);
    }
}

#define FOR_OWN_ACTIONS(scene, action)                             \
    for (struct action * (action) = (scene)->actions;              \
         (action) < (scene)->actions + (scene)->count; (action)++) \
        if ((action)->rank.comm)

static void issue(struct scene *scene)
{
    for (size_t i = 0; i < scene->count; i++) {
        struct action *action = &scene->actions[i];
        if (i == 0 || action[-1].ends_group)
            require_ok(ncclGroupStart());
        if (action->rank.comm)
            trial_issue(&action->rank, &action->trial);
        if (action->ends_group)
            require_ok(ncclGroupEnd());
    }
}

static void prepare(struct scene *scene)
{
    FOR_OWN_ACTIONS (scene, action)
        trial_prepare(&action->rank, &action->trial);
}

static void check(struct scene *scene)
{
    FOR_OWN_ACTIONS (scene, action)
        trial_check(&action->rank, &action->trial);
}

static void release(struct scene *scene)
{
    FOR_OWN_ACTIONS (scene, action)
        trial_release(&action->rank, &action->trial);
}

static void play_eagerly(struct stage *stage)
{
    struct scene scene;
    draw_scene(stage, &scene, STREAMS);
    prepare(&scene);
    issue(&scene);
    check(&scene);
    release(&scene);
}

#ifdef TUTTI_HAVE_CUDA

/* The capture forks into the second stream and joins it again. */
static CUgraphExec capture(const struct stage *stage, struct scene *scene)
{
    CUstream origin = stage->streams[0], branch = stage->streams[1];
    DRIVER(cuStreamBeginCapture, origin, CU_STREAM_CAPTURE_MODE_GLOBAL);
    join_streams(branch, origin);
    issue(scene);
    join_streams(origin, branch);
    return end_capture(origin, &(size_t){0});
}

/* Eager calls follow each replay, with nothing but the library to order them. */
static void play_captured(struct stage *stage)
{
    struct scene scene, eager;
    draw_scene(stage, &scene, 2);
    prepare(&scene);
    CUgraphExec replay = capture(stage, &scene);
    for (int round = 0; round < 2; round++) {
        FOR_OWN_ACTIONS (&scene, action) {
            action->trial.seed++;
            action->rank.stream = stage->streams[0];
            trial_fill(&action->rank, &action->trial);
        }
        draw_scene(stage, &eager, STREAMS);
        prepare(&eager);
        DRIVER(cuGraphLaunch, replay, stage->streams[0]);
        issue(&eager);
        check(&scene);
        check(&eager);
        release(&eager);
    }
    DRIVER(cuGraphExecDestroy, replay);
    release(&scene);
}

#else
#define play_captured play_eagerly
#endif

static void play(struct rank *world)
{
    struct stage stage = {*(const uint64_t *)world->job->argument, .comms = {*world}};
    for (int i = 0; i < STREAMS; i++)
        stage.streams[i] = world->memory->create_stream();
    for (int i = 1; i < COMMS; i++)
        split_anew(&stage, &stage.comms[i]);
    for (int scene = 0; scene < SCENES; scene++) {
        if (roll(&stage.dice, 5) == 0)
            split_anew(&stage, &stage.comms[1]);
        if (roll(&stage.dice, 3) == 0 && world->memory != &host_memory)
            play_captured(&stage);
        else
            play_eagerly(&stage);
    }
    for (int i = 1; i < COMMS; i++)
        require_ok(ncclCommDestroy(stage.comms[i].comm));
    for (int i = 0; i < STREAMS; i++)
        world->memory->destroy_stream(stage.streams[i]);
}

static void draw_settings(uint64_t *dice)
{
    static const char *const lanes[] = {"1", "2", "3"}, *const chunks[] = {"1K", "3K", "128K"};
    static const char *const protocols[] = {"", "LL", "Simple"};
    static const char *const allreduces[] = {"", "twoshot-flag", "twoshot", "multicast"};
    setenv("NCCL_MAX_CTAS", lanes[roll(dice, 3)], 1);
    setenv("NCCL_MIN_CTAS", lanes[roll(dice, 3)], 1);
    setenv("NCCL_TUTTI_CHUNK_SIZE", chunks[roll(dice, 3)], 1);
    setenv("NCCL_PROTO", protocols[roll(dice, 3)], 1);
    force_algorithm(ALLREDUCE, allreduces[roll(dice, 4)]);
    force_algorithm(BROADCAST, roll(dice, 2) ? "relay" : "");
    force_algorithm(REDUCE, roll(dice, 2) ? "twoshot" : "");
    force_algorithm(ALLTOALL, roll(dice, 2) ? "direct" : "");
}

static uint64_t number_from(const char *variable, uint64_t fallback)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 0) : fallback;
}

/* Hosts are numbered as they first come up, and there are at least two. */
static void draw_hosts(uint64_t *dice, int ranks, char *hosts)
{
    static const char *const schedules[] = {"", "direct", "butterfly", "tree", "ring"};
    for (int rank = 0, used = 0; rank < ranks; rank++) {
        int host = rank == ranks - 1 && used == 1 ? 1 : (int)roll(dice, used + 1);
        used += host == used;
        hosts[rank] = (char)('0' + host);
    }
    setenv("NCCL_TUTTI_RAIL_ALGO", schedules[roll(dice, COUNT_OF(schedules))], 1);
    setenv("NCCL_TUTTI_REPRODUCIBLE", roll(dice, 4) == 0 ? "1" : "0", 1);
    force_algorithm(ALLREDUCE, "");
}

static void play_programs(const struct memory *memory, bool across, uint64_t usual_count)
{
    uint64_t first = number_from("SEED", 1), count = number_from("PROGRAM_COUNT", usual_count);
    cr_assert_gt(count, 0);
    for (uint64_t seed = first; seed < first + count; seed++) {
        char name[64], hosts[MOST_RANKS];
        uint64_t dice = seed << 32;
        snprintf(name, sizeof name, "SEED=%" PRIu64 ": ", seed);
        draw_settings(&dice);
        int ranks = 2 + (int)roll(&dice, MOST_RANKS - 1);
        if (across)
            draw_hosts(&dice, ranks, hosts);
        run_job((struct job){memory, ranks, .processes = true, .body = play, .argument = &dice,
                             .name = name, .hosts = across ? hosts : NULL});
    }
}

TestOnBoth(random_programs)
{
    play_programs(memory, false, 25);
}

TestOnBoth(across_random_programs)
{
    play_programs(memory, true, 10);
}
