/* Stands in for libFuzzer, and gives a target each of the files that are named. It must accept all
 * but those whose names begin with "bad-", so that no seed stops short unnoticed. */
#include "src/base/status.h"
#include "tests/fuzz/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool try_file(const char *path)
{
    struct stat facts;
    FILE *file = fopen(path, "re");
    insist(file && stat(path, &facts) == 0);
    size_t bytes = facts.st_size;
    uint8_t *data = malloc(bytes);
    insist(data && fread(data, 1, bytes, file) == bytes);
    fclose(file);
    bool accepted = try_input(data, bytes);
    free(data);
    return accepted;
}

int main(int argc, char **argv)
{
    bool failed = false;
    setlinebuf(stdout);
    for (int i = 1; i < argc; i++) {
        const char *name = basename(argv[i]);
        bool accepted = try_file(argv[i]), right = accepted == (strncmp(name, "bad-", 4) != 0);
        printf("%sok %d %s: %s\n", right ? "" : "not ", i, name,
               accepted ? "accepted" : failure_text());
        failed |= !right;
    }
    return failed;
}
