/* Topology files as people save them, and as they break them. */
#include "src/base/span.h"
#include "tests/topo/support.h"

#include <uchar.h>

TestSuite(files, .init = use_bare_machine);

#define SETS "cpuset='0x1' complete_cpuset='0x1' nodeset='0x1' complete_nodeset='0x1'"
#define HWLOC_START "<topology version=\"2.0\">\n<object type='Machine' " SETS ">\n"
#define NCCL_START "<system>\n<cpu numaid='0'>\n"
#define PAIR                                                                        \
    "<system><cpu numaid='0'>\r\n<pci busid='ffff:ff:01.0'>\r\n"                    \
    "<pci busid=' 0000:01:00.0 ' class='0x030200'/><pci busid='0000:02:00.0'/>\r\n" \
    "</pci></cpu></system>\r\n"

static void check_refused(const char *start, const char *cause)
{
    struct nic nic = {0};
    struct nic_choice choice;
    cr_assert_eq(rails_for_gpu("01:00.0", &nic, 1, &choice), STATUS_ARGUMENT, "%s passed", cause);
    const char *text = failure_text();
    cr_assert(strstr(text, start) && strstr(text, cause) && strstr(text, "NCCL_TOPO_FILE"),
              "Expected %s and %s in: %s", start, cause, text);
}

static void check_malformed(const char *path, int line, const char *cause)
{
    char start[64];
    snprintf(start, sizeof start, "%s:%d: ", path, line);
    check_refused(start, cause);
}

Test(files, windows_encodings_are_read)
{
    use_text("\ufeff" PAIR);
    check_mapping("01:00.0", "02:00.0", "0:PIX");
    static const char16_t wide[] = u"\ufeff" PAIR;
    use_bytes(wide, sizeof wide - sizeof *wide);
    check_mapping("01:00.0", "02:00.0", "0:PIX");
}

Test(files, unreadable_ones_are_named)
{
    use_file(MACHINE("absent"));
    check_refused(MACHINE("absent"), "No such file");
    use_file(SOURCE_DIR);
    check_refused(SOURCE_DIR, "Is a directory");
}

Test(files, bad_xml_is_located)
{
    check_malformed(use_text(""), 1, "empty");
    check_malformed(use_bytes("\177ELF\2\1\0\0\377", 9), 1, "invalid XML");
    check_malformed(use_text("\n<graphs/>"), 2, "<graphs> is neither");
    check_malformed(use_text(NCCL_START), 3, "cut short");
    check_malformed(use_text(HWLOC_START), 3, "cut short");
    check_malformed(use_text(NCCL_START "<pci busid='00"), 3, "invalid XML");
    check_malformed(use_text(NCCL_START "</system>\n</cpu>"), 3, "mismatched tag");
    check_malformed(use_text(HWLOC_START "</topology>"), 3, "mismatched tag");
}

Test(files, entities_are_refused)
{
    check_malformed(use_text("\n<!DOCTYPE system [<!ENTITY a 'b'>]><system>&a;</system>"), 2,
                    "DOCTYPE");
}

Test(files, faults_in_nccls_format_are_located)
{
    check_malformed(use_text("<system>\n<pci busid='01:00.0'/>"), 2, "inside <cpu>");
    check_malformed(use_text(NCCL_START "<cpu numaid='1'/>"), 3, "inside <system>");
    check_malformed(use_text("<system>\n<cpu/>"), 2, "needs a numaid");
    check_malformed(use_text("<system>\n<cpu numaid='1st'/>"), 2, "1st");
    check_malformed(use_text(NCCL_START "<pci/>"), 3, "needs a busid");
    check_malformed(use_text(NCCL_START "<pci busid='01:00.0' class='GPU'/>"), 3, "GPU");
}

Test(files, bad_bus_ids_are_quoted)
{
    static const char *const bad[] = {"0000:1g:00.0",      "0000:01:00",    "0000:100:00.0",
                                      "100000000:01:00.0", "0:0:01:00.0",   "0000.01.00.0",
                                      "0000:-1:00.0",      "0000:01:00.0x", "0000::00.0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        char text[256];
        snprintf(text, sizeof text, NCCL_START "<pci busid='%s'/>", bad[i]);
        check_malformed(use_text(text), 3, bad[i]);
        snprintf(text, sizeof text, HWLOC_START "<object type='PCIDev' pci_busid='%s'/>", bad[i]);
        check_malformed(use_text(text), 3, bad[i]);
    }
}

Test(files, faults_in_hwlocs_format_are_located)
{
    check_malformed(use_text(HWLOC_START "<object type='Toaster'/>"), 3, "needs a type");
    check_malformed(use_text(HWLOC_START "<object type='PCIDev'/>"), 3, "needs a pci_busid");
    check_malformed(use_text(HWLOC_START "<object type='PU' cpuset='0x1'/>"), 3, "complete_cpuset");
    check_malformed(use_text(HWLOC_START "</object>\n<object type='Bridge'/>"), 4, "a Machine");
    check_malformed(use_text(HWLOC_START "<object type='PU' cpuset=',0x1'/>"), 3, "is not a set");
    check_malformed(use_text(HWLOC_START "<object type='PU' cpuset='0x1' complete_cpuset='0x0'/>"),
                    3, "must lie within");
    check_malformed(use_text(HWLOC_START "<cpukind cpuset=''/>"), 3, "is not a set");
    check_malformed(use_text(HWLOC_START "<object type='PU' cpuset='0x1' complete_cpuset='0x1' "
                                         "nodeset='0x1' complete_nodeset='0x1'/>"),
                    3, "needs an os_index");
    check_malformed(use_text("\n<topology version=\"99.0\"/>"), 2, "hwloc rejects");
}

static const char *use_nested(const char *start, const char *tag)
{
    static char text[1 << 16];
    snprintf(text, sizeof text, "%s", start);
    for (int level = 0; level < 2000; level++)
        text_append(text, sizeof text, "%s\n", tag);
    return use_text(text);
}

Test(files, nesting_is_limited)
{
    check_malformed(use_nested(NCCL_START, "<pci busid='01:00.0'>"), 19, "more than 16 deep");
    check_malformed(use_nested(NCCL_START, "<other>"), 65, "more than 64 deep");
    check_malformed(use_nested(HWLOC_START, "<object type='Bridge'>"), 65, "more than 64 deep");
}
