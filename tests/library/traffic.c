/* What passes through the NICs of simulated GPUs, as the double of libibverbs counts it. */
#include "tests/support/captured_log.h"
#include "tests/support/trial.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20, ENVELOPE = 16 };

/* 64 KiB in 16 messages, which each of two ranks both sends and receives. */
enum { ALL_STAGED = 4 * (64 * KIB + 16 * ENVELOPE) };

/* Over all the NICs that were used. */
struct traffic {
    long long nics, least_sent, most_sent, most_writes, through_host, flushes;
};

static void run_trial(struct rank *rank)
{
    struct trial trial = *(const struct trial *)rank->job->argument;
    run_trials(rank, &trial, 1);
}

static long long count_in(const json_t *line, const char *key)
{
    cr_assert(json_is_integer(json_object_get(line, key)), "%s is not counted", key);
    return json_integer_value(json_object_get(line, key));
}

static struct traffic traffic_of(const char *hosts, const char *nics_per_host, struct trial trial)
{
    char path[64];
    FILE *counts = fdopen(memfd_create("counts", 0), "r");
    cr_assert_not_null(counts);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(counts));
    setenv("VERBS_DOUBLE_COUNTS", path, 1);
    setenv("VERBS_DOUBLE_DEVICES", nics_per_host, 1);
    setenv("NCCL_NET", "auto", 0);
    setenv("NCCL_NET_GDR_LEVEL", "SYS", 0); /* simulated GPUs are on no PCI bus */
    run_job((struct job){&gpu_memory, (int)strlen(hosts), .hosts = hosts, .body = run_trial,
                         .argument = &trial});

    struct traffic sum = {.least_sent = INT64_MAX};
    for (json_t *line; (line = json_loadf(counts, JSON_DISABLE_EOF_CHECK, NULL));
         json_decref(line)) {
        long long sent = count_in(line, "bytes_sent"), writes = count_in(line, "writes");
        sum.nics++;
        sum.least_sent = sent < sum.least_sent ? sent : sum.least_sent;
        sum.most_sent = sent > sum.most_sent ? sent : sum.most_sent;
        sum.most_writes = writes > sum.most_writes ? writes : sum.most_writes;
        sum.through_host += count_in(line, "bytes_from_host") + count_in(line, "bytes_to_host");
        sum.flushes += count_in(line, "flushes");
    }
    fclose(counts);
    return sum;
}

static struct trial sum_of(size_t bytes)
{
    return (struct trial){ncclInt64, ncclSum, .count = bytes / sizeof(int64_t)};
}

static void check_large_allreduce(const char *hosts, int m, int g, size_t bytes)
{
    struct traffic traffic = traffic_of(hosts, "8", sum_of(bytes));
    double ideal = 2.0 * (double)bytes / g * (m - 1) / m;
    cr_assert_eq(traffic.nics, m * g);
    cr_assert(traffic.least_sent >= 0.95 * ideal && traffic.most_sent <= 1.05 * ideal,
              "%lld to %lld bytes for %.0f", traffic.least_sent, traffic.most_sent, ideal);
    cr_assert_eq(traffic.through_host, 0);
}

Test(traffic, a_large_allreduce_sends_no_more_than_it_must)
{
    check_large_allreduce("00001111", 2, 4, 4 * MIB);
    check_large_allreduce("001122", 3, 2, 8 * MIB);
}

/* One write of data for each node, not each GPU. Four more open and close its link. */
Test(traffic, small_alltoall_messages_are_merged_per_node)
{
    setenv("NCCL_MAX_CTAS", "4", 1);
    struct traffic traffic =
        traffic_of("000011112222", "8", (struct trial){ncclUint8, .count = 64, .kind = ALLTOALL});
    cr_assert_eq(traffic.nics, 12);
    cr_assert(traffic.least_sent == 2 * (4 * 64 + ENVELOPE) &&
              traffic.most_sent == traffic.least_sent);
    cr_assert_leq(traffic.most_writes, 2 * (1 + 4));
}

Test(traffic, a_gpu_stripes_over_its_nics)
{
    struct traffic traffic = traffic_of("01", "16", sum_of(MIB));
    cr_assert_eq(traffic.nics, 2 * 2);
    cr_assert(traffic.least_sent == 8 * (64 * KIB + ENVELOPE) &&
              traffic.most_sent == traffic.least_sent);
}

Test(traffic, gpudirect_is_by_dmabuf_or_peermem_or_else_staged)
{
    use_small_arena("2", "8K");
    cr_assert_eq(traffic_of("01", "1,no-peermem", sum_of(64 * KIB)).through_host, 0);
    cr_assert_eq(traffic_of("01", "1,no-dmabuf", sum_of(64 * KIB)).through_host, 0);
    cr_assert_eq(traffic_of("01", "1,no-dmabuf,no-peermem", sum_of(64 * KIB)).through_host,
                 ALL_STAGED);
    setenv("NCCL_DMABUF_ENABLE", "0", 1);
    cr_assert_eq(traffic_of("01", "1,no-peermem", sum_of(64 * KIB)).through_host, ALL_STAGED);
    setenv("NCCL_NET_GDR_LEVEL", "LOC", 1);
    cr_assert_eq(traffic_of("01", "1", sum_of(64 * KIB)).through_host, ALL_STAGED);
}

/* With the default level, and a NIC that meets the first GPU of each host at their CPU. */
static long long through_host_from_cpus_nic(void)
{
    char path[64];
    int file = memfd_create("topology", 0);
    dprintf(file, "<system version='1'><cpu numaid='0'>"
                  "<pci busid='0000:10:00.0' class='0x030200'/>"
                  "<pci busid='0000:70:00.0' class='0x020700'/></cpu></system>");
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    setenv("NCCL_TOPO_FILE", path, 1);
    setenv("NCCL_NET_GDR_LEVEL", "", 1);
    setenv("NCCL_MNNVL_ENABLE", "0", 1);
    use_small_arena("2", "8K");
    return traffic_of("01", "1,pci=0000:70:00.0", sum_of(64 * KIB)).through_host;
}

Test(traffic, gpudirect_does_not_cross_a_cpu)
{
    cr_assert_eq(through_host_from_cpus_nic(), ALL_STAGED);
}

Test(grace, gpudirect_crosses_the_cpu)
{
    cr_assert_eq(through_host_from_cpus_nic(), 0);
}

Test(traffic, confidential_computing_tries_no_gpudirect)
{
    setenv("NCCL_TUTTI_CC", "on", 1);
    setenv("NCCL_TUTTI_TLS", "off", 1);
    use_small_arena("2", "8K");
    cr_assert_eq(traffic_of("01", "1", sum_of(64 * KIB)).through_host, ALL_STAGED);
}

/* NEEDS_FLUSH says what the machine is like. */
Test(traffic, writes_are_flushed_only_where_they_must_be)
{
    use_small_arena("2", "8K");
    cr_assert_eq(traffic_of("0011", "2", sum_of(64 * KIB)).flushes > 0,
                 getenv("NEEDS_FLUSH") != NULL);
}

Test(traffic, falling_back_to_tcp_is_announced_once_with_the_reason)
{
    use_small_arena("1", "1K");
    capture_log("WARN");
    cr_assert_eq(traffic_of("0011", "2,down", sum_of(KIB)).nics, 0);
    const char *log = log_so_far();
    const char *warning = strstr(log, "Falling back to TCP");
    cr_assert(warning && strstr(warning, "No verbs port is usable") &&
                  !strstr(warning + 1, "Falling back"),
              "%s", log);
}
