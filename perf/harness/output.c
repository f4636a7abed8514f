#include "perf/harness/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perf/harness/options.h"

static int opened_before = -1;

static bool is_open_as(const struct stat *file, int descriptor)
{
    struct stat other;
    return fstat(descriptor, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

static int stem_length(const char *path, const char *ending)
{
    int length = (int)strlen(path), stem = length - (int)strlen(ending);
    return stem > 0 && !strcmp(path + stem, ending) ? stem : length;
}

void output_open(struct output *output, const char *flag, const char *path, const char *ending)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    int flags = O_WRONLY | O_CLOEXEC, stem = stem_length(path, ending);

    *output = (struct output){.file = STDOUT_FILENO};
    snprintf(output->path, sizeof output->path, "%s", path);
    if (exists && is_open_as(&status, STDOUT_FILENO))
        return;
    /* An empty file or a pipe has nothing to lose, unless it is to hold our other report. */
    if (!exists ||
        (S_ISREG(status.st_mode) && (status.st_size > 0 || is_open_as(&status, opened_before))))
        flags |= O_CREAT | O_EXCL;
    for (int number = 0; (output->file = open(output->path, flags, 0666)) < 0; number++) {
        if (errno != EEXIST)
            refuse("%s: cannot write %s: %s", flag, output->path, strerror(errno));
        snprintf(output->path, sizeof output->path, "%.*s.%d%s", stem, path, number, path + stem);
    }
    opened_before = output->file;
    output->rewritable = fstat(output->file, &status) == 0 && S_ISREG(status.st_mode);
}
