#include "perf/harness/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "perf/harness/options.h"

static bool is_standard_output(const struct stat *file)
{
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file->st_dev &&
           output.st_ino == file->st_ino;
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
    if (exists && is_standard_output(&status))
        return;
    /* An empty file or a pipe has nothing to lose. */
    if (!exists || (S_ISREG(status.st_mode) && status.st_size > 0))
        flags |= O_CREAT | O_EXCL;
    for (int number = 0; (output->file = open(output->path, flags, 0666)) < 0; number++) {
        if (errno != EEXIST)
            refuse("%s: cannot write %s: %s", flag, output->path, strerror(errno));
        snprintf(output->path, sizeof output->path, "%.*s.%d%s", stem, path, number, path + stem);
    }
    output->rewritable = fstat(output->file, &status) == 0 && S_ISREG(status.st_mode);
}
