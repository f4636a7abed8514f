#include "src/bootstrap/guard.h"

#include "src/base/settings.h"
#include "src/bootstrap/key_file.h"
#include "src/topo/confidential.h"

#include <string.h>

enum status guard_read(struct guard *guard)
{
    int64_t wish;
    char path[SETTING_TEXT_BYTES];
    *guard = (struct guard){GUARD_NONE};
    TRY(setting_read(SETTING_TLS, &wish));
    if (wish == TLS_OFF)
        return STATUS_OK;
    TRY(setting_read_text(SETTING_KEY_FILE, path));
    if (*path) {
        guard->kind = GUARD_TLS;
        return key_file_read(path, guard->key);
    }
    if (wish == TLS_ON)
        return fail(STATUS_USAGE,
                    "NCCL_TUTTI_TLS is on, but there is no key. Make one with " GUARD_MAKE_KEY
                    " and name it in NCCL_TUTTI_KEY_FILE on all ranks.");
    enum confidential mode;
    TRY(confidential_mode(&mode));
    guard->kind = mode == CONFIDENTIAL_OFF ? GUARD_NONE : GUARD_LOOPBACK;
    return STATUS_OK;
}

enum status guard_match(const struct guard *own, unsigned claimed)
{
    if (claimed == own->kind)
        return STATUS_OK;
    if (own->kind == GUARD_TLS)
        return fail(STATUS_USAGE, "This rank requires TLS, but the unique id does not. Set "
                                  "NCCL_TUTTI_KEY_FILE where the id is made too.");
    if (claimed == GUARD_TLS)
        return fail(STATUS_USAGE,
                    "The unique id requires TLS, but this rank has no key or has opted out. Name a "
                    "copy of the job's key in NCCL_TUTTI_KEY_FILE, and unset NCCL_TUTTI_TLS.");
    return fail(STATUS_USAGE, "%s in clear between hosts, but %s may not. " GUARD_NEEDS_KEY,
                own->kind == GUARD_NONE ? "This rank would talk" : "The unique id is for talking",
                own->kind == GUARD_NONE ? "the maker of the unique id" : "this rank");
}

void guard_wipe(struct guard *guard)
{
    explicit_bzero(guard->key, sizeof guard->key);
}
