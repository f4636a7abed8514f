/* The commands of the `tutti` tool. Each gets the arguments from its own name on. */
#ifndef TUTTI_CLI_COMMANDS_H
#define TUTTI_CLI_COMMANDS_H

#include <jansson.h>
#include <stdbool.h>

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_MISUSED,

    /* As a shell has them. */
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND,
};

enum exit_status command_run(int count, char **arguments);
enum exit_status command_info(int count, char **arguments);
enum exit_status command_status(int count, char **arguments);
enum exit_status command_plan(int count, char **arguments);
enum exit_status command_tune(int count, char **arguments);

/* Prints one line on standard error, and gives `status`. */
enum exit_status complain(enum exit_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
enum exit_status refuse_option(const char *command, const char *option);

bool asks_for_help(const char *argument);
enum exit_status print_help(const char *help);

/* For a command whose only option is --json. */
enum exit_status run_report(int count, char **arguments, const char *help,
                            enum exit_status (*report)(bool as_json));

/* Frees the value too. The tool exits when JSON lacks memory, so no maker gives NULL for that. */
void print_json(json_t *value);

#endif
