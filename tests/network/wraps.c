/* The counters of connections and of each transport, across their wraps. */
#include "tests/network/cluster.h"
#include "tests/network/winding.h"
#include "transports/network/connection.h"

TestSuite(wraps, .timeout = 300);

#define BELOW(power) ((UINT64_C(1) << (power)) - 13)
static const uint64_t starts[] = {BELOW(16), BELOW(24), BELOW(31), BELOW(32), 0};

static struct connection *connection_of(uint32_t rank)
{
    return ranks[rank].network->connections[!rank];
}

static void put_both_ways(int count)
{
    for (int i = 0; i < 2 * count; i++)
        put(i % 2, !(i % 2), i % 3 * 5000, true);
}

/* Where links can be mended, the counts that the ends compare then are on both sides of the wrap.
 */
Test(wraps, of_links)
{
    const struct transport *transport = chosen_transport();
    for (const uint64_t *start = starts; *start; start++) {
        cluster_open(2, MIB);
        put_both_ways(1);
        cluster_settle();
        for (uint32_t rank = 0; rank < 2; rank++) {
            struct connection *connection = connection_of(rank);
            connection->sent = connection->heard = connection->dials = *start;
            connection->peers_dials = connection->unsent.first = *start;
            wind_link(transport, connection->mooring.link, *start);
        }
        put_both_ways(40);
        cluster_step();
        if (connection_can_mend(connection_of(0)))
            transport->link_cut(connection_of(0)->mooring.link, fail(STATUS_REMOTE, "It is cut."));
        cluster_settle();
        cr_assert_eq(connection_of(1)->heard, *start + 40);
        cluster_close();
    }
}
