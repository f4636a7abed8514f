/* The file holds the tree, then the library, then the rows. */
#include "perf/harness/rival.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILE_VARIABLE "TUTTI_BENCH_STAND_IN"

static int file = -1;

void rival_check_file(const char *path)
{
    int library = open(path, O_RDONLY | O_NONBLOCK);
    char magic[4];

    if (library < 0)
        refuse("--against: cannot read %s: %s", path, strerror(errno));
    if (read(library, magic, 4) != 4 || memcmp(magic, "\177ELF", 4) != 0)
        refuse("--against: %s is not a library. Give the path of a file such as libnccl.so.2",
               path);
    close(library);
}

/* Other preloads stay in front, as they are of our library, except a libnccl, which would win. */
static bool preload(const char *path)
{
    char *real = realpath(path, NULL), *kept = strdup(getenv("LD_PRELOAD") ?: ""), *list = NULL;
    size_t length;
    FILE *text = real && kept ? open_memstream(&list, &length) : NULL;

    for (char *rest = kept, *entry; text && (entry = strsep(&rest, " :"));)
        if (*entry && !strstr(entry, "libnccl.so"))
            fprintf(text, "%s:", entry);
    /* The list has no way to quote the characters at which it is split. */
    if (text && strpbrk(real, " :"))
        fprintf(text, "/proc/self/fd/%d", open(real, O_RDONLY));
    else if (text)
        fputs(real, text);
    bool done = text && fclose(text) == 0 && setenv("LD_PRELOAD", list, true) == 0;
    free(list);
    free(kept);
    free(real);
    return done;
}

static _Noreturn void become_stand_in(const struct relay *relay, char **argv, pid_t parent)
{
    char number[16];

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(1);
    fcntl(relay->tree.parent.link, F_SETFD, 0);
    for (int i = 0; i < relay->tree.nchildren; i++)
        fcntl(relay->tree.children[i].link, F_SETFD, 0);
    snprintf(number, sizeof number, "%d", file);
    if (preload(relay->plan->options.against) && setenv(FILE_VARIABLE, number, true) == 0)
        execv("/proc/self/exe", argv);
    perror("--against: cannot start this program again");
    _exit(1);
}

static bool load_rows(struct report *report)
{
    static struct rival rival;
    size_t bytes = plan_rows(report->plan) * sizeof *rival.rows;

    rival.rows = malloc(bytes);
    if (!rival.rows || lseek(file, sizeof(struct tree), SEEK_SET) < 0 ||
        read(file, &rival.library, sizeof rival.library) != sizeof rival.library ||
        read(file, rival.rows, bytes) != (ssize_t)bytes)
        return false;
    snprintf(rival.library.path, sizeof rival.library.path, "%s", report->plan->options.against);
    report_rival(report, &rival);
    return true;
}

/* Returns its wait status, or -1 with errno set. A signal to stop is passed on to it, so that we
 * remain to end the report. */
static int run_stand_in(const struct relay *relay, char **argv)
{
    static const int awaited[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    pid_t parent = getpid();
    sigset_t set, previous;
    int status = -1, stop = 0;

    /* If this were ignored, no exit status would be kept for us. */
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++)
        sigaddset(&set, awaited[i]);
    sigprocmask(SIG_BLOCK, &set, &previous);
    fflush(NULL);
    pid_t child = fork();
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&set, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(child, stop = number);
    }
    if (stop && status == 0)
        raise(stop); /* it came too late for the stand-in */
    sigprocmask(SIG_SETMASK, &previous, NULL);
    if (child == 0)
        become_stand_in(relay, argv, parent);
    return status;
}

void rival_run(struct relay *relay, char **argv)
{
    const char *path = relay->plan->options.against;
    int status = -1;

    file = memfd_create("rival", 0);
    if (file >= 0 && rival_save(&relay->tree, sizeof relay->tree))
        status = run_stand_in(relay, argv);
    if (status == -1)
        relay_failure(relay, "--against: cannot start a process: %s", strerror(errno));
    else if (WIFEXITED(status) && WEXITSTATUS(status) == 2)
        exit(2); /* it has said why */
    else if (status != 0 || (relay->report && !load_rows(relay->report)))
        relay_failure(relay, "--against: the run with %s failed, so nothing was compared", path);
    close(file);
}

/* The loader only warns of a preload that it cannot use, and goes on with our own library. */
static void require_loaded(const char *path)
{
    void *loaded = dlopen("libnccl.so.2", RTLD_LAZY | RTLD_NOLOAD);
    struct stat wanted, found;
    Dl_info library;

    if (!loaded || !dladdr(dlsym(loaded, "ncclGetVersion"), &library) ||
        stat(library.dli_fname, &found) || stat(path, &wanted) || found.st_dev != wanted.st_dev ||
        found.st_ino != wanted.st_ino)
        refuse("--against: %s does not load as libnccl.so.2. Give the path of such a library",
               path);
}

bool rival_stand_in(struct options *options, struct tree *tree)
{
    const char *number = getenv(FILE_VARIABLE);

    if (!number || !options->against)
        return false;
    file = (int)strtol(number, NULL, 10);
    if (pread(file, tree, sizeof *tree, 0) != sizeof *tree)
        refuse(FILE_VARIABLE " is for the benchmark's own use; unset it");
    require_loaded(options->against);
    options->json_path = options->html_path = NULL;
    options->matrix = options->percentiles = options->required_megabytes = 0;
    return true;
}

void rival_check_plan(const struct plan *plan)
{
    if (plan->options.memory == MEMORY_HOST && !library_identify().tutti_version)
        refuse("--against: %s is not Tutti, so it needs GPUs, but this run is in host memory (%s)",
               plan->options.against, plan->gpus.problem);
}

bool rival_save(const void *data, size_t bytes)
{
    return write(file, data, bytes) == (ssize_t)bytes;
}
