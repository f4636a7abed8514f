#include "src/base/portable.h"
#include "src/cli/commands.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *purpose;
    enum exit_status (*run)(int count, char **arguments);
} commands[] = {
    {"run", "Run a program with Tutti in place of NCCL", command_run},
    {"info", "Show this node's GPUs, NICs and settings, and what will slow or break a job",
     command_info},
    {"status", "Show this node's communicators, their calls, and who waits for whom",
     command_status},
    {"plan", "Show the algorithm and the modelled time of an operation on any cluster",
     command_plan},
    {"tune", "Measure which algorithm is fastest at each size, and write that as settings",
     command_tune},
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

enum exit_status refuse_option(const char *command, const char *option)
{
    return complain(EXIT_MISUSED, "%s has no option '%s'. See `tutti %s --help`.", command, option,
                    command);
}

bool asks_for_help(const char *argument)
{
    return !strcmp(argument, "--help") || !strcmp(argument, "-h");
}

enum exit_status print_help(const char *help)
{
    fputs(help, stdout);
    return EXIT_DONE;
}

enum exit_status run_report(int count, char **arguments, const char *help,
                            enum exit_status (*report)(bool as_json))
{
    for (int i = 1; i < count; i++) {
        if (asks_for_help(arguments[i]))
            return print_help(help);
        if (strcmp(arguments[i], "--json") != 0)
            return refuse_option(arguments[0], arguments[i]);
    }
    return report(count > 1);
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    putchar('\n');
    json_decref(value);
}

static void *allocate_or_exit(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        exit((int)complain(EXIT_FAILED, "out of memory."));
    return memory;
}

static enum exit_status show_commands(void)
{
    puts("Usage: tutti COMMAND [OPTION...]\n\n"
         "Starts and inspects jobs that use Tutti, a GPU collective library in place of NCCL.\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-8s %s\n", commands[i].name, commands[i].purpose);
    puts("\nEach takes --help. The exit status is 0 when done, 1 on a failure and 2 on bad usage.");
    return EXIT_DONE;
}

static enum exit_status run(int count, char **arguments)
{
    if (count == 0)
        return complain(EXIT_MISUSED, "no command was given. See `tutti --help`.");
    if (asks_for_help(arguments[0]))
        return show_commands();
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
    json_set_alloc_funcs(allocate_or_exit, free);
    enum exit_status status = run(count - 1, arguments + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = complain(EXIT_FAILED, "cannot write the output: %m.");
    return (int)status;
}
