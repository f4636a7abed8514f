#include "src/api/config.h"

#include <string.h>

#define FIELD(name, minor, patch, least, most) \
    {#name, offsetof(ncclConfig_t, name), NCCL_VERSION(2, minor, patch), least, most}

/* Most of these tune parts of NCCL that Tutti does not have. They are checked all the same, so that
 * a program fails alike on both. */
static const struct field {
    const char *name;
    size_t offset;
    unsigned since;
    int least, most;
} fields[] = {
    FIELD(blocking, 14, 0, 0, 1),
    FIELD(cgaClusterSize, 17, 0, 0, INT_MAX),
    FIELD(minCTAs, 17, 0, 1, INT_MAX),
    FIELD(maxCTAs, 17, 0, 1, INT_MAX),
    FIELD(splitShare, 18, 0, 0, 1),
    FIELD(collnetEnable, 27, 0, 0, 1),
    FIELD(CTAPolicy, 27, 0, 0, NCCL_CTA_POLICY_EFFICIENCY | NCCL_CTA_POLICY_ZERO),
    FIELD(shrinkShare, 27, 0, 0, 1),
    FIELD(nvlsCTAs, 27, 0, 1, INT_MAX),
    FIELD(nChannelsPerNetPeer, 28, 0, 1, 64),
    FIELD(nvlinkCentricSched, 28, 0, 0, 1),
    FIELD(graphUsageMode, 29, 0, 0, 2),
    FIELD(numRmaCtx, 29, 0, 0, INT_MAX),
    FIELD(maxP2pPeers, 30, 0, 1, INT_MAX),
    FIELD(graphStreamOrdering, 30, 5, 0, 1),
};

/* The size alone would mislead: a field may lie in an older struct's padding. */
static enum status copy_fields(const char *function, const ncclConfig_t *given, ncclConfig_t *known)
{
    if (given->size < offsetof(ncclConfig_t, blocking) || given->magic != NCCL_API_MAGIC)
        return fail(STATUS_ARGUMENT, "%s: config did not start as NCCL_CONFIG_INITIALIZER.",
                    function);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        int value;
        if (given->version < field->since || given->size < field->offset + sizeof value)
            continue;
        memcpy(&value, (const char *)given + field->offset, sizeof value);
        if (value != NCCL_CONFIG_UNDEF_INT && (value < field->least || value > field->most))
            return fail(STATUS_ARGUMENT, "%s: config.%s is %d. Use %d to %d, or leave it unset.",
                        function, field->name, value, field->least, field->most);
        memcpy((char *)known + field->offset, &value, sizeof value);
    }
    return STATUS_OK;
}

enum status config_read(const char *function, const ncclConfig_t *config,
                        struct comm_options *options)
{
    ncclConfig_t known = NCCL_CONFIG_INITIALIZER;
    if (config)
        TRY(copy_fields(function, config, &known));
    if (known.blocking == 0)
        return fail(STATUS_USAGE,
                    "%s: Tutti has no non-blocking communicators yet. Leave config.blocking unset.",
                    function);

    options->min_lanes = known.minCTAs == NCCL_CONFIG_UNDEF_INT ? 0 : known.minCTAs;
    options->max_lanes = known.maxCTAs == NCCL_CONFIG_UNDEF_INT ? 0 : known.maxCTAs;
    if (options->max_lanes && options->min_lanes > options->max_lanes)
        return fail(STATUS_ARGUMENT, "%s: config.minCTAs (%d) is above config.maxCTAs (%d).",
                    function, known.minCTAs, known.maxCTAs);
    return STATUS_OK;
}
