/* Which ports are listed, and how they address each other. */
#include "src/base/span.h"
#include "tests/verbs/rig.h"

#include <dlfcn.h>

TestSuite(ports, .timeout = 120);

static const char *listed(void)
{
    static char text[FAILURE_BYTES];
    struct nic nics[MAX_NICS];
    uint32_t count;
    if (transport_verbs.list(nics, &count) != STATUS_OK)
        return failure_text();
    *text = '\0';
    for (uint32_t i = 0; i < count; i++)
        text_append(text, sizeof text, "%s%s:%u", i ? " " : "", nics[i].name, nics[i].port);
    return text;
}

static struct ibv_qp_attr connection_of(const char *device)
{
    return control->usage(device).connection;
}

static void exchange_on(const char *devices)
{
    rig_start(devices);
    rig_open();
    rig_exchange(100 * KIB);
    rig_close();
}

Test(ports, come_in_order_with_their_speed_and_place)
{
    rig_start("mlx5_10,rate=100 mlx5_2,pci=0000:1a:00.0,ports=2");
    cr_assert_str_eq(listed(), "mlx5_2:1 mlx5_2:2 mlx5_10:1");
    struct nic nics[MAX_NICS];
    uint32_t count;
    cr_assert_eq(transport_verbs.list(nics, &count), STATUS_OK);
    cr_assert_str_eq(nics[1].bus_id, "0000:1a:00.0");
    cr_assert_str_empty(nics[2].bus_id);
    cr_assert_eq(nics[1].megabits, 400000);
    cr_assert_eq(nics[2].megabits, 100000);
    cr_assert_eq(control->objects(), 0);
}

Test(ports, that_cannot_carry_data_are_left_out_with_the_reason)
{
    rig_start("a,down b,iwarp c,nvlink d,roce");
    cr_assert_str_eq(listed(), "d:1");
    rig_start("a,down b,iwarp c,nvlink");
    EXPECT_WORDS(listed(), "a:1 is down", "b:1 is neither InfiniBand", "c:1 only manages NVLink");
    setenv("VERBS_DOUBLE_DEVICES", "0", true);
    rig_start("0");
    EXPECT_WORDS(listed(), "no verbs device", "/dev/infiniband");
}

Test(ports, follow_nccl_ib_hca)
{
    static const char *const cases[][2] = {
        {"mlx5_1", "mlx5_1:1 mlx5_1:2 mlx5_10:1"},
        {"=mlx5_1", "mlx5_1:1 mlx5_1:2"},
        {"=mlx5_1:2,bnxt_re0:1", "bnxt_re0:1 mlx5_1:2"},
        {"^mlx5", "bnxt_re0:1"},
        {"^=mlx5_1:1,mlx5", "bnxt_re0:1 mlx5_1:2 mlx5_10:1"},
        {" \"bnxt, mlx5_10,\" ", "bnxt_re0:1 mlx5_10:1"},
    };
    rig_start("mlx5_1,ports=2 mlx5_10 bnxt_re0,roce");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv("NCCL_IB_HCA", cases[i][0], true);
        cr_assert_str_eq(listed(), cases[i][1], "%s gives %s", cases[i][0], listed());
    }
    setenv("NCCL_IB_HCA", "mlx4", true);
    EXPECT_WORDS(listed(), "NCCL_IB_HCA is \"mlx4\"", "mlx5_10:1", "bnxt_re0:1");
}

Test(ports, are_forbidden_without_loading_the_library)
{
    setenv("NCCL_IB_DISABLE", "1", true);
    EXPECT_WORDS(listed(), "NCCL_IB_DISABLE");
    cr_assert_null(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD));
}

Test(ports, of_one_subnet_meet_by_lid)
{
    exchange_on("a b,ports=2");
    cr_assert_not(connection_of("a").ah_attr.is_global);
    cr_assert_eq(connection_of("b").port_num, 2);
    exchange_on("a b,grh");
    cr_assert(connection_of("a").ah_attr.is_global);
}

Test(ports, of_two_subnets_meet_by_gid_and_floating_lid)
{
    exchange_on("a,subnet=1,flid=1000 b,subnet=2,flid=2000");
    cr_assert_eq(connection_of("a").ah_attr.dlid, 2000);
}

Test(ports, agree_on_the_smaller_mtu)
{
    exchange_on("a,mtu=4096 b,mtu=1024");
    cr_assert_eq(connection_of("a").path_mtu, IBV_MTU_1024);
}

Test(ports, each_pick_their_own_gid)
{
    exchange_on("2,roce");
    cr_assert_eq(connection_of("mlx5_0").ah_attr.grh.sgid_index, 5);
    cr_assert_eq(connection_of("mlx5_1").ah_attr.grh.sgid_index, 7);
}

Test(ports, prefer_gids_that_are_routable_and_their_own)
{
    static const struct {
        const char *device;
        int index;
    } cases[] = {
        {"a,roce,gid2=v1/fe80::1", 2},
        {"a,roce,gid0=v1/10.0.0.1,gid3=v2/fe80::1", 3},
        {"a,roce,gid1=v2/fe80::1,gid2=v2/169.254.0.1,gid9=v2/2001:db8::1", 9},
        {"a,roce,gid1=v2/2001:db8::1,gid3=v2/10.0.0.1,gid5=v2/10.0.0.2", 3},
        {"a,roce,gid3=v2/192.0.2.77,gid15=v2/127.0.0.1", 15},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        exchange_on(cases[i].device);
        cr_assert_eq(connection_of("a").ah_attr.grh.sgid_index, cases[i].index, "%s",
                     cases[i].device);
    }
}

Test(ports, take_a_given_gid_or_show_those_that_they_have)
{
    setenv("NCCL_IB_GID_INDEX", "4", true);
    exchange_on("a,roce");
    cr_assert_eq(connection_of("a").ah_attr.grh.sgid_index, 4);
    exchange_on("a"); /* it means nothing on InfiniBand */

    rig_start("2,roce");
    cr_assert_eq(rig_open_ends(), STATUS_USAGE);
    EXPECT_WORDS(failure_text(), "NCCL_IB_GID_INDEX is 4", "mlx5_1:1", "7 (10.0.1.1, RoCE v2)");
    rig_close();
}

Test(ports, find_a_gid_that_has_moved)
{
    rig_start("a,roce,gid3=v2/10.0.0.1");
    cr_assert_eq(rig_open_ends(), STATUS_OK);
    control->describe("a,roce,gid6=v2/10.0.0.1");
    control->raise("a", IBV_EVENT_GID_CHANGE);
    cr_assert_eq(rig_link(0), STATUS_OK, "%s", failure_text());
    rig_exchange(KIB);
    rig_close();
}

Test(ports, that_cannot_meet_say_why)
{
    static const char *const cases[][2] = {
        {"a b,roce", "a:1 is InfiniBand, but its peer's port is RoCE"},
        {"a,roce b,roce,gid0=v2/2001:db8::1", "10.0.0.1 and its peer 2001:db8::1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rig_start(cases[i][0]);
        cr_assert_eq(rig_open_ends(), STATUS_OK);
        cr_assert_eq(rig_link(0), STATUS_USAGE);
        EXPECT_WORDS(failure_text(), cases[i][1]);
        rig_close();
    }
}

static void expect_connection(int traffic_class, int service_level, int timeout, int retries)
{
    exchange_on("a,roce");
    struct ibv_qp_attr connection = connection_of("a");
    cr_assert_eq(connection.ah_attr.grh.traffic_class, traffic_class);
    cr_assert_eq(connection.ah_attr.sl, service_level);
    cr_assert_eq(connection.timeout, timeout);
    cr_assert_eq(connection.retry_cnt, retries);
}

Test(ports, connect_as_the_settings_say)
{
    expect_connection(0, 0, 20, 7);
    setenv("NCCL_IB_TC", "106", true);
    setenv("NCCL_IB_SL", "3", true);
    setenv("NCCL_IB_TIMEOUT", "22", true);
    setenv("NCCL_IB_RETRY_CNT", "5", true);
    expect_connection(106, 3, 22, 5);
    setenv("NCCL_IB_SL", "16", true);
    cr_assert_neq(rig_open_ends(), STATUS_OK);
    EXPECT_WORDS(failure_text(), "NCCL_IB_SL");
    rig_close();
}
