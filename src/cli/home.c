#include "src/cli/home.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libnccl.so.2"

/* As they were configured. local.mk writes them. */
extern const char tool_folder[], library_folder[], from_tool_to_library[];

static enum exit_status find_home(char home[PATH_MAX])
{
    if (!realpath("/proc/self/exe", home))
        return complain(EXIT_FAILED, "cannot find this tool's own folder in /proc/self/exe: %m.");
    *strrchr(home, '/') = '\0';
    return EXIT_DONE;
}

static bool is_in_build_tree(const char *home)
{
    static const char ending[] = "/src/cli";
    return strlen(home) >= strlen(ending) && !strcmp(home + strlen(home) - strlen(ending), ending);
}

static enum exit_status resolve(const char *what, const char *wanted, char found[PATH_MAX])
{
    if (realpath(wanted, found) && access(found, R_OK) == 0)
        return EXIT_DONE;
    return complain(EXIT_FAILED,
                    "cannot read the %s %s: %m. Build or install it, and move an installation "
                    "only as a whole.",
                    what, wanted);
}

enum exit_status find_library(char library[PATH_MAX])
{
    char home[PATH_MAX], installed[PATH_MAX], wanted[2 * PATH_MAX];
    if (find_home(home) != EXIT_DONE)
        return EXIT_FAILED;
    if (realpath(tool_folder, installed) && !strcmp(home, installed))
        snprintf(wanted, sizeof wanted, "%s/" LIBRARY, library_folder);
    else
        snprintf(wanted, sizeof wanted, "%s/%s/" LIBRARY, home,
                 is_in_build_tree(home) ? "../../.libs" : from_tool_to_library);
    return resolve("library", wanted, library);
}

enum exit_status find_benchmark(const char *operation, char benchmark[PATH_MAX])
{
    char home[PATH_MAX], wanted[2 * PATH_MAX];
    if (find_home(home) != EXIT_DONE)
        return EXIT_FAILED;
    snprintf(wanted, sizeof wanted, "%s/%s%s_bench", home,
             is_in_build_tree(home) ? "../../perf/" : "", operation);
    return resolve("benchmark", wanted, benchmark);
}
