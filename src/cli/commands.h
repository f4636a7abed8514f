/* The commands of the `tutti` tool. Each gets the arguments from its own name on. */
#ifndef TUTTI_CLI_COMMANDS_H
#define TUTTI_CLI_COMMANDS_H

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_MISUSED };

enum exit_status command_status(int count, char **arguments);

/* Prints one line on standard error, and gives `status`. */
enum exit_status complain(enum exit_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
