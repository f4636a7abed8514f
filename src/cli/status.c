/* `tutti status`. docs/troubleshooting.md describes its output. */
#include "src/cli/census.h"
#include "src/cli/commands.h"

#include <inttypes.h>
#include <stdio.h>

static const char help[] =
    "Usage: tutti status [--json]\n"
    "\n"
    "Shows the communicators of your processes on this node, or as root of all: each rank's "
    "recent\n"
    "calls, whom it waits for, and its error if it has one. Run it in the job's container.\n"
    "\n"
    "  --json   Print one JSON object instead of text\n";

static const struct {
    const char *word, *sentence;
} reticences[] = {
    [RETICENCE_SILENT] = {"silent", "does not answer. It may be stopped."},
    [RETICENCE_REFUSED] = {"refused", "gave no answer. Run this as its user, or as root."},
    [RETICENCE_OTHER_VERSION] = {"other-version", "has another release of Tutti. Use its tool."},
};

static bool begins_communicator(const struct census *census, size_t i)
{
    return i == 0 || census->bulletins[i].name != census->bulletins[i - 1].name;
}

/* ---- Text ---- */

static void print_rank(const struct bulletin *bulletin)
{
    printf("  Rank %u, process %u on %s, ", bulletin->rank, bulletin->identity.process,
           bulletin->identity.host);
    if (bulletin->device < 0)
        printf("host memory: %s\n", bulletin->state);
    else
        printf("GPU %d: %s\n", bulletin->device, bulletin->state);
    if (bulletin->cause[0])
        printf("    %s\n", bulletin->cause);
    for (uint32_t i = 0; i < bulletin->wait_count; i++) {
        const __auto_type wait = &bulletin->waits[i];
        printf("    Has waited %.1f s in %s\n      for rank %u (process %u on %s), which %s\n",
               wait->lasted_ms / 1e3, wait->call, wait->rank, wait->identity.process,
               wait->identity.host, wait->doing);
    }
    for (uint32_t i = bulletin->call_count; i-- > 0;)
        printf("    Call %" PRIu64 ": %s\n", bulletin->calls[i].number, bulletin->calls[i].text);
}

static void print_text(const struct census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        const struct bulletin *bulletin = &census->bulletins[i];
        if (begins_communicator(census, i))
            printf("Communicator %08x, of %u ranks\n", bulletin->name, bulletin->ranks);
        print_rank(bulletin);
    }
    for (size_t i = 0; i < census->absentee_count; i++)
        printf("Process %u %s\n", census->absentees[i].process,
               reticences[census->absentees[i].why].sentence);
    if (census->count + census->absentee_count == 0)
        puts("No process here has a communicator of several ranks. If the job is in a container, "
             "run this there.");
}

/* ---- JSON ---- */

static json_t *rank_as_json(const struct bulletin *bulletin)
{
    json_t *waits = json_array(), *calls = json_array();
    for (uint32_t i = 0; i < bulletin->wait_count; i++) {
        const __auto_type wait = &bulletin->waits[i];
        json_array_append_new(waits, json_pack("{si ss si sf ss ss}", "rank", wait->rank, "host",
                                               wait->identity.host, "pid", wait->identity.process,
                                               "seconds", wait->lasted_ms / 1e3, "call", wait->call,
                                               "which", wait->doing));
    }
    for (uint32_t i = bulletin->call_count; i-- > 0;)
        json_array_append_new(calls,
                              json_pack("{sI ss}", "number", (json_int_t)bulletin->calls[i].number,
                                        "call", bulletin->calls[i].text));
    return json_pack("{si ss si so ss ss? so so}", "rank", bulletin->rank, "host",
                     bulletin->identity.host, "pid", bulletin->identity.process, "gpu",
                     bulletin->device < 0 ? json_null() : json_integer(bulletin->device), "state",
                     bulletin->state, "error", bulletin->cause[0] ? bulletin->cause : NULL,
                     "waits_for", waits, "recent_calls", calls);
}

static json_t *census_as_json(const struct census *census)
{
    json_t *communicators = json_array(), *absentees = json_array();
    for (size_t i = 0; i < census->count;) {
        const struct bulletin *first = &census->bulletins[i];
        json_t *ranks = json_array();
        do
            json_array_append_new(ranks, rank_as_json(&census->bulletins[i++]));
        while (i < census->count && !begins_communicator(census, i));
        json_array_append_new(communicators,
                              json_pack("{so si so}", "id", json_sprintf("%08x", first->name),
                                        "size", first->ranks, "ranks", ranks));
    }
    for (size_t i = 0; i < census->absentee_count; i++)
        json_array_append_new(absentees,
                              json_pack("{si ss}", "pid", census->absentees[i].process, "why",
                                        reticences[census->absentees[i].why].word));
    return json_pack("{so so}", "communicators", communicators, "not_shown", absentees);
}

static enum exit_status report(bool as_json)
{
    struct census census;
    enum exit_status status = EXIT_DONE;
    if (!census_take(&census))
        status = complain(EXIT_FAILED, "cannot list the sockets in /proc/net/unix: %m.");
    else if (as_json)
        print_json(census_as_json(&census));
    else
        print_text(&census);
    census_free(&census);
    return status;
}

enum exit_status command_status(int count, char **arguments)
{
    return run_report(count, arguments, help, report);
}
