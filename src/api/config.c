#include "src/api/config.h"

#include "src/base/span.h"

#include <string.h>

struct field {
    const char *name;
    size_t offset;
    unsigned since;
    int least, most;
};

#define FIELD(name, minor, patch, least, most) \
    {#name, offsetof(ncclConfig_t, name), NCCL_VERSION(2, minor, patch), least, most}
#define CALL_FIELD(name, least, most) {#name, offsetof(ncclCollConfig_t, name), 0, least, most}

/* Most of these tune parts of NCCL that Tutti does not have. They are checked all the same, so that
 * a program fails alike on both. */
static const struct field comm_fields[] = {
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
    {0},
};

static const struct field call_fields[] = {
    CALL_FIELD(minCTAs, 1, INT_MAX),
    CALL_FIELD(maxCTAs, 1, INT_MAX),
    CALL_FIELD(nvlsCTAs, 1, INT_MAX),
    CALL_FIELD(cgaClusterSize, 0, INT_MAX),
    CALL_FIELD(forceAlgSelection, 0, 1),
    CALL_FIELD(CTAPolicy, 0, NCCL_CTA_POLICY_EFFICIENCY | NCCL_CTA_POLICY_ZERO),
    {0},
};

/* How every such struct begins. */
struct preamble {
    size_t size;
    unsigned magic;
    unsigned version;
};

/* The size alone would mislead: a field may lie in an older struct's padding. */
static enum status copy_fields(const char *function, const struct field *fields, const void *given,
                               void *known)
{
    struct preamble preamble = {0};
    memcpy(&preamble.size, given, sizeof preamble.size);
    if (preamble.size >= sizeof preamble)
        memcpy(&preamble, given, sizeof preamble);
    if (preamble.magic != NCCL_API_MAGIC)
        return fail(STATUS_ARGUMENT, "%s: config did not start as NCCL_%sCONFIG_INITIALIZER.",
                    function, fields == call_fields ? "COLL" : "");
    for (const struct field *field = fields; field->name; field++) {
        int value;
        if (preamble.version < field->since || preamble.size < field->offset + sizeof value)
            continue;
        memcpy(&value, (const char *)given + field->offset, sizeof value);
        if (value != NCCL_CONFIG_UNDEF_INT && (value < field->least || value > field->most))
            return fail(STATUS_ARGUMENT, "%s: config.%s is %d. Use %d to %d, or leave it unset.",
                        function, field->name, value, field->least, field->most);
        memcpy((char *)known + field->offset, &value, sizeof value);
    }
    return STATUS_OK;
}

static enum status read_lanes(const char *function, int least, int most, uint32_t *min_lanes,
                              uint32_t *max_lanes)
{
    *min_lanes = least == NCCL_CONFIG_UNDEF_INT ? 0 : least;
    *max_lanes = most == NCCL_CONFIG_UNDEF_INT ? 0 : most;
    if (*max_lanes && *min_lanes > *max_lanes)
        return fail(STATUS_ARGUMENT, "%s: config.minCTAs (%d) is above config.maxCTAs (%d).",
                    function, least, most);
    return STATUS_OK;
}

enum status config_read(const char *function, const ncclConfig_t *config,
                        struct comm_options *options)
{
    ncclConfig_t known = NCCL_CONFIG_INITIALIZER;
    if (config)
        TRY(copy_fields(function, comm_fields, config, &known));
    options->mixes_graphs = known.graphUsageMode != 0 && known.graphUsageMode != 1;
    options->blocking = known.blocking != 0;
    return read_lanes(function, known.minCTAs, known.maxCTAs, &options->min_lanes,
                      &options->max_lanes);
}

static enum status select_algorithms(const char *function, const char *selection, bool must,
                                     const struct model *model, struct call *call)
{
    struct span rest = span_trim(span_of(selection ? selection : ""));
    if (!rest.length)
        return STATUS_OK;
    algorithms possible = algorithms_possible(model, call);
    while (rest.length) {
        char name[32] = "";
        struct span word = span_trim(span_take(&rest, ","));
        text_append(name, sizeof name, "%.*s", (int)word.length, word.start);
        call->wishes.algorithms |= algorithms_named(call->collective, name) & possible;
    }
    if (call->wishes.algorithms || !must)
        return STATUS_OK;

    char names[128] = "";
    for (enum algorithm algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++)
        if (possible >> algorithm & 1)
            text_append(names, sizeof names, "%s, ", algorithm_name(algorithm));
    return fail(STATUS_ARGUMENT,
                "%s: config.algSelection is \"%.100s\", which Tutti lacks for this call. Use %sor "
                "set forceAlgSelection to 0.",
                function, selection, names);
}

enum status config_read_call(const char *function, const ncclCollConfig_t *config,
                             const struct model *model, struct call *call)
{
    if (!config)
        return STATUS_OK;
    ncclCollConfig_t known = NCCL_COLLCONFIG_INITIALIZER;
    TRY(copy_fields(function, call_fields, config, &known));
    if (config->size >= offsetof(ncclCollConfig_t, forceAlgSelection))
        known.algSelection = config->algSelection;
    if (config->size >= sizeof known)
        call->launched = config->launchCompletionEvent;
    TRY(read_lanes(function, known.minCTAs, known.maxCTAs, &call->wishes.min_lanes,
                   &call->wishes.max_lanes));
    return select_algorithms(function, known.algSelection, known.forceAlgSelection != 0, model,
                             call);
}

enum status check_struct(const char *function, const char *name, const void *given, size_t known)
{
    enum { LONGEST = 1024 }; /* of any release, so a size above this was never set */
    TRY(check_not_null(function, given, name));
    size_t size = *(const size_t *)given;
    if (size < known || size > LONGEST)
        return fail(STATUS_ARGUMENT, "%s: %s->size is %zu. Set it to the struct's sizeof, %zu.",
                    function, name, size, known);
    for (size_t at = known; at < size; at++)
        if (((const char *)given)[at])
            return fail(STATUS_ARGUMENT,
                        "%s: %s sets a field that this release lacks, at byte %zu. Leave it "
                        "zero, or use a later Tutti.",
                        function, name, at);
    return STATUS_OK;
}
