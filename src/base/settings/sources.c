#include "src/base/settings/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILE_BYTES = 1 << 20 };

/* Returns the trouble, if any. A pipe would have nothing left for the second communicator. */
static const char *read_text(int descriptor, struct conf_file *file)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return strerror(errno);
    if (!S_ISREG(facts.st_mode))
        return strcmp(file->path, "/dev/null") == 0 ? NULL : "it is not a regular file";
    if (facts.st_size > MOST_FILE_BYTES)
        return "it is larger than 1 MiB";
    file->text = malloc(facts.st_size + 1);
    ssize_t bytes = file->text ? read(descriptor, file->text, facts.st_size) : -1;
    if (bytes < 0)
        return strerror(errno);
    if (memchr(file->text, '\0', bytes))
        return "it is binary or UTF-16, and should be saved as UTF-8";
    file->bytes = bytes;
    return NULL;
}

static void load(struct conf_file *file, bool was_asked_for)
{
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor >= 0) {
        file->trouble = read_text(descriptor, file);
        close(descriptor);
        return;
    }
    /* Containers often give a user a home that is not there, or is someone else's. */
    int error = errno;
    if (was_asked_for || access(file->path, F_OK) == 0)
        file->trouble = strerror(error);
}

void sources_load(const char *machine_file, struct sources *sources)
{
    const char *named = getenv("NCCL_CONF_FILE"), *home = getenv("HOME");
    struct span path = span_trim(span_of(named ? named : ""));
    *sources = (struct sources){0};
    if (path.length)
        snprintf(sources->files[0].path, PATH_MAX, "%.*s", (int)path.length, path.start);
    else if (home)
        snprintf(sources->files[0].path, PATH_MAX, "%s/.nccl.conf", home);
    snprintf(sources->files[1].path, PATH_MAX, "%s", machine_file);
    load(&sources->files[0], path.length > 0);
    load(&sources->files[1], false);
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < CONF_FILES; i++)
        free(sources->files[i].text);
}

static struct span take_line(struct cursor *cursor, const struct conf_file *file)
{
    struct span rest = {file->text + cursor->offset, file->bytes - cursor->offset};
    struct span line = span_take(&rest, "\r\n");
    bool crlf = rest.length && rest.start[-1] == '\r' && rest.start[0] == '\n';
    cursor->offset = file->bytes - rest.length + crlf;
    cursor->line++;
    return line;
}

/* As in a shell, a comment begins with a # that is not inside a word. */
static struct span without_comment(struct span line)
{
    for (size_t i = 0; i < line.length; i++)
        if (line.start[i] == '#' && (i == 0 || strchr(" \t", line.start[i - 1])))
            line.length = i;
    return span_trim(line);
}

static bool next_in_files(struct cursor *cursor, struct assignment *assignment)
{
    while (cursor->file < CONF_FILES) {
        const struct conf_file *file = &cursor->sources->files[cursor->file];
        if (cursor->offset == file->bytes) {
            cursor->file++;
            cursor->offset = cursor->line = 0;
            continue;
        }
        struct span line = without_comment(span_trim(take_line(cursor, file)));
        if (!line.length)
            continue;
        if (!span_skip(&line, "export "))
            span_skip(&line, "export\t");
        struct span name = span_trim(span_take(&line, "="));
        *assignment = (struct assignment){name, span_trim(line), file->path, cursor->line};
        return true;
    }
    return false;
}

bool sources_next(struct cursor *cursor, struct assignment *assignment)
{
    const char *variable = environ ? environ[cursor->variable] : NULL;
    if (!variable)
        return next_in_files(cursor, assignment);
    cursor->variable++;
    struct span rest = span_of(variable);
    struct span name = span_take(&rest, "=");
    *assignment = (struct assignment){.name = name, .value = span_trim(rest)};
    return true;
}

bool assignment_sets(const struct assignment *assignment, const char *name)
{
    return assignment->value.start && span_is(assignment->name, name) &&
           (assignment->path || memcmp(assignment->name.start, name, strlen(name)) == 0);
}

struct assignment sources_find(const struct sources *sources, const char *name)
{
    const char *value = getenv(name);
    if (value)
        return (struct assignment){.name = span_of(name), .value = span_trim(span_of(value))};
    if (strcmp(name, "NCCL_CONF_FILE") == 0)
        return (struct assignment){0};
    struct cursor cursor = {.sources = sources};
    for (struct assignment each; next_in_files(&cursor, &each);)
        if (assignment_sets(&each, name))
            return each;
    return (struct assignment){0};
}

struct origin assignment_origin(const struct assignment *assignment)
{
    struct origin origin = {""};
    if (assignment->path)
        snprintf(origin.text, sizeof origin.text, " (%.200s, line %u)", assignment->path,
                 assignment->line);
    return origin;
}
