#include "src/bootstrap/key_file.h"

#include "src/base/log.h"
#include "src/bootstrap/tls.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHORTEST = 32, LONGEST = 4096 };

struct contents {
    uint8_t bytes[LONGEST + 1];
    size_t count;
};

static enum status refuse(const char *path, const char *problem)
{
    return fail(STATUS_ARGUMENT,
                "NCCL_TUTTI_KEY_FILE is \"%.200s\", which %s. Make a key with " GUARD_MAKE_KEY
                " and give every rank a copy that it can read.",
                path, problem);
}

static enum status refuse_unreadable(const char *path)
{
    return refuse(path, errno == ENOENT   ? "does not exist"
                        : errno == EACCES ? "this user may not read"
                                          : "cannot be read");
}

static enum status read_all(const char *path, int file, struct contents *contents)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return refuse_unreadable(path);
    /* Each rank reads it for each communicator, which a pipe would not survive. */
    if (!S_ISREG(facts.st_mode))
        return refuse(path, S_ISDIR(facts.st_mode) ? "is a directory" : "is not a regular file");
    for (ssize_t got = 1; got > 0; contents->count += got) {
        got = read(file, contents->bytes + contents->count, LONGEST + 1 - contents->count);
        if (got < 0)
            return refuse_unreadable(path);
    }
    if (contents->count > LONGEST)
        return refuse(path, "is too long for a key (over 4096 bytes)");
    if (facts.st_mode & S_IROTH)
        log_once(LOG_WARNING,
                 "Every user here can read the key in %s. Use `chmod o-r`, or for a Kubernetes "
                 "secret, defaultMode.",
                 path);
    return STATUS_OK;
}

static size_t byte_order_mark(const struct contents *contents)
{
    static const char *const marks[] = {"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (memcmp(contents->bytes, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return 0;
}

/* Drops spaces, line ends, quotes and the zeros of UTF-16. Gives the key's length, in which these
 * still count if the file is not text: there they are as random as the rest. */
static size_t strip(struct contents *contents)
{
    static const char padding[] = " \t\r\n\"'";
    size_t whole = contents->count, kept = 0;
    bool text = true;
    for (size_t i = byte_order_mark(contents); i < whole; i++) {
        uint8_t byte = contents->bytes[i];
        if (!memchr(padding, byte, sizeof padding)) {
            text &= byte > ' ' && byte <= '~';
            contents->bytes[kept++] = byte;
        }
    }
    contents->count = kept;
    return text || kept < SHORTEST / 2 ? kept : whole;
}

static enum status digest(const char *path, struct contents *contents, uint8_t key[KEY_BYTES])
{
    if (strip(contents) < SHORTEST)
        return refuse(path, contents->count ? "is too short for a key (under 32 characters)"
                                            : "is empty");
    return tls_make_key(contents->bytes, contents->count, key);
}

enum status key_file_read(const char *path, uint8_t key[KEY_BYTES])
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0 && (errno == EMFILE || errno == ENFILE))
        return fail(STATUS_SYSTEM, "Cannot open the key file: %m. Raise `ulimit -n`.");
    if (file < 0)
        return refuse_unreadable(path);
    struct contents contents = {0};
    enum status status = read_all(path, file, &contents);
    close(file);
    if (status == STATUS_OK)
        status = digest(path, &contents, key);
    explicit_bzero(&contents, sizeof contents);
    return status;
}
