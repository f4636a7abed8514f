#include "src/base/settings.h"
#include "src/bootstrap/outlet.h"

#include <criterion/criterion.h>

static int64_t parsed(enum setting setting, const char *text)
{
    int64_t value;
    setenv(setting_name(setting), text, 1);
    cr_assert_eq(setting_read(setting, &value), STATUS_OK, "%s", failure_text());
    return value;
}

static void check_refused(enum setting setting, const char *text, const char *remedy)
{
    struct settings settings;
    setenv(setting_name(setting), text, 1);
    cr_assert_eq(settings_read(&settings), STATUS_ARGUMENT, "\"%s\" was accepted", text);
    cr_assert(strstr(failure_text(), setting_name(setting)) && strstr(failure_text(), remedy), "%s",
              failure_text());
    unsetenv(setting_name(setting));
}

Test(settings, spelling_does_not_matter)
{
    cr_assert_eq(parsed(SETTING_CHUNK_SIZE, " \"64k\"\r"), 65536);
    cr_assert_eq(parsed(SETTING_CHUNK_SIZE, "2 MiB"), 2 << 20);
    cr_assert_eq(parsed(SETTING_CHUNK_SIZE, "0x1000"), 4096);
    cr_assert_eq(parsed(SETTING_NVLS_ENABLE, "Off"), 0);
    cr_assert_eq(parsed(SETTING_NVLS_ENABLE, "'TRUE'"), 1);
    cr_assert_eq(parsed(SETTING_NVLS_ENABLE, ""), 2);
    cr_assert_str_eq(setting_word(SETTING_ALLTOALL_ALGO, parsed(SETTING_ALLTOALL_ALGO, "Direct ")),
                     "direct");
}

Test(settings, ranges_may_be_spelt_loosely)
{
    cr_assert_eq(parsed(SETTING_REDUCE_ALGO, "\"OneShot  TO\t32 KiB ,twoshot to 0x100000;\"\r"),
                 parsed(SETTING_REDUCE_ALGO, "oneshot to 32K, twoshot to 1M"));
}

Test(settings, bad_values_are_named)
{
    char long_text[SETTING_TEXT_BYTES + 1] = "";
    memset(long_text, 'x', SETTING_TEXT_BYTES);
    check_refused(SETTING_ALLREDUCE_ALGO, "ring",
                  "auto, oneshot-flag, oneshot, twoshot-flag, twoshot, multicast");
    static const char *const ranges[] = {
        "oneshot to 3K",
        "oneshot to 4K, twoshot to 4K",
        "oneshot, twoshot",
        "oneshot to",
        "oneshot to 1K,",
        "8: oneshot",
        "0 gpus: oneshot",
        "8 gpus:",
        "oneshot; 2 gpus: ring",
        "auto to 1,auto to 2,auto to 4,auto to 8,auto to 16,auto to 32,auto",
    };
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        check_refused(SETTING_ALLREDUCE_ALGO, ranges[i], "rising powers of two");
    check_refused(SETTING_CHUNK_SIZE, "100", "from 1024 to 16777216");
    check_refused(SETTING_CHUNK_SIZE, "4Kx", "Use a number");
    check_refused(SETTING_CHUNK_SIZE, "18014398509481988K", "Use a number");
    check_refused(SETTING_MAX_CTAS, "on", "Use a number");
    check_refused(SETTING_NVLS_ENABLE, "3", "from 0 to 2");
    check_refused(SETTING_SOCKET_IFNAME, long_text, "at most 1023 bytes");
}

Test(settings, interface_lists_follow_nccl)
{
    cr_assert(interface_matches("ib,eth", "eth0"));
    cr_assert(interface_matches("=eth1, eth0", "eth0"));
    cr_assert(interface_matches("^docker,lo", "eth0"));
    cr_assert(interface_matches("^=eth", "eth0"));
    cr_assert_not(interface_matches("=eth", "eth0"));
    cr_assert_not(interface_matches("^eth", "eth0"));
    cr_assert_not(interface_matches("eth00,,", "eth0"));
}
