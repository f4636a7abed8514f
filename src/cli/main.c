#include "src/base/portable.h"
#include "src/cli/commands.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name, *purpose;
    enum exit_status (*run)(int count, char **arguments);
} commands[] = {
    {"status", "Show this node's communicators, their calls, and who waits for whom",
     command_status},
};

enum exit_status complain(enum exit_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("tutti: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

static enum exit_status show_help(void)
{
    puts("Usage: tutti COMMAND [OPTION...]\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-8s %s\n", commands[i].name, commands[i].purpose);
    puts("\nEach takes --help. The exit status is 0 when done, 1 on a failure and 2 on bad usage.");
    return EXIT_DONE;
}

static enum exit_status run(int count, char **arguments)
{
    if (count == 0)
        return complain(EXIT_MISUSED, "no command was given. See `tutti --help`.");
    if (!strcmp(arguments[0], "--help") || !strcmp(arguments[0], "-h"))
        return show_help();
    if (!strcmp(arguments[0], "--version")) {
        puts("tutti " PACKAGE_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(arguments[0], commands[i].name))
            return commands[i].run(count, arguments);
    return complain(EXIT_MISUSED, "there is no command '%s'. See `tutti --help`.", arguments[0]);
}

int main(int count, char **arguments)
{
    enum exit_status status = run(count - 1, arguments + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = complain(EXIT_FAILED, "cannot write the output: %m.");
    return (int)status;
}
