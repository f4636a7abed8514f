/* An NVTX injection library that prints each range as it ends: its thread, depth, domain, name and
 * payload. */
#define NVTX_NO_IMPL
#include <inttypes.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEPTH = 8 };

static _Thread_local struct range {
    nvtxDomainHandle_t domain;
    nvtxEventAttributes_t event;
} stack[MAX_DEPTH];
static _Thread_local int depth;

static nvtxDomainHandle_t create_domain(const char *name)
{
    return (nvtxDomainHandle_t)strdup(name);
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    if (depth == MAX_DEPTH || event->size != sizeof *event ||
        event->messageType != NVTX_MESSAGE_TYPE_ASCII)
        abort();
    stack[depth] = (struct range){domain, *event};
    return depth++;
}

static int pop(nvtxDomainHandle_t domain)
{
    if (depth == 0 || stack[depth - 1].domain != domain)
        abort();
    const nvtxEventAttributes_t *event = &stack[--depth].event;
    dprintf(STDERR_FILENO, "range %d %d %s %s %" PRIu64 "\n", gettid(), depth, (const char *)domain,
            event->message.ascii,
            event->payloadType == NVTX_PAYLOAD_TYPE_UNSIGNED_INT64 ? event->payload.ullValue : 0);
    return depth;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
