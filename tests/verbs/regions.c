/* How the NIC reaches memory, and when its writes can be seen. */
#include "tests/verbs/rig.h"

#include <dlfcn.h>
#include <sys/resource.h>

TestSuite(regions, .timeout = 120);

static void start_on_gpus(const char *devices, bool needs_flush)
{
    rig_start(devices);
    end_move_to_gpu(&ends[0], needs_flush);
    end_move_to_gpu(&ends[1], needs_flush);
}

static void expect_reach(const char *first, const char *second)
{
    rig_open();
    cr_assert_str_eq(ends[0].endpoint->reach, first);
    cr_assert_str_eq(ends[1].endpoint->reach, second);
    rig_exchange(300 * KIB);
    rig_close();
}

Test(regions, on_a_gpu_go_through_dmabuf_and_then_peermem)
{
    start_on_gpus("a b,no-dmabuf", false);
    expect_reach("dma-buf", "peermem");
    struct traffic traffic = control->usage("a").traffic;
    cr_assert_eq(traffic.bytes_sent, 300 * KIB);
    cr_assert_eq(traffic.bytes_from_host + traffic.bytes_to_host + traffic.flushes, 0);

    start_on_gpus("a,no-peermem b", false);
    ends[1].region.dmabuf = -1;
    expect_reach("dma-buf", "peermem");
}

Test(regions, that_the_nic_cannot_reach_leave_host_memory)
{
    start_on_gpus("a,no-dmabuf,no-peermem", false);
    cr_assert_eq(rig_open_ends(), STATUS_SYSTEM);
    EXPECT_WORDS(failure_text(), "a:1", "dma-buf", "not supported", "modprobe nvidia-peermem");
    rig_start("a,no-dmabuf,no-peermem");
    expect_reach("host memory", "host memory");
    cr_assert_eq(control->usage("a").traffic.bytes_from_host, 600 * KIB);
}

Test(regions, work_with_an_old_library)
{
    void *old = dlopen("tests/verbs/double/old/.libs/libibverbs.so.1", RTLD_NOW);
    cr_assert(old && !dlsym(old, "ibv_reg_dmabuf_mr") && !dlsym(old, "ibv_reg_mr_iova2"));
    rig_start("2,roce");
    end_move_to_gpu(&ends[0], true);
    expect_reach("peermem", "host memory");
    cr_assert_eq(control->usage("mlx5_1").reordered_packets, 0);
}

Test(regions, take_writes_in_any_order)
{
    rig_start("2");
    end_move_to_gpu(&ends[0], false);
    expect_reach("dma-buf", "host memory");
    cr_assert_gt(control->usage("mlx5_0").reordered_packets, 0);
    cr_assert_gt(control->usage("mlx5_1").reordered_packets, 0);
}

Test(regions, are_flushed_before_each_signal)
{
    start_on_gpus("2", true);
    rig_open();
    for (uint32_t i = 0; i < 500; i++) {
        put(&ends[0], 0, 1 + i * 7 % (3 * KIB));
        for (uint32_t steps = 0; steps < i % 4; steps++)
            rig_step();
    }
    rig_exchange(200 * KIB);
    rig_close();
}

Test(regions, that_claim_to_need_no_flush_are_caught_by_the_double)
{
    start_on_gpus("2", true);
    ends[1].region.needs_flush = false;
    rig_open();
    put(&ends[0], 0, 100);
    rig_run();
    cr_assert_eq(ends[1].early_signals, 1);
    rig_close();
}

static void send_unnoticed(int puts)
{
    for (int i = 0; i < puts; i++)
        put(&ends[0], 0, 100);
    while (ends[0].sent < ends[0].puts)
        transport_verbs.progress(ends[0].endpoint);
}

Test(regions, share_a_flush_among_the_signals_that_precede_it)
{
    start_on_gpus("2", true);
    rig_open();
    send_unnoticed(50);
    rig_run();
    cr_assert_eq(control->usage("mlx5_1").traffic.flushes, 1);
    cr_assert_eq(ends[1].early_signals, 0);
    rig_close();
}

Test(regions, are_flushed_for_a_peer_that_has_left)
{
    start_on_gpus("2", true);
    rig_open();
    send_unnoticed(10);
    end_unlink(&ends[0], 0);
    control->pause(true);
    for (int64_t end = now_ms() + 20; now_ms() < end;)
        rig_step();
    cr_assert_eq(ends[1].signals + ends[1].broken, 0);
    control->pause(false);
    RUN_UNTIL(ends[1].broken);
    cr_assert_eq(ends[1].signals, 10);
    cr_assert_eq(ends[1].early_signals, 0);
    rig_close();
}

Test(regions, over_the_locked_memory_limit_give_the_remedy)
{
    cr_assert_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){65536, 65536}), 0);
    rig_start("a,memlock");
    cr_assert_eq(rig_open_ends(), STATUS_SYSTEM);
    EXPECT_WORDS(failure_text(), "a:1", "4194304 more bytes", "may lock 65536",
                 "ulimit -l unlimited");
    rig_close();
}
