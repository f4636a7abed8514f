/* Real bindings, on two of this machine's processors that hwloc is told lie in different nodes. */
#include "src/topo/survey.h"
#include "tests/topo/support.h"

#include <sched.h>

enum { FIRST = 1 << 0, SECOND = 1 << 1, BOTH = FIRST | SECOND };

static const struct nic placeless, near_first = {.bus_id = "0000:14:00.0"};

static bool bind_to(unsigned processors)
{
    cpu_set_t set = {{processors}};
    return sched_setaffinity(0, sizeof set, &set) == 0;
}

static unsigned after_move(unsigned before, const struct nic *nic)
{
    cr_assert(bind_to(before));
    rails_move_near(nic);
    cpu_set_t set;
    cr_assert_eq(sched_getaffinity(0, sizeof set, &set), 0);
    unsigned after = (CPU_ISSET(0, &set) ? FIRST : 0) | (CPU_ISSET(1, &set) ? SECOND : 0);
    cr_assert_eq(CPU_COUNT(&set), __builtin_popcount(after));
    return after;
}

static void use_two_nodes(void)
{
    if (!bind_to(FIRST) || !bind_to(SECOND))
        cr_skip_test("Processors 0 and 1 are not both allowed.");
    use_bare_machine();
    use_system(MACHINE("hwloc-switches"));
    setenv("HWLOC_THISSYSTEM", "1", 1);
}

TestSuite(affinity, .init = use_two_nodes);

Test(affinity, a_free_thread_goes_to_the_nics_node)
{
    cr_assert_eq(after_move(BOTH, &near_first), FIRST);
    cr_assert_eq(after_move(BOTH, &placeless), BOTH);
}

Test(affinity, a_thread_leaves_the_core_of_its_rank)
{
    cr_assert_eq(after_move(SECOND, &near_first), FIRST);
    cr_assert_eq(after_move(SECOND, &placeless), BOTH);
    cr_assert_eq(after_move(FIRST, &near_first), BOTH, "The node has no other core");
}

Test(affinity, a_file_moves_the_nic)
{
    use_text("<system><cpu numaid='1'><pci busid='0000:14:00.0'/></cpu></system>");
    cr_assert_eq(after_move(BOTH, &near_first), SECOND);
}

Test(affinity, the_allowed_set_is_never_left)
{
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    hwloc_bitmap_only(allowed, 1);
    cr_assert_eq(
        hwloc_topology_allow(survey_of_system()->topology, allowed, NULL, HWLOC_ALLOW_FLAG_CUSTOM),
        0);
    hwloc_bitmap_free(allowed);
    cr_assert_eq(after_move(SECOND, &near_first), SECOND);
    cr_assert_eq(after_move(SECOND, &placeless), SECOND);
}

Test(affinity, another_systems_topology_moves_nothing)
{
    unsetenv("HWLOC_THISSYSTEM");
    cr_assert_eq(after_move(SECOND, &near_first), SECOND);
}

Test(affinity, another_systems_file_moves_nothing)
{
    use_text("<system><cpu numaid='5'><pci busid='0000:14:00.0'/></cpu></system>");
    cr_assert_eq(after_move(SECOND, &placeless), BOTH);
    cr_assert_eq(after_move(SECOND, &near_first), SECOND);
}
