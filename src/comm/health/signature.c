#include "src/comm/health/signature.h"

#include "src/base/identifiers.h"
#include "src/base/span.h"

#include <inttypes.h>

static const struct {
    const char *function, *count, *root;
    bool typed, reduces;
} forms[FORMS] = {
    [COLLECTIVE_ALLREDUCE] = {"ncclAllReduce", "count", NULL, true, true},
    [COLLECTIVE_REDUCESCATTER] = {"ncclReduceScatter", "count", NULL, true, true},
    [COLLECTIVE_REDUCE] = {"ncclReduce", "count", "root", true, true},
    [COLLECTIVE_ALLTOALL] = {"ncclAlltoAll", "count", NULL, true, false},
    [COLLECTIVE_ALLGATHER] = {"ncclAllGather", "count", NULL, true, false},
    [COLLECTIVE_GATHER] = {"ncclGather", "count", "root", true, false},
    [COLLECTIVE_SCATTER] = {"ncclScatter", "count", "root", true, false},
    [COLLECTIVE_BROADCAST] = {"ncclBroadcast", "count", "root", true, false},
    [MESSAGE_SEND] = {"ncclSend", "count", "peer", true, false},
    [MESSAGE_RECEIVE] = {"ncclRecv", "count", "peer", true, false},
    [FORM_NORM] = {"tuttiAllReduceRmsNorm", "rows", "hidden", true, false},
    [FORM_COUNTED] = {"tuttiAlltoAllvDevice", "rowBytes", NULL, false, false},
    [FORM_DISPATCH] = {"tuttiDispatch", "tokens", "slot", false, false},
    [FORM_COMBINE] = {"tuttiCombine", "tokens", "slot", false, false},
};

static uint32_t windows_of(const struct placement *placement)
{
    uint64_t words[] = {placement->send, placement->recv, placement->multicast};
    return placement->lanes ? (uint32_t)digest_of(words, sizeof words) | 1 : 0;
}

struct signature signature_of(const struct call *call)
{
    const struct wishes *wishes = &call->wishes;
    if (call->counted.row_bytes)
        return (struct signature){call->counted.row_bytes, .form = FORM_COUNTED};
    if (call->norm.row_bytes)
        return (struct signature){call->bytes / call->norm.row_bytes,
                                  call->norm.row_bytes / NORM_ELEMENT_BYTES, .form = FORM_NORM,
                                  call->type};
    bool has_wishes = wishes->min_lanes || wishes->max_lanes || wishes->algorithms;
    return (struct signature){call->bytes / type_bytes(call->type),
                              call->root,
                              has_wishes ? (uint32_t)digest_of(wishes, sizeof *wishes) | 1 : 0,
                              windows_of(&call->placement),
                              call->collective,
                              call->type,
                              call->op};
}

bool signature_is_collective(const struct signature *signature)
{
    return signature->form < COLLECTIVE_COUNT || signature->form == FORM_NORM ||
           signature->form == FORM_COUNTED;
}

struct phrase signature_show(const struct signature *signature)
{
    static const char *const ops[] = {"sum", "prod", "max", "min", "avg", "premulsum"};
    if (!signature_exists(signature) || signature->type >= TYPE_COUNT || signature->op > OP_COUNT)
        return (struct phrase){"an unknown call"};

    struct phrase phrase = {""};
    const __auto_type form = &forms[signature->form];
    text_append(phrase.text, sizeof phrase, "%s(%s=%" PRIu64, form->function, form->count,
                signature->count);
    if (form->typed)
        text_append(phrase.text, sizeof phrase, ", %s", type_name(signature->type));
    if (form->reduces)
        text_append(phrase.text, sizeof phrase, ", %s", ops[signature->op]);
    if (form->root)
        text_append(phrase.text, sizeof phrase, ", %s=%u", form->root, signature->root);
    if (signature->wishes)
        text_append(phrase.text, sizeof phrase, ", config=%08x", signature->wishes);
    if (signature->windows)
        text_append(phrase.text, sizeof phrase, ", windows=%08x", signature->windows);
    text_append(phrase.text, sizeof phrase, ")");
    return phrase;
}
