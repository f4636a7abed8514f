#include "transports/proxy/parting.h"

#include <stdlib.h>

void parting_await_farewell(struct parting *parting, uint32_t *farewells)
{
    *farewells += !parting->owes_farewell;
    parting->owes_farewell = true;
}

void parting_end_farewell(struct parting *parting, uint32_t *farewells)
{
    *farewells -= parting->owes_farewell;
    parting->owes_farewell = false;
}

bool parting_keep_loss(struct parting *parting, enum status status)
{
    parting->loss = calloc(1, sizeof *parting->loss);
    if (parting->loss)
        failure_keep_first(parting->loss, status);
    return parting->loss;
}

enum status parting_explain(const struct parting *parting, uint32_t own, uint32_t peer,
                            const char *ended)
{
    if (parting->has_left)
        return fail(STATUS_REMOTE,
                    "Rank %u still needs rank %u, whose %s has ended. All ranks must make the same "
                    "calls.",
                    own, peer, ended);
    return fail(parting->loss->status, "Rank %u needs rank %u. %s", own, peer, parting->loss->text);
}
