#include "tests/gpusim/machine/process.h"

#include "tests/gpusim/machine/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int claims = -1;
static int own_host = -1;
static struct process_record *record;

static int set_lock(int owner, int byte, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(owner, F_OFD_SETLK, &lock);
}

void claim_take(int owner, int slot)
{
    if (set_lock(owner, slot, F_RDLCK) != 0)
        gpusim_fatal("cannot lock the machine's memory: %s", strerror(errno));
}

void claim_drop(int owner, int slot)
{
    set_lock(owner, slot, F_UNLCK);
}

bool claim_exists(int apart_from, int slot)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
    return fcntl(apart_from, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void process_join(void)
{
    claims = world_reopen();
    if (claims < 0)
        gpusim_fatal("cannot open the machine's memory: %s", strerror(errno));

    world_lock();
    if (world()->record_count == WORLD_MAX_RECORDS)
        gpusim_fatal("more than %d processes have used the machine in one run", WORLD_MAX_RECORDS);
    record = &world()->records[world()->record_count++];
    world_unlock();
    record->pid = getpid();
    snprintf(record->command, sizeof record->command, "%s", program_invocation_short_name);
}

void process_forget_parent(void)
{
    if (claims >= 0)
        close(claims);
    claims = -1;
    record = NULL;
    own_host = -1;
}

struct process_record *process_record(void)
{
    return record;
}

int process_host(void)
{
    if (own_host < 0)
        own_host = host_checked();
    return own_host;
}

int process_claims(void)
{
    return claims;
}
