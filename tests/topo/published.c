/* The files that clouds and vendors publish of their machines. They are not ours to ship: they are
 * looked for in $TOPOLOGIES, or else in ../shared/topologies. */
#include "src/base/span.h"
#include "tests/topo/support.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

static const char *published(const char *name)
{
    static char path[PATH_MAX];
    const char *folder = getenv("TOPOLOGIES");
    snprintf(path, sizeof path, "%s/%s", folder ? folder : SOURCE_DIR "/../shared/topologies",
             name);
    return path;
}

static void require_folder(void)
{
    if (!getenv("TOPOLOGIES") && access(published(""), R_OK) != 0)
        cr_skip_test("%s is absent.", published(""));
    use_bare_machine();
}

TestSuite(published, .init = require_folder);

Test(published, every_file_is_accepted)
{
    glob_t files;
    cr_assert_eq(glob(published("*.xml"), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        use_file(files.gl_pathv[i]);
        check_mapping("eeee:01:00.0", "-", "0:SYS");
    }
    globfree(&files);
}

Test(published, aws_g5_has_one_flat_bus)
{
    use_file(published("hwloc-aws-g5.48xl.xml"));
    check_mapping("00:16.0 00:17.0 00:18.0 00:19.0 00:1a.0 00:1b.0 00:1c.0 00:1d.0",
                  "00:05.0 00:15.0", "0:PHB 1:PHB 0:PHB 1:PHB 0:PHB 1:PHB 0:PHB 1:PHB");
}

Test(published, aws_p4d_pairs_by_host_bridge_or_by_restored_switch)
{
    static const char gpus[] = "10:1c.0 10:1d.0 20:1c.0 20:1d.0 90:1c.0 90:1d.0 a0:1c.0 a0:1d.0";
    static const char nics[] = "10:1b.0 20:1b.0 90:1b.0 a0:1b.0";
    use_file(published("hwloc-aws-p4d.24xl.xml"));
    check_mapping(gpus, nics, "0:PHB 0:PHB 1:PHB 1:PHB 2:PHB 2:PHB 3:PHB 3:PHB");
    use_file(published("nccl-aws-p4d.24xl.xml"));
    check_mapping(gpus, nics, "0:PIX 0:PIX 1:PIX 1:PIX 2:PIX 2:PIX 3:PIX 3:PIX");
}

Test(published, aws_p5_stripes_over_four)
{
    static const unsigned gpu_buses[] = {0x53, 0x64, 0x75, 0x86, 0x97, 0xa8, 0xb9, 0xca};
    char nics[512] = "";
    for (unsigned nic = 0; nic < 32; nic++)
        text_append(nics, sizeof nics, "%s%x:00.0", nic ? " " : "",
                    gpu_buses[nic / 4] - 4 + nic % 4);
    use_file(published("hwloc-aws-p5.48xl.xml"));
    check_mapping("53:00.0 64:00.0 75:00.0 86:00.0 97:00.0 a8:00.0 b9:00.0 ca:00.0", nics,
                  "0+1+2+3:PIX 4+5+6+7:PIX 8+9+10+11:PIX 12+13+14+15:PIX 16+17+18+19:PIX "
                  "20+21+22+23:PIX 24+25+26+27:PIX 28+29+30+31:PIX");
}

static const char b200_gpus[] = "51:00.0 52:00.0 62:00.0 63:00.0 75:00.0 76:00.0 86:00.0 87:00.0";

Test(published, aws_p6_passes_over_its_management_ports)
{
    use_file(published("hwloc-aws-p6-b200.48xl.xml"));
    check_mapping(b200_gpus,
                  "73:00.0@100 74:00.0@100 4f:00.0@400 50:00.0@400 60:00.0@400 61:00.0@400 "
                  "71:00.0@400 72:00.0@400 84:00.0@400 85:00.0@400",
                  "2:PIX 3:PIX 4:PIX 5:PIX 6:PIX 7:PIX 8:PIX 9:PIX");
}

Test(published, a_b200_dump_lists_gpus_but_no_nic)
{
    use_file(published("nccl-dump-hgx-b200.xml"));
    check_mapping(b200_gpus, "- - - -", "0:SYS 1:SYS 2:SYS 3:SYS 0:SYS 1:SYS 2:SYS 3:SYS");
}

static const char azure_nics[] = "0101:00:00.0 0102:00:00.0 0103:00:00.0 0104:00:00.0 "
                                 "0105:00:00.0 0106:00:00.0 0107:00:00.0 0108:00:00.0";
static const char one_each[] = "0:PIX 1:PIX 2:PIX 3:PIX 4:PIX 5:PIX 6:PIX 7:PIX";

Test(published, azure_ndv4_has_two_pairs_to_a_switch)
{
    use_file(published("nccl-azure-ndv4.xml"));
    check_mapping("1:00:00.0 2:00:00.0 3:00:00.0 4:00:00.0 b:00:00.0 c:00:00.0 d:00:00.0 e:00:00.0",
                  azure_nics, one_each);
}

Test(published, azure_ndv5_has_one_pair_to_a_switch)
{
    use_file(published("nccl-azure-ndv5.xml"));
    check_mapping("1:00:00.0 2:00:00.0 3:00:00.0 8:00:00.0 9:00:00.0 a:00:00.0 b:00:00.0 c:00:00.0",
                  azure_nics, one_each);
}

/* These two files have no NICs. Another function in a GPU's slot stands in for one. */
Test(published, dgx2_has_two_levels_of_switches)
{
    use_file(published("hwloc-nvidia-dgx2.xml"));
    check_mapping("34:00.0 36:00.0 39:00.0 3b:00.0 57:00.0 5e:00.0 b7:00.0 e7:00.0", "34:00.1",
                  "0:PIX 0:PIX 0:PXB 0:PXB 0:PHB 0:PHB 0:SYS 0:SYS");
    check_mapping("34:00.0 36:00.0 39:00.0 3b:00.0", "39:00.1 34:00.1", "1:PIX 1:PIX 0:PIX 0:PIX");
}

Test(published, power8_has_a_domain_for_each_gpu)
{
    use_file(published("hwloc-power8-nvlink.xml"));
    check_mapping("2:01:00.0 3:01:00.0 a:01:00.0 b:01:00.0", "b:01:00.1 2:01:00.1",
                  "1:PHB 1:PHB 0:PHB 0:PHB");
}
