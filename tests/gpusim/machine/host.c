#include "tests/gpusim/machine/host.h"

#include "tests/gpusim/machine/world.h"

#include <stdlib.h>

int host_named(void)
{
    const char *text = getenv(HOST_VARIABLE);
    if (!text)
        return 0;
    char *end;
    long host = strtol(text, &end, 10);
    if (*end || host < 0 || host >= GPUSIM_MAX_GPUS)
        gpusim_fatal(HOST_VARIABLE " holds '%s', which is not the number of a host", text);
    return (int)host;
}

int host_checked(void)
{
    int host = host_named(), hosts = world()->model.hosts;
    if (host >= hosts)
        gpusim_fatal(HOST_VARIABLE " is %d, but the last host is %d; --hosts gives more", host,
                     hosts - 1);
    return host;
}
