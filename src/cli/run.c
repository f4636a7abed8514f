/* `tutti run`. docs/tool.md describes it. */
#include "src/base/span.h"
#include "src/cli/home.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: tutti run [--] COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs a program and its children with Tutti in place of NCCL. It adds the library that came\n"
    "with this tool to LD_PRELOAD, and keeps what is there.\n"
    "\n"
    "The exit status is the program's, or 126 if it cannot be run and 127 if it is not found.\n";

static enum exit_status set_list(const char *name, struct span before, const char *entry,
                                 const char *after)
{
    char *list;
    if (asprintf(&list, "%.*s%s%s%s%s", (int)before.length, before.start, before.length ? ":" : "",
                 entry, *after ? ":" : "", after) < 0)
        return complain(EXIT_FAILED, "out of memory.");
    int failed = setenv(name, list, 1);
    free(list);
    return failed ? complain(EXIT_FAILED, "out of memory.") : EXIT_DONE;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Sanitizers and profilers must stay before it, but another NCCL must not. */
static enum exit_status add_preload(const char *entry)
{
    static const char rival[] = "libnccl.so";
    const char *list = variable("LD_PRELOAD");
    for (struct span rest = span_of(list); rest.start;) {
        struct span each = span_take(&rest, " :");
        if (each.length == strlen(entry) && !memcmp(each.start, entry, each.length))
            return EXIT_DONE;
        if (memmem(each.start, each.length, rival, strlen(rival)))
            return set_list("LD_PRELOAD",
                            (struct span){list, each.start > list ? each.start - list - 1 : 0},
                            entry, each.start);
    }
    return set_list("LD_PRELOAD", span_of(list), entry, "");
}

/* LD_PRELOAD cannot hold a space, but the search path can. The file's name has its whole version,
 * so no copy of NCCL that the loader meets earlier answers to it. */
static enum exit_status preload(const char *library)
{
    if (!strpbrk(library, " :$"))
        return add_preload(library);
    if (strpbrk(library, ":;$"))
        return complain(EXIT_FAILED,
                        "the loader cannot take the path %s. Move Tutti to one without : ; or $.",
                        library);
    const char *name = strrchr(library, '/') + 1;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(name - 1 - library), library);
    enum exit_status status =
        set_list("LD_LIBRARY_PATH", span_of(""), folder, variable("LD_LIBRARY_PATH"));
    return status == EXIT_DONE ? add_preload(name) : status;
}

enum exit_status command_run(int count, char **arguments)
{
    char **command = arguments + 1;
    if (count > 1 && asks_for_help(*command))
        return print_help(help);
    if (count > 1 && !strcmp(*command, "--"))
        command++;
    else if (count > 1 && **command == '-')
        return refuse_option("run", *command);
    if (!*command)
        return complain(EXIT_MISUSED, "run needs a command. See `tutti run --help`.");

    char library[PATH_MAX];
    enum exit_status status = find_library(library);
    if (status == EXIT_DONE)
        status = preload(library);
    if (status != EXIT_DONE)
        return status;
    execvp(*command, command);
    return complain(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE, "cannot run '%s': %m.",
                    *command);
}
