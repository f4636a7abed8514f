#include "src/topo/nvml.h"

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

Test(nvml, any_active_link_counts)
{
    cr_assert_not(nvml_has_nvlink(uuid));
    gpu.active_links = 1 << 17;
    cr_assert(nvml_has_nvlink(uuid));
    cr_assert_not(nvml_has_nvlink(stranger));
}
