#include "src/topo/nvml.h"

#include "src/topo/confidential.h"
#include "tests/topo/nvml_double.h"
#include "tests/topo/support.h"

static const uint8_t uuid[16] = {0xab, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const uint8_t stranger[16];
static struct nvml_device gpu = {
    .uuid = "GPU-ab010203-0405-0607-0809-0a0b0c0d0e0f",
    .fabric = {.cluster_uuid = {[15] = 7}, .clique = 32766, .state = 3},
};

static void list_gpu(void)
{
    nvml_double_list(&gpu, 1);
}

TestSuite(nvml, .init = list_gpu);

Test(nvml, a_gpu_in_a_cluster_has_a_clique)
{
    struct clique clique;
    cr_assert(nvml_clique_of(uuid, &clique));
    cr_assert_arr_eq(clique.cluster, gpu.fabric.cluster_uuid, sizeof clique.cluster);
    cr_assert_eq(clique.id, gpu.fabric.clique);
    cr_assert_not(nvml_clique_of(stranger, &clique));
}

Test(nvml, others_have_none)
{
    const struct nvml_fabric fabrics[] = {
        {.cluster_uuid = {1}, .state = 2},
        {.cluster_uuid = {1}, .state = 3, .status = NVML_NOT_SUPPORTED},
        {.clique = 1, .state = 3},
    };
    for (size_t i = 0; i < COUNT_OF(fabrics); i++) {
        struct clique clique;
        gpu.fabric = fabrics[i];
        cr_assert_not(nvml_clique_of(uuid, &clique), "Fabric %zu passed", i);
    }
}

Test(nvml, a_fabric_is_unready_until_it_has_completed_well)
{
    cr_assert_not(nvml_fabric_is_unready(uuid));
    cr_assert_not(nvml_fabric_is_unready(stranger));
    gpu.fabric = (struct nvml_fabric){.state = 0};
    cr_assert_not(nvml_fabric_is_unready(uuid));
    gpu.fabric = (struct nvml_fabric){.state = 2};
    cr_assert(nvml_fabric_is_unready(uuid));
    gpu.fabric = (struct nvml_fabric){.state = 3, .status = NVML_NOT_SUPPORTED};
    cr_assert(nvml_fabric_is_unready(uuid));
}

Test(nvml, any_active_link_counts)
{
    cr_assert_not(nvml_has_nvlink(uuid));
    gpu.active_links = 1 << 17;
    cr_assert(nvml_has_nvlink(uuid));
    cr_assert_not(nvml_has_nvlink(stranger));
}

static enum confidential mode_with(const char *setting)
{
    enum confidential mode;
    setenv("NCCL_TUTTI_CC", setting, 1);
    cr_assert_eq(confidential_mode(&mode), STATUS_OK);
    return mode;
}

Test(nvml, an_old_one_shows_confidential_computing)
{
    nvml_double_set_confidential(1);
    cr_assert_eq(mode_with("auto"), CONFIDENTIAL_ON);
    cr_assert_eq(mode_with("off"), CONFIDENTIAL_OFF);
}

Test(nvml, the_setting_can_claim_confidential_computing)
{
    enum confidential mode;
    cr_assert_eq(mode_with("auto"), CONFIDENTIAL_OFF);
    cr_assert_eq(mode_with("on"), CONFIDENTIAL_ON);
    setenv("NCCL_TUTTI_CC", "perhaps", 1);
    cr_assert_neq(confidential_mode(&mode), STATUS_OK);
}
