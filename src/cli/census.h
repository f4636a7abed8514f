/* Collects the bulletins of all processes in this network namespace. */
#ifndef TUTTI_CLI_CENSUS_H
#define TUTTI_CLI_CENSUS_H

#include "src/base/bulletin.h"

#include <stddef.h>

enum { CENSUS_PATIENCE_MS = 2000 };

enum reticence { RETICENCE_SILENT, RETICENCE_REFUSED, RETICENCE_OTHER_VERSION };

struct census {
    struct bulletin *bulletins; /* by communicator and rank; every text in them ends */
    size_t count;

    /* The processes that gave none. */
    struct absentee {
        uint32_t process;
        enum reticence why;
    } *absentees;
    size_t absentee_count;
};

/* False with errno set. Either way it must be freed. */
bool census_take(struct census *census);
void census_free(struct census *census);

#endif
