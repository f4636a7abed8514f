/* `run`: starts a command on a simulated machine and passes judgement when it ends. */
#include "tests/gpusim/launcher/options.h"
#include "tests/gpusim/launcher/report.h"
#include "tests/gpusim/machine/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

/* These links lead to the libraries whatever the toolkit's version. */
static const char *const libraries[] = {"libcuda.so", "libcudart.so", "libnvidia-ml.so"};
static const int forwarded_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static void append_variable(const char *name, const char *separator, const char *value)
{
    const char *earlier = getenv(name);
    char *joined;
    if (!earlier || !*earlier)
        earlier = separator = "";
    if (asprintf(&joined, "%s%s%s", earlier, separator, value) < 0 || setenv(name, joined, 1) != 0)
        usage_error("out of memory");
    free(joined);
}

/* A path to one of our descriptors that lasts as long as the run and leaves nothing behind. */
static void descriptor_path(int fd, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), fd);
}

/* Preloading beats any rpath, and later requests for these SONAMEs get the loaded libraries. */
static void preload_libraries(void)
{
    char self[PATH_MAX], folder[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        usage_error("cannot find this program's folder: %s", strerror(errno));
    snprintf(folder, sizeof folder, "%s/.libs", dirname(self));
    /* LD_PRELOAD has no way to quote its separators. */
    if (strpbrk(folder, " :"))
        descriptor_path(open(folder, O_PATH | O_CLOEXEC), folder);
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, libraries[i]);
        if (access(path, R_OK) != 0)
            usage_error("cannot read %s: %s. Run make.", path, strerror(errno));
        append_variable("LD_PRELOAD", ":", path);
    }
}

static void prepare_environment(const struct options *options, int world_fd)
{
    char path[PATH_MAX];
    descriptor_path(world_fd, path);
    setenv(WORLD_VARIABLE, path, 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    append_variable("ASAN_OPTIONS", ":", "verify_asan_link_order=0");
    if (options->faults)
        append_variable(FAULT_VARIABLE, "", options->faults);
}

static void require_command(const char *name)
{
    const char *folders = getenv("PATH");
    bool found = (strchr(name, '/') || !folders) && access(name, X_OK) == 0;
    while (!found && folders && !strchr(name, '/')) {
        char path[PATH_MAX];
        int length = (int)strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, folders, length ? "/" : "", name);
        found = access(path, X_OK) == 0;
        folders = folders[length] ? folders + length + 1 : NULL;
    }
    if (!found) {
        fprintf(stderr, "gpusim: cannot run %s: there is no such program\n", name);
        exit(127);
    }
}

static FILE *open_output(const char *path)
{
    if (!path)
        return NULL;
    FILE *file = fopen(path, "ae");
    if (!file)
        usage_error("cannot write %s: %s", path, strerror(errno));
    return file;
}

static void empty_output(FILE *file)
{
    /* A pipe or a terminal has nothing to empty. */
    if (file && ftruncate(fileno(file), 0) != 0 && errno != EINVAL)
        usage_error("cannot empty an output file: %s", strerror(errno));
}

static _Noreturn void become_command(char **command, const sigset_t *mask)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    fprintf(stderr, "gpusim: cannot run %s: %s\n", command[0], strerror(errno));
    _exit(126);
}

/* Returns the command's status as a shell would give it. */
static int run_command(char **command)
{
    sigset_t awaited, original;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < sizeof forwarded_signals / sizeof *forwarded_signals; i++)
        sigaddset(&awaited, forwarded_signals[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &original);

    pid_t child = fork();
    if (child < 0)
        usage_error("cannot start %s: %s", command[0], strerror(errno));
    if (child == 0)
        become_command(command, &original);

    int status;
    while (waitpid(child, &status, WNOHANG) != child) {
        siginfo_t info;
        /* What the terminal sends has reached the child already. */
        if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD &&
            info.si_code != SI_KERNEL)
            kill(child, info.si_signo);
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    fprintf(stderr, "gpusim: %s ended: %s\n", command[0], strsignal(WTERMSIG(status)));
    return 128 + WTERMSIG(status);
}

static bool simulator_objects(const struct options *options, const struct world *run)
{
    bool objects = run->stopped_processes > 0;
    if (options->leaks != LEAKS_IGNORE && report_leaks(run) && options->leaks == LEAKS_FAIL)
        objects = true;
    if (options->faults && run->injected_failures == 0)
        fputs("gpusim: note: no call matched --fail\n", stderr);
    if (*options->settings.ptx_path && run->replaced_modules == 0) {
        fprintf(stderr, "gpusim: no module had the kernels and target of %s\n",
                options->settings.ptx_path);
        objects = true;
    }
    return objects;
}

int main(int argc, char **argv)
{
    static struct options options;
    options_parse(argc, argv, &options);
    preload_libraries();
    require_command(options.command[0]);
    FILE *launches = open_output(options.stats_path);
    FILE *processes = open_output(options.process_stats_path);
    /* Only now, so that a mistake overwrites nothing. */
    empty_output(launches);
    empty_output(processes);
    if (launches)
        descriptor_path(fileno(launches), options.settings.stats_path);

    int world_fd;
    struct world *run = world_create(&options.model, &options.settings, &world_fd);
    prepare_environment(&options, world_fd);
    int status = run_command(options.command);

    if (simulator_objects(&options, run))
        status = EX_SOFTWARE;
    run->closed = true;
    if (launches)
        fclose(launches);
    if (processes && (!report_processes(run, processes) || fclose(processes) != 0))
        usage_error("cannot write %s: %s", options.process_stats_path, strerror(errno));
    if (status != 0 && options.settings.engine.hostile)
        fprintf(stderr, "gpusim: this run had --seed %" PRIu64 "\n", options.settings.engine.seed);
    return status;
}
