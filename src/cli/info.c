/* `tutti info`. docs/tool.md describes its output. */
#include "src/base/settings/view.h"
#include "src/base/span.h"
#include "src/cli/commands.h"
#include "src/cli/node.h"

#include <string.h>

static const char help[] =
    "Usage: tutti info [--json]\n"
    "\n"
    "Shows what a job on this node would get: GPUs, NVLink domains, multicast, Confidential\n"
    "Computing, each GPU's NICs, and the settings. It ends with what will slow or break the job, "
    "and\n"
    "the remedies. Run it where the job runs, with the job's environment.\n"
    "\n"
    "  --json   Print one JSON object instead of text, with every setting\n"
    "\n"
    "The exit status is 1 if it finds an error, and 0 if it finds only warnings.\n";

/* Within one node, the fabric's rung is that of VMM. */
static const struct {
    const char *word, *phrase;
} paths[] = {
    [RUNG_FABRIC] = {"vmm", "peer memory (VMM)"}, [RUNG_VMM] = {"vmm", "peer memory (VMM)"},
    [RUNG_IPC] = {"ipc", "legacy IPC"},           [RUNG_HOST] = {"host", "shared host memory"},
    [RUNG_NETWORK] = {"network", "the network"},
};

static const char *const confidential_words[] = {
    [CONFIDENTIAL_OFF] = "off",
    [CONFIDENTIAL_ON] = "on",
    [CONFIDENTIAL_PROTECTED_PCIE] = "protected-pcie",
    [CONFIDENTIAL_ENCRYPTED_NVLINK] = "encrypted-nvlink",
};

static const char *const severities[] = {
    [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};

struct label {
    char text[64];
};

/* Empty unless its NVLink can be used between hosts. */
static struct label clique_label(const struct profile *profile)
{
    struct label label = {""};
    if (best_rung(profile->rungs) != RUNG_FABRIC)
        return label;
    for (size_t i = 0; i < sizeof profile->clique.cluster; i++)
        text_append(label.text, sizeof label, "%02x", profile->clique.cluster[i]);
    text_append(label.text, sizeof label, ".%u", profile->clique.id);
    return label;
}

static bool uses_nvlink(const struct profile *profile)
{
    return profile->nvlink && best_rung(profile->rungs) < RUNG_HOST;
}

/* ---- Text ---- */

static void print_gpu(const struct node_gpu *gpu, const struct profile *profile)
{
    printf("  GPU %u: %s at %s", gpu->index, gpu->name, profile->bus_id);
    for (uint32_t stripe = 0; stripe < gpu->carrier.stripes; stripe++)
        printf("%s %s", stripe ? "" : ", NIC", nic_show(&gpu->carrier.nics[stripe]).text);
    if (gpu->carrier.stripes)
        printf(" (%s), GPUDirect %s", setting_word(SETTING_NET_GDR_LEVEL, gpu->carrier.distance),
               gpu->gpudirect ? gpu->gpudirect : "off");
    putchar('\n');
}

static void print_domain(const struct node *node, uint32_t leader)
{
    const struct profile *profile = &node->profiles[leader];
    printf("Domain: %s%s, %s", paths[best_rung(profile->rungs)].phrase,
           uses_nvlink(profile) ? " over NVLink" : "",
           node->multicast ? "multicast available" : "no multicast");
    if (*clique_label(profile).text)
        printf(", with other hosts of clique %s", clique_label(profile).text);
    putchar('\n');
    for (uint32_t rank = leader; rank < node->gpu_count; rank++)
        if (node->leaders[rank] == leader)
            print_gpu(&node->gpus[rank], &node->profiles[rank]);
}

static void print_network(const struct node *node)
{
    printf("Between nodes: %s%s\n", node->transport ? node->transport->name : "nothing works",
           node->guard == GUARD_TLS ? ", with TLS" : "");
    for (const struct nic *nic = node->nics; nic < node->nics + node->nic_count; nic++) {
        printf("  %s", nic_show(nic).text);
        if (*nic->bus_id)
            printf(" at %s", nic->bus_id);
        if (nic->megabits)
            printf(", %g Gb/s", nic->megabits / 1e3);
        putchar('\n');
    }
}

static void print_text(const struct node *node)
{
    printf("Tutti %s\nConfidential Computing: %s\n", PACKAGE_VERSION,
           confidential_name(node->confidential));
    for (uint32_t rank = 0; rank < node->gpu_count; rank++)
        if (node->leaders[rank] == rank)
            print_domain(node, rank);
    print_network(node);
    puts("Settings: the defaults, but for any below");
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        struct setting_view view = setting_view(setting);
        if (view.is_set && !*view.complaint)
            printf("  %s=%s (%s)\n", setting_name(setting), view.value, view.source);
    }
    puts(node->finding_count ? "" : "\nNothing was found that would slow or break a job.");
    for (uint32_t i = 0; i < node->finding_count; i++)
        printf("%s: %s\n", severities[node->findings[i].severity], node->findings[i].text);
}

/* ---- JSON ---- */

/* Null if it is empty. Settings may hold any bytes, but JSON only UTF-8. */
static json_t *text_as_json(const char *text)
{
    json_t *value = *text ? json_string(text) : json_null();
    if (value)
        return value;
    char plain[FINDING_BYTES];
    snprintf(plain, sizeof plain, "%s", text);
    for (char *letter = plain; *letter; letter++)
        if (*letter & 0x80)
            *letter = '?';
    return json_string(plain);
}

static json_t *gpus_as_json(const struct node *node)
{
    json_t *gpus = json_array();
    for (uint32_t rank = 0; rank < node->gpu_count; rank++) {
        const struct node_gpu *gpu = &node->gpus[rank];
        const struct carrier *carrier = &gpu->carrier;
        json_t *nics = json_array();
        for (uint32_t stripe = 0; stripe < carrier->stripes; stripe++)
            json_array_append_new(nics, text_as_json(nic_show(&carrier->nics[stripe]).text));
        const char *distance =
            carrier->stripes ? setting_word(SETTING_NET_GDR_LEVEL, carrier->distance) : NULL;
        json_array_append_new(
            gpus, json_pack("{si so ss so ss? ss?}", "index", gpu->index, "name",
                            text_as_json(gpu->name), "bus_id", node->profiles[rank].bus_id, "nics",
                            nics, "nic_distance", distance, "gpudirect", gpu->gpudirect));
    }
    return gpus;
}

static json_t *domains_as_json(const struct node *node)
{
    json_t *domains = json_array();
    for (uint32_t leader = 0; leader < node->gpu_count; leader++) {
        if (node->leaders[leader] != leader)
            continue;
        const struct profile *profile = &node->profiles[leader];
        json_t *gpus = json_array();
        for (uint32_t rank = leader; rank < node->gpu_count; rank++)
            if (node->leaders[rank] == leader)
                json_array_append_new(gpus, json_integer(node->gpus[rank].index));
        json_array_append_new(domains,
                              json_pack("{so ss sb sb so}", "gpus", gpus, "path",
                                        paths[best_rung(profile->rungs)].word, "nvlink",
                                        uses_nvlink(profile), "multicast", node->multicast,
                                        "clique", text_as_json(clique_label(profile).text)));
    }
    return domains;
}

static json_t *nics_as_json(const struct node *node)
{
    json_t *nics = json_array();
    for (const struct nic *nic = node->nics; nic < node->nics + node->nic_count; nic++)
        json_array_append_new(
            nics, json_pack("{so so so}", "name", text_as_json(nic_show(nic).text), "bus_id",
                            text_as_json(nic->bus_id), "gbits",
                            nic->megabits ? json_real(nic->megabits / 1e3) : json_null()));
    return nics;
}

static json_t *settings_as_json(void)
{
    json_t *settings = json_object();
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        struct setting_view view = setting_view(setting);
        json_object_set_new(settings, setting_name(setting),
                            json_pack("{so so}", "value", text_as_json(view.value), "source",
                                      text_as_json(view.source)));
    }
    return settings;
}

static json_t *node_as_json(const struct node *node)
{
    json_t *findings = json_array();
    for (uint32_t i = 0; i < node->finding_count; i++)
        json_array_append_new(findings, json_pack("{ss so}", "severity",
                                                  severities[node->findings[i].severity], "text",
                                                  text_as_json(node->findings[i].text)));
    return json_pack("{ss ss so so ss? sb so so so}", "version", PACKAGE_VERSION, "confidential",
                     confidential_words[node->confidential], "gpus", gpus_as_json(node), "domains",
                     domains_as_json(node), "transport",
                     node->transport ? node->transport->name : NULL, "tls",
                     node->guard == GUARD_TLS, "nics", nics_as_json(node), "settings",
                     settings_as_json(), "findings", findings);
}

static enum exit_status report(bool as_json)
{
    static struct node node;
    node_inspect(&node);
    if (as_json)
        print_json(node_as_json(&node));
    else
        print_text(&node);
    for (uint32_t i = 0; i < node.finding_count; i++)
        if (node.findings[i].severity == SEVERITY_ERROR)
            return EXIT_FAILED;
    return EXIT_DONE;
}

enum exit_status command_info(int count, char **arguments)
{
    return run_report(count, arguments, help, report);
}
