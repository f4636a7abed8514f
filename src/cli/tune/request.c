#include "src/cli/tune/request.h"

#include "src/cli/gpus.h"

#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_LARGEST = 2 << 10, MOST_HOST_RANKS = 8 };

static enum exit_status add_operation(struct request *request, const char *word)
{
    const struct operation *operation;
    if (take_operation("tune", word, &operation) != EXIT_DONE)
        return EXIT_MISUSED;
    if (operation->collective == MESSAGE_SEND)
        return complain(EXIT_MISUSED, "%s has one algorithm, so there is nothing to tune.", word);
    request->collectives |= 1U << operation->collective;
    return EXIT_DONE;
}

static enum exit_status take_rank_counts(struct request *request, char *list)
{
    request->rank_count_count = 0;
    for (const char *word; (word = strsep(&list, ","));) {
        uint32_t ranks, place = 0;
        if (take_number("--ranks", word, MAX_DOMAIN_RANKS, &ranks) != EXIT_DONE)
            return EXIT_MISUSED;
        if (ranks == 1)
            return complain(EXIT_MISUSED, "one rank has no algorithms. Give --ranks 2 or more.");
        while (place < request->rank_count_count && request->rank_counts[place] != ranks)
            place++;
        if (place == MOST_RANK_COUNTS)
            return complain(EXIT_MISUSED, "--ranks takes at most %d numbers.", MOST_RANK_COUNTS);
        request->rank_counts[place] = ranks;
        request->rank_count_count = larger(request->rank_count_count, place + 1);
    }
    return EXIT_DONE;
}

static enum exit_status take_largest(struct request *request, const char *word)
{
    if (take_size(word, &request->largest) != EXIT_DONE)
        return EXIT_MISUSED;
    if (request->largest < LEAST_LARGEST || request->largest & (request->largest - 1))
        return complain(EXIT_MISUSED, "--largest takes a power of two from 2K up, not '%s'.", word);
    return EXIT_DONE;
}

static enum exit_status take_option(struct request *request, const char *option, char *word)
{
    if (!strcmp(option, "--ranks"))
        return take_rank_counts(request, word);
    if (!strcmp(option, "--largest"))
        return take_largest(request, word);
    if (!strcmp(option, "--output")) {
        request->path = word;
        return *word ? EXIT_DONE : complain(EXIT_MISUSED, "--output needs a file's name.");
    }
    if (strcmp(option, "--memory") != 0)
        return refuse_option("tune", option);
    request->on_gpu = !strcmp(word, "gpu");
    return request->on_gpu || !strcmp(word, "host")
               ? EXIT_DONE
               : complain(EXIT_MISUSED, "--memory takes gpu or host, not '%s'.", word);
}

static enum exit_status check_path(const struct request *request)
{
    struct stat facts;
    char copy[PATH_MAX];
    bool exists = lstat(request->path, &facts) == 0;
    if (stat(request->path, &facts) == 0 && S_ISDIR(facts.st_mode))
        return complain(EXIT_MISUSED, "%s is a folder. Give --output a file.", request->path);
    if (exists && !request->may_overwrite)
        return complain(EXIT_MISUSED,
                        "%s exists. Name another file with --output, or replace it with --force.",
                        request->path);
    snprintf(copy, sizeof copy, "%s", request->path);
    if (access(exists ? request->path : dirname(copy), W_OK) != 0)
        return complain(EXIT_MISUSED, "cannot write %s: %m.", request->path);
    return EXIT_DONE;
}

static enum exit_status settle_gpus(struct request *request)
{
    uint32_t gpus;
    if (gpus_count(&gpus) != STATUS_OK)
        return complain(EXIT_FAILED, "there is no GPU to tune; --memory host tunes without. %s",
                        failure_text());
    if (gpus < 2)
        return complain(EXIT_FAILED, "tuning needs two GPUs or more, and CUDA shows %u.", gpus);
    if (request->rank_count_count == 0)
        request->rank_counts[request->rank_count_count++] = smaller(gpus, MAX_DOMAIN_RANKS);
    for (uint32_t i = 0; i < request->rank_count_count; i++)
        if (request->rank_counts[i] > gpus)
            return complain(EXIT_MISUSED, "--ranks asks for %u GPUs, and CUDA shows %u.",
                            request->rank_counts[i], gpus);
    return EXIT_DONE;
}

/* Host ranks poll, so each should have a core. */
static enum exit_status settle_cores(struct request *request)
{
    cpu_set_t allowed;
    uint32_t cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 0 : CPU_COUNT(&allowed);
    if (request->rank_count_count == 0)
        request->rank_counts[request->rank_count_count++] =
            larger(smaller(cores, MOST_HOST_RANKS), 2);
    for (uint32_t i = 0; i < request->rank_count_count; i++)
        if (cores && request->rank_counts[i] > cores)
            complain(EXIT_DONE,
                     "warning: %u ranks share %u cores, so the times are mostly the "
                     "scheduler's.",
                     request->rank_counts[i], cores);
    return EXIT_DONE;
}

enum exit_status request_parse(int count, char **arguments, struct request *request)
{
    static char nothing[] = "";
    *request = (struct request){.path = "tutti.conf", .on_gpu = true};
    for (int i = 1; i < count; i++) {
        const char *word = arguments[i];
        enum exit_status status = EXIT_DONE;
        if (!strcmp(word, "--json"))
            request->as_json = true;
        else if (!strcmp(word, "--force"))
            request->may_overwrite = true;
        else if (*word == '-')
            status = take_option(request, word, ++i < count ? arguments[i] : nothing);
        else
            status = add_operation(request, word);
        if (status != EXIT_DONE)
            return status;
    }
    if (!request->collectives)
        request->collectives = (1U << COLLECTIVE_COUNT) - 1;
    if (check_path(request) != EXIT_DONE)
        return EXIT_MISUSED;
    return request->on_gpu ? settle_gpus(request) : settle_cores(request);
}
