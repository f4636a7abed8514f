/* Which NICs go to which GPUs. */
#include "tests/topo/nvml_double.h"
#include "tests/topo/support.h"

TestSuite(rails, .init = use_bare_machine);

/* Those of hwloc-flat, whose switches nccl-switches restores. */
static const char four_gpus[] = "00:10.0 00:11.0 00:12.0 00:13.0";

static void check_every_distance(void)
{
    static const char gpus[] = "13:00.0 17:00.0 18:00.0 81:00.0";
    check_mapping(gpus, "14:00.0", "0:PIX 0:PXB 0:PHB 0:SYS");
    check_mapping(gpus, "21:00.0", "0:PHB 0:PHB 0:PHB 0:SYS");
    check_mapping(gpus, "21:00.0 14:00.0", "1:PIX 1:PXB 0:PHB 0:SYS");
}

Test(rails, distances_come_from_hwloc)
{
    use_system(MACHINE("hwloc-switches"));
    check_every_distance();
}

Test(rails, the_file_may_be_hwlocs)
{
    use_file(MACHINE("hwloc-switches"));
    check_every_distance();
}

Test(rails, a_file_corrects_a_flattened_machine)
{
    use_system(MACHINE("hwloc-flat"));
    check_mapping(four_gpus, "00:1a.0 00:1b.0", "0:PHB 1:PHB 0:PHB 1:PHB");
    use_file(MACHINE("nccl-switches"));
    check_mapping(four_gpus, "00:1a.0 00:1b.0", "0:PIX 0:PIX 1:PIX 1:PIX");
}

Test(rails, hwloc_fills_in_what_a_file_leaves_out)
{
    use_system(MACHINE("hwloc-switches"));
    use_text("<system><cpu numaid='0'><pci busid='0000:13:00.0' class='0x030200'/></cpu>"
             "<cpu numaid='1'><pci busid='0000:99:00.0'/></cpu></system>");
    check_mapping("13:00.0 81:00.0", "99:00.0 14:00.0", "1:PIX 0:PHB");
}

Test(rails, neighbours_take_a_nic_each)
{
    use_file(MACHINE("nccl-switches"));
    check_mapping(four_gpus, "00:1a.0 00:1c.0 00:1b.0 00:1d.0", "0:PIX 1:PIX 2:PIX 3:PIX");
    check_mapping(four_gpus, "00:1b.0 00:1a.0 00:1d.0 00:1c.0", "1:PIX 3:PIX 0:PIX 2:PIX");
}

Test(rails, distant_gpus_take_the_idlest_nics)
{
    use_file(MACHINE("nccl-switches"));
    check_mapping(four_gpus, "00:1b.0 00:1d.0", "0:SYS 1:SYS 0:PIX 1:PIX");
    check_mapping(four_gpus, "00:1a.0 00:1e.0", "0:PIX 0:PIX 1:SYS 1:SYS");
}

Test(rails, balance_comes_before_a_shorter_way_through_switches)
{
    use_text("<system><cpu numaid='0'><pci busid='ffff:ff:01.0'>"
             "<pci busid='01:00.0' class='0x030200'/> <pci busid='02:00.0' class='0x030200'/>"
             "<pci busid='03:00.0'/> <pci busid='ffff:ff:02.0'><pci busid='04:00.0'/></pci>"
             "</pci></cpu></system>");
    check_mapping("01:00.0 02:00.0", "04:00.0 03:00.0", "1:PIX 0:PXB");
}

Test(rails, a_gpu_with_less_choice_goes_first)
{
    use_text("<system><cpu numaid='0'><pci busid='01:00.0' class='0x030200'/>"
             "<pci busid='ffff:ff:01.0'><pci busid='02:00.0' class='0x030200'/>"
             "<pci busid='ffff:ff:02.0'><pci busid='03:00.0'/></pci></pci>"
             "<pci busid='04:00.0'/></cpu></system>");
    check_mapping("01:00.0 02:00.0", "03:00.0 04:00.0", "1:PHB 0:PXB");
}

Test(rails, a_shared_host_bridge_is_nearer_than_a_shared_node)
{
    use_system(MACHINE("hwloc-switches"));
    check_mapping("13:00.0", "21:00.0 18:00.1", "1:PHB");
}

Test(rails, only_equally_near_nics_are_striped)
{
    use_file(MACHINE("nccl-switches"));
    check_mapping(four_gpus, "00:1a.0 00:1c.0 00:1e.0 00:1b.0 00:1d.0", "0:PIX 1:PIX 3:PIX 4:PIX");
}

Test(rails, a_card_of_two_ports_stays_with_one_gpu)
{
    use_file(MACHINE("nccl-switches"));
    check_mapping(four_gpus, "00:1a.0 00:1a.1 00:1c.0 00:1c.1 00:1b.0 00:1b.0 00:1d.0 00:1d.0",
                  "0+1:PIX 2+3:PIX 4+5:PIX 6+7:PIX");
    check_mapping(four_gpus, "00:1a.0 00:1a.1 00:1b.0 00:1b.0", "0:PIX 1:PIX 2:PIX 3:PIX");
}

Test(rails, stripes_are_limited)
{
    use_text("<system><cpu numaid='0'><pci busid='01:00.0' class='0x030200'/></cpu></system>");
    check_mapping("01:00.0", "- - - - - -", "0+1+2+3:SYS");
}

Test(rails, a_near_slow_nic_loses_to_a_fast_one)
{
    use_file(MACHINE("nccl-switches"));
    check_mapping(four_gpus, "00:1a.0@25 00:1b.0@400", "1:SYS 1:SYS 1:PIX 1:PIX");
    check_mapping(four_gpus, "00:1a.0 00:1b.0@100", "1:SYS 1:SYS 1:PIX 1:PIX");
}

Test(rails, one_faster_nic_does_not_displace_many)
{
    use_file(MACHINE("nccl-switches"));
    check_mapping(four_gpus, "00:1e.0@400 00:1a.0@200 00:1c.0@200 00:1b.0@200 00:1d.0@200",
                  "1:PIX 2:PIX 3:PIX 4:PIX");
}

Test(rails, grace_pairs_by_processor)
{
    use_system(MACHINE("hwloc-grace"));
    check_mapping("0009:01:00.0 0019:01:00.0", "0010:01:00.0 0000:01:00.0", "1:PHB 0:PHB");
    /* A file names the processors' node, not that of a GPU's memory beside it. */
    use_text("<system><cpu numaid='1'><pci busid='0099:01:00.0'/></cpu></system>");
    check_mapping("0009:01:00.0 0019:01:00.0", "0099:01:00.0", "0:SYS 0:PHB");
}

Test(rails, numa_distance_orders_other_nodes)
{
    use_system(MACHINE("hwloc-four-nodes"));
    check_mapping("10:00.0 30:00.0", "40:00.0 20:00.0", "1:SYS 0:SYS");
}

Test(rails, bus_ids_are_compared_as_numbers)
{
    use_text("<system><cpu numaid='-1'>"
             "<pci busid='0:ff:1.0'><pci busid='0000:AB:00.0' class='0x030200'/>"
             "<pci busid='0000:cd:00.0'/></pci>"
             "<pci busid='0:ff:2.0'><pci busid='10000:ab:00.0' class='0x030200'/>"
             "<pci busid='00010000:CD:00.0'/></pci></cpu></system>");
    check_mapping("00000000:ab:00.0 00010000:AB:00.0", "10000:cd:00.0 0000:CD:00.0", "1:PIX 0:PIX");
}

Test(rails, nics_without_a_place_are_shared_evenly)
{
    use_system(MACHINE("hwloc-flat"));
    check_mapping(four_gpus, "- 77:00.0", "0:SYS 1:SYS 0:SYS 1:SYS");
}

Test(rails, nvml_lists_gpus_that_the_tree_lacks)
{
    static const struct nvml_device gpus[] = {{.bus_id = "00000000:1E:00.0"},
                                              {.bus_id = "00000000:1A:00.0"},
                                              {.bus_id = NULL},
                                              {.bus_id = "00000000:1C:00.0"},
                                              {.bus_id = "00010000:10:00.0"}};
    nvml_double_list(gpus, COUNT_OF(gpus));
    check_mapping("1a:00.0 1c:00.0 1e:00.0 10000:10:00.0", "- -", "0:SYS 1:SYS 0:SYS 1:SYS");
    check_mapping("1a:00.0 1c:00.0 1e:00.0 10000:10:00.0", "- - - -", "0:SYS 1:SYS 2:SYS 3:SYS");
}

Test(rails, a_container_counts_the_gpus_that_it_cannot_use)
{
    static const struct nvml_device own = {.bus_id = "00000000:00:13.0"};
    nvml_double_list(&own, 1);
    use_system(MACHINE("hwloc-flat"));
    check_mapping("00:13.0", "00:1a.0 00:1b.0", "1:PHB");
}

Test(rails, gpus_that_nothing_lists_are_scattered)
{
    const char *mapping =
        mapping_of("10:00.0 12:00.0 14:00.0 16:00.0 18:00.0 1a:00.0 1c:00.0 1e:00.0", "- - - -");
    unsigned users[4] = {0};
    for (size_t i = 0; i < strlen(mapping); i += strlen("0:SYS "))
        users[mapping[i] - '0']++;
    for (size_t nic = 0; nic < COUNT_OF(users); nic++)
        cr_assert(users[nic] >= 1 && users[nic] <= 3, "The mapping is %s", mapping);
}

Test(rails, host_ranks_take_the_fast_nics_in_turn)
{
    struct nic nics[MAX_NICS];
    uint32_t count = list_nics("-@1 -@100 -@100 -@100", nics);
    for (uint32_t rank = 0; rank < 7; rank++) {
        struct nic_choice choice;
        cr_assert_eq(rails_for_host(rank, nics, count, &choice), STATUS_OK);
        cr_assert(choice.count == 1 && choice.nics[0] == 1 + rank % 3);
    }
}

Test(rails, nonsense_is_refused)
{
    struct nic nic = {0};
    struct nic_choice choice;
    cr_assert_eq(rails_for_host(0, &nic, 0, &choice), STATUS_INTERNAL);
    cr_assert_eq(rails_for_gpu("01:00.0", &nic, 0, &choice), STATUS_INTERNAL);
    cr_assert_eq(rails_for_gpu("", &nic, 1, &choice), STATUS_INTERNAL);
}
