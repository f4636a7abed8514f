#include "perf/harness/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "perf/harness/clock.h"
#include "perf/harness/progress.h"
#include "perf/harness/team.h"
#include "perf/harness/worker.h"

enum { POLL_MILLISECONDS = 200 };

struct supervisor {
    const struct plan *plan;
    struct relay *relay;
    int events, signals;
    pid_t processes[MAX_OWN_RANKS]; /* 0 once reaped */
    int running;
    unsigned progress;
    double progress_time;
};

static _Noreturn void become_ranks(const struct supervisor *supervisor, int process, pid_t parent,
                                   const sigset_t *mask)
{
    /* The second test covers a parent that died before the first took effect. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(1);
    close(supervisor->events);
    close(supervisor->signals);
    /* The terminal sends this to every process. One message, from the supervisor, is enough. */
    signal(SIGINT, SIG_IGN);
    sigprocmask(SIG_SETMASK, mask, NULL);
    run_workers(supervisor->plan, process);
    exit(0);
}

static void start_processes(struct supervisor *supervisor, const sigset_t *mask)
{
    pid_t parent = getpid();

    fflush(NULL);
    for (int process = 0; process < supervisor->plan->options.processes; process++) {
        pid_t pid = fork();
        if (pid == 0)
            become_ranks(supervisor, process, parent, mask);
        if (pid < 0) {
            relay_failure(supervisor->relay, "cannot start a process: %s", strerror(errno));
            return;
        }
        supervisor->processes[process] = pid;
        supervisor->running++;
    }
}

static void take_events(const struct supervisor *supervisor)
{
    struct event event;

    while (read(supervisor->events, &event, sizeof event) == sizeof event)
        relay_event(supervisor->relay, &event);
}

static void take_signals(const struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    char who[32] = "";

    if (supervisor->plan->job.ntasks > 1)
        snprintf(who, sizeof who, "rank %d: ", supervisor->plan->first_rank);
    while (read(supervisor->signals, &info, sizeof info) == sizeof info)
        if (info.ssi_signo != SIGCHLD && !supervisor->relay->failed)
            relay_failure(supervisor->relay, "%sstopped by a signal: %s", who,
                          strsignal((int)info.ssi_signo));
}

static void judge_exit(const struct supervisor *supervisor, int process, int status)
{
    const struct options *options = &supervisor->plan->options;
    long rank = supervisor->plan->first_rank + process * options->threads * options->gpus;

    /* A process that knows why it fails says so first. */
    take_events(supervisor);
    if (WIFSIGNALED(status))
        relay_failure(supervisor->relay, "rank %ld: its process was ended by a signal: %s", rank,
                      strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) != 0 && !supervisor->relay->failed)
        relay_failure(supervisor->relay, "rank %ld: its process exited with status %d", rank,
                      WEXITSTATUS(status));
    else if (!supervisor->relay->failed && !team_is_finished())
        relay_failure(supervisor->relay, "rank %ld: its process exited before the end", rank);
}

static void reap(struct supervisor *supervisor)
{
    pid_t pid;
    int status;

    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        for (int process = 0; process < supervisor->plan->options.processes; process++) {
            if (supervisor->processes[process] != pid)
                continue;
            supervisor->processes[process] = 0;
            judge_exit(supervisor, process, status);
            if (--supervisor->running == 0 && !supervisor->relay->failed)
                relay_event(supervisor->relay, &(struct event){.kind = EVENT_DONE});
        }
    }
}

static void watch_progress(struct supervisor *supervisor)
{
    long timeout = supervisor->plan->options.timeout;

    if (supervisor->progress != team_progress()) {
        supervisor->progress = team_progress();
        supervisor->progress_time = clock_seconds();
    } else if (timeout && clock_seconds() - supervisor->progress_time > (double)timeout) {
        relay_failure(supervisor->relay, "timeout: one step has taken more than %ld s (-T)",
                      timeout);
    }
}

static void end_processes(const struct supervisor *supervisor)
{
    for (int process = 0; process < supervisor->plan->options.processes; process++)
        if (supervisor->processes[process])
            kill(supervisor->processes[process], SIGKILL);
    for (int process = 0; process < supervisor->plan->options.processes; process++)
        if (supervisor->processes[process])
            waitpid(supervisor->processes[process], NULL, 0);
}

/* The signals stay blocked afterwards, so that none can cut the end of the report short. */
static int catch_signals(sigset_t *previous)
{
    static const int caught[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction inherited;
    sigset_t set;

    /* If this were ignored, no exit status would be kept for us. */
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++)
        if (sigaction(caught[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaddset(&set, caught[i]);
    sigprocmask(SIG_BLOCK, &set, previous);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void supervise(struct supervisor *supervisor)
{
    struct pollfd sources[2 + RELAY_LINKS] = {{supervisor->events, POLLIN, 0},
                                              {supervisor->signals, POLLIN, 0}};

    relay_sources(supervisor->relay, sources + 2);
    while (!relay_is_over(supervisor->relay)) {
        if (poll(sources, 2 + RELAY_LINKS, POLL_MILLISECONDS) > 0)
            relay_receive(supervisor->relay, sources + 2);
        take_events(supervisor);
        take_signals(supervisor);
        reap(supervisor);
        watch_progress(supervisor);
        if (supervisor->relay->report)
            progress_show(supervisor->relay->report);
    }
}

void launch(const struct plan *plan, struct relay *relay)
{
    struct supervisor supervisor = {plan, relay, .progress_time = clock_seconds()};
    sigset_t mask;

    supervisor.signals = catch_signals(&mask);
    supervisor.events = supervisor.signals < 0 ? -1 : team_create(plan);
    if (supervisor.events < 0) {
        relay_failure(relay, "cannot prepare to start the ranks: %s", strerror(errno));
        return;
    }
    start_processes(&supervisor, &mask);
    supervise(&supervisor);
    end_processes(&supervisor);
}
