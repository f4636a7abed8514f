#include "perf/harness/job.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Ports that we choose lie below torchrun's, Kubernetes' and those that the kernel hands out. */
enum { FIRST_PORT = 20000, PORT_COUNT = 9000 };

/* The names of a launcher's variables. Where there are several, the first that is set counts. */
struct launcher {
    const char *name;
    bool (*started_us)(void);
    const char *task, *ntasks, *local_task, *local_tasks;
    const char *identity[2]; /* together, these tell one job from another */
    const char *count_flag;  /* with which it starts N tasks; NULL if it takes no such flag */
};

/* The value of the first of `names`, between spaces, that is set and not empty. */
static const char *variable(const char *names)
{
    while (names && *names) {
        char name[64];
        int length = (int)strcspn(names, " ");

        snprintf(name, sizeof name, "%.*s", length, names);
        const char *value = getenv(name);
        if (value && *value)
            return value;
        names += length + (names[length] == ' ');
    }
    return NULL;
}

static int number(const char *names, int min, int max, int otherwise)
{
    const char *text = variable(names);
    char *end;

    if (!text)
        return otherwise;
    long value = strtol(text, &end, 10);
    if (*end || value < min || value > max)
        refuse("%.*s must be a whole number from %d to %d, not '%s'", (int)strcspn(names, " "),
               names, min, max, text);
    return (int)value;
}

#define SLURM_TASKS "SLURM_STEP_NUM_TASKS SLURM_NTASKS"
#define SLURM_STEP "SLURM_STEP_ID SLURM_STEPID"

/* A batch script and a shell from salloc or srun --pty have a task's variables, but no peers. */
static bool by_srun(void)
{
    const char *step = variable(SLURM_STEP), *ntasks = variable(SLURM_TASKS);
    bool in_step = variable(SLURM_STEP " SLURM_STEP_NUM_TASKS") || !variable("SLURM_JOB_ID");
    bool is_shell = variable("SLURM_PTY_PORT") || (step && strtoul(step, NULL, 10) > INT_MAX);

    return in_step && !is_shell && ntasks && strcmp(ntasks, "1") != 0;
}

/* srun --mpi=pmi2 sets PMI_RANK too. */
static bool by_mpiexec(void)
{
    return variable("MPI_LOCALRANKID") || !variable("SLURM_PROCID") || !by_srun();
}

static bool by_torchrun(void)
{
    return variable("LOCAL_RANK");
}

/* Innermost first: srun starts the daemons of mpirun, and either may start torchrun. RANK without
 * LOCAL_RANK is last, as it may be that of a pod in which another launcher runs. */
static const struct launcher launchers[] = {
    {"torchrun", by_torchrun, "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE",
     .identity = {"TORCHELASTIC_RUN_ID"}},
    {"mpirun", NULL, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", .identity = {"PMIX_NAMESPACE OMPI_MCA_ess_base_jobid"}, "-np"},
    {"mpiexec", by_mpiexec, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS",
     .identity = {"SLURM_JOB_ID"}, "-n"},
    {"srun", by_srun, "SLURM_PROCID", SLURM_TASKS, "SLURM_LOCALID", NULL,
     .identity = {"SLURM_JOB_ID", SLURM_STEP}, "-n"},
    {"RANK and WORLD_SIZE", NULL, "RANK", "WORLD_SIZE", .local_tasks = "LOCAL_WORLD_SIZE"},
};

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        const struct launcher *launcher = &launchers[i];
        if (variable(launcher->task) && variable(launcher->ntasks) &&
            (!launcher->started_us || launcher->started_us()))
            return launcher;
    }
    return NULL;
}

/* Never `seed` itself, which may be a port that torchrun's store or the library holds. */
static int port_from(unsigned seed)
{
    _Static_assert(FIRST_PORT % PORT_COUNT != 0, "a port would give itself");
    return FIRST_PORT + (int)(seed % PORT_COUNT);
}

static int port_of_job(const struct launcher *launcher)
{
    unsigned hash = 0;

    for (int i = 0; i < 2; i++)
        for (const char *c = variable(launcher->identity[i]); c && *c; c++)
            hash = hash * 131 + (unsigned char)*c;
    return port_from(hash);
}

/* FNV-1a. "none" is what torchrun calls a job that has no id. */
static uint64_t token_of_job(const struct launcher *launcher)
{
    const char *text = variable("NCCL_TUTTI_JOB_TOKEN") ?: variable(launcher->identity[0]);
    uint64_t token = UINT64_C(0xcbf29ce484222325);

    if (!text || !strcmp(text, "none"))
        return 0;
    for (; *text; text++)
        token = (token ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return token;
}

static struct address parse_address(const char *source, const char *text)
{
    struct address address;

    if (!address_parse(text, &address))
        refuse("%s takes HOST, HOST:PORT or [IPV6]:PORT, not '%s'", source, text);
    return address;
}

/* Of a list such as "rack[2-3]gpu[07,11],spare", that is "rack2gpu07". */
static struct address first_host(const char *list)
{
    struct address address = {.host = ""};
    size_t used = 0;

    for (const char *c = list; *c && *c != ',' && used < sizeof address.host - 1; c++) {
        if (*c == '[') {
            int digits = (int)strspn(++c, "0123456789");
            snprintf(address.host + used, sizeof address.host - used, "%.*s", digits, c);
            used = strlen(address.host);
            c = strchr(c, ']');
            if (!c)
                break;
        } else {
            address.host[used++] = *c;
        }
    }
    return address;
}

/* Our command line, with a space before each word. */
static void spell_command(char **argv, char *text, size_t size)
{
    static const char hidden[] = "/.libs/";
    size_t used = 0;

    for (; *argv && used < size; argv++)
        used += snprintf(text + used, size - used,
                         strpbrk(*argv, " \t\"$&()*;<>?[]|") ? " '%s'" : " %s", *argv);
    /* In the build tree, what finds the library is libtool's wrapper, one folder up. */
    char *folder = strstr(text, hidden);
    if (folder)
        memmove(folder + 1, folder + strlen(hidden), strlen(folder + strlen(hidden)) + 1);
}

static _Noreturn void ask_for_address(const struct launcher *launcher, const struct job *job,
                                      char **argv)
{
    char host[HOST_NAME_MAX + 1] = "HOST_OF_RANK_0", words[2048] = "";

    /* Rank 0 knows the host, so it speaks before the launcher hears of a failure and kills it. */
    if (job->task == 0)
        gethostname(host, sizeof host - 1);
    else
        sleep(1);
    spell_command(argv, words, sizeof words);
    if (launcher->count_flag)
        refuse("the %d ranks need an address of rank 0 at which to meet. Keeping your other "
               "options for %s, type:\n  %s %s %d%s --rendezvous %s:29400",
               job->ntasks, launcher->name, launcher->name, launcher->count_flag, job->ntasks,
               words, host);
    refuse("the %d ranks need an address of rank 0 at which to meet. Give torchrun "
           "--master-addr %s, or type:\n  MASTER_ADDR=%s MASTER_PORT=29500 RANK=%d WORLD_SIZE=%d "
           "LOCAL_RANK=%d%s",
           job->ntasks, host, host, job->task, job->ntasks, job->local_task, words);
}

/* The port is 0 where nothing names or implies one. */
static struct address find_rendezvous(const struct launcher *launcher, const struct job *job,
                                      const struct options *options, char **argv)
{
    /* Under mpirun the step is that of its daemons, which may leave out the first node. */
    const char *nodes = launcher->started_us == by_srun
                            ? variable("SLURM_STEP_NODELIST SLURM_JOB_NODELIST SLURM_NODELIST")
                            : variable("SLURM_JOB_NODELIST SLURM_NODELIST");
    struct address address;

    if (options->rendezvous)
        return parse_address("--rendezvous", options->rendezvous);
    if (variable("NCCL_COMM_ID")) {
        address = parse_address("NCCL_COMM_ID", variable("NCCL_COMM_ID"));
    } else if (variable("MASTER_ADDR")) {
        address = parse_address("MASTER_ADDR", variable("MASTER_ADDR"));
        address.port = number("MASTER_PORT", 0, 65535, address.port);
    } else if (job->local_tasks == job->ntasks || job->ntasks == 1) {
        address = (struct address){.host = "localhost"};
    } else if (nodes) {
        address = first_host(nodes);
    } else {
        ask_for_address(launcher, job, argv);
    }
    address.port = address.port ? port_from(address.port) : 0;
    return address;
}

struct job job_find(const struct options *options, char **argv)
{
    const struct launcher *launcher = find_launcher();
    struct job job = {.ntasks = 1, .local_tasks = 1, .rendezvous.host = "localhost"};

    if (options->rendezvous && options->processes != UNSET)
        refuse("--ranks keeps a run on this machine. With --rendezvous, use -t or -g instead");
    if (options->rendezvous && !launcher)
        refuse("--rendezvous needs a launcher: use srun, mpirun or torchrun, or set RANK and "
               "WORLD_SIZE");
    if (launcher && options->processes != UNSET)
        job.ignored = launcher->name;
    if (!launcher || job.ignored)
        return job;

    job.launcher = launcher->name;
    job.ntasks = number(launcher->ntasks, 1, MAX_RANKS, 1);
    job.task = number(launcher->task, 0, job.ntasks - 1, 0);
    job.local_task = number(launcher->local_task, 0, MAX_RANKS, job.task);
    job.local_tasks = number(launcher->local_tasks, 1, MAX_RANKS, 0);
    if (launcher->started_us == by_srun &&
        number("SLURM_STEP_NUM_NODES SLURM_NNODES", 1, MAX_RANKS, 0) == 1)
        job.local_tasks = job.ntasks;
    job.token = token_of_job(launcher);
    job.rendezvous = find_rendezvous(launcher, &job, options, argv);
    if (!job.rendezvous.port)
        job.rendezvous.port = port_of_job(launcher);
    return job;
}
