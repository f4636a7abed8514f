#include "tests/topo/support.h"

#include "src/base/settings.h"
#include "src/base/span.h"

#include <sys/mman.h>
#include <unistd.h>

void use_bare_machine(void)
{
    use_system(MACHINE("hwloc-bare"));
    use_text("<system/>");
}

void use_system(const char *path)
{
    cr_assert_eq(access(path, R_OK), 0, "%s is missing", path);
    setenv("HWLOC_XMLFILE", path, 1);
}

void use_file(const char *path)
{
    setenv("NCCL_TOPO_FILE", path, 1);
}

const char *use_bytes(const void *bytes, size_t size)
{
    static char path[32];
    int file = memfd_create("topology", 0);
    cr_assert_eq(write(file, bytes, size), (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    use_file(path);
    return path;
}

const char *use_text(const char *text)
{
    return use_bytes(text, strlen(text));
}

uint32_t list_nics(const char *text, struct nic nics[MAX_NICS])
{
    uint32_t count = 0;
    for (struct span rest = span_of(text); rest.start; count++) {
        struct span speed = span_take(&rest, " "), bus_id = span_take(&speed, "@");
        nics[count] =
            (struct nic){.megabits = speed.start ? 1000 * strtol(speed.start, NULL, 10) : 0};
        if (!span_is(bus_id, "-"))
            text_append(nics[count].bus_id, BUS_ID_BYTES, "%.*s", SPAN_SHOWN(bus_id));
    }
    return count;
}

const char *mapping_of(const char *gpus, const char *nics)
{
    static char text[1024];
    struct nic list[MAX_NICS];
    uint32_t count = list_nics(nics, list);
    *text = '\0';
    for (struct span rest = span_of(gpus); rest.start;) {
        struct span gpu = span_take(&rest, " ");
        char bus_id[BUS_ID_BYTES] = "";
        text_append(bus_id, sizeof bus_id, "%.*s", SPAN_SHOWN(gpu));
        struct nic_choice choice;
        cr_assert_eq(rails_for_gpu(bus_id, list, count, &choice), STATUS_OK, "%s", failure_text());
        for (uint32_t i = 0; i < choice.count; i++)
            text_append(text, sizeof text, "%s%u", i ? "+" : "", choice.nics[i]);
        text_append(text, sizeof text, ":%s%s",
                    setting_word(SETTING_NET_GDR_LEVEL, choice.distance), rest.start ? " " : "");
    }
    return text;
}
