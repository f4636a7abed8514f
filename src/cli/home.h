/* Finds what came with this tool, in the build tree or the installation. It is never another
 * installation's, even if this one's is missing. */
#ifndef TUTTI_CLI_HOME_H
#define TUTTI_CLI_HOME_H

#include "src/cli/commands.h"

#include <limits.h>

enum exit_status find_library(char library[PATH_MAX]);
enum exit_status find_benchmark(const char *operation, char benchmark[PATH_MAX]);

#endif
