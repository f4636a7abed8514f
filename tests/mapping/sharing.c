/* machines.test runs each suite on simulated machines of which its name is true. */
#include "src/cuda/context.h"
#include "tests/gpusim/nic.h"
#include "transports/multicast.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIMULATOR(function) ((__typeof__(function) *)dlsym(RTLD_DEFAULT, #function))

/* Criterion's own assertions do not work in forked processes. */
#define CHECK(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define OK(call) CHECK((call) == STATUS_OK)

enum { RANKS = 3, PATIENCE_SECONDS = 120 };

static _Noreturn void give_up(int line, const char *condition)
{
    fprintf(stderr, "line %d: failed: %s. %s\n", line, condition, failure_text());
    _exit(1);
}

static struct context context;
static struct visit visit;

static void enter_gpu(void)
{
    OK(context_open(0, &context));
    OK(context_enter(&context, &visit));
}

static void leave_gpu(void)
{
    context_leave(&visit);
    context_close(&context);
}

/* `connected` is the status of mapping_connect's refusal. */
typedef void rank_body(struct mapping *mapping, struct courier *courier, enum status connected);

static void be_rank(const struct ticket *ticket, uint32_t rank, rank_body *body)
{
    static const atomic_bool aborted;
    struct bootstrap bootstrap;
    struct patience patience = {.seconds = PATIENCE_SECONDS, .aborted = &aborted};
    setenv("GPUSIM_HOST", (char[]){(char)('0' + rank), '\0'}, 1);
    enter_gpu();
    OK(bootstrap_join(ticket, rank, RANKS, patience, &bootstrap));

    struct courier courier = {.bootstrap = &bootstrap};
    struct layout layout = layout_make(RANKS, 1, 4096);
    struct mapping mapping = {.ops = &mapping_fabric, .context = &context};
    struct failure refusal;
    OK(mapping_connect(&mapping, &layout, &courier, &refusal));
    body(&mapping, &courier, failure_restore(&refusal));
    bootstrap_leave(&bootstrap, STATUS_OK);
    mapping_disconnect(&mapping);
    leave_gpu();
}

static void on_three_hosts(rank_body *body)
{
    struct ticket ticket;
    cr_assert_eq(ticket_make(NULL, &ticket), STATUS_OK);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        if (fork() == 0) {
            be_rank(&ticket, rank, body);
            _exit(0);
        }
    }
    for (int rank = 0, status; rank < RANKS; rank++)
        cr_expect(wait(&status) > 0 && status == 0);
}

static void write_to_all(struct mapping *mapping, struct courier *courier, enum status connected)
{
    uint32_t rank = courier->bootstrap->rank;
    char found[RANKS + 1];
    OK(connected);
    for (int peer = 0; peer < RANKS; peer++)
        OK(CUDA(cuMemsetD8Async, (CUdeviceptr)mapping->arenas[peer] + rank, 'a' + rank, 1, NULL));
    OK(CUDA(cuStreamSynchronize, NULL));
    OK(bootstrap_barrier(courier->bootstrap));
    CHECK(!SIMULATOR(cuMemcpyDtoH_v2)(found, (CUdeviceptr)mapping->arenas[rank], sizeof found));
    CHECK(memcmp(found, "abc", sizeof found) == 0);
}

Test(fabric, arenas_span_hosts)
{
    on_three_hosts(write_to_all);
}

static struct failure try_multicast(const struct mapping *mapping, struct courier *courier)
{
    struct multicast multicast = {0};
    struct failure refusal;
    OK(multicast_connect(&multicast, mapping, mapping->bytes, courier, &refusal));
    CHECK((multicast.address != NULL) == (refusal.status == STATUS_OK));
    multicast_disconnect(&multicast, mapping);
    return refusal;
}

static void get_multicast(struct mapping *mapping, struct courier *courier, enum status connected)
{
    OK(connected);
    OK(try_multicast(mapping, courier).status);
}

Test(fabric, multicast_spans_hosts)
{
    on_three_hosts(get_multicast);
}

static void do_without(struct mapping *mapping, struct courier *courier, enum status connected)
{
    OK(connected);
    struct failure refusal = try_multicast(mapping, courier);
    CHECK(refusal.status != STATUS_OK && strstr(refusal.text, "cuMulticastAddDevice"));
}

Test(no_multicast, all_ranks_learn_why)
{
    on_three_hosts(do_without);
}

static void blame_imex(struct mapping *mapping, struct courier *courier, enum status connected)
{
    (void)mapping, (void)courier;
    CHECK(connected != STATUS_OK && strstr(failure_text(), "IMEX"));
}

Test(no_import, the_error_names_the_remedy)
{
    on_three_hosts(blame_imex);
}

#define ON_A_GPU .init = enter_gpu, .fini = leave_gpu

Test(fabric, is_usable, ON_A_GPU)
{
    cr_expect(fabric_is_usable(context.device));
}

Test(no_fabric, is_no_failure, ON_A_GPU)
{
    cr_expect_not(fabric_is_usable(context.device));
    cr_expect_str_empty(failure_text());
}

/* For part of a page that lies at `offset` in an arena. */
static int dmabuf_at(size_t offset)
{
    size_t bytes = offset + 1;
    vmm_handle handle;
    char *address;
    OK(vmm_create(context.device, VMM_BY_DESCRIPTOR, &bytes, &handle));
    OK(vmm_map(handle, bytes, context.device, &address));
    driver.cuMemRelease(handle);

    struct gpusim_nic_memory memory;
    int descriptor = vmm_dmabuf(address + offset, 100, context.device);
    if (descriptor >= 0) {
        cr_expect(SIMULATOR(gpusim_nic_register_dmabuf)(descriptor, 0, 100, &memory));
        cr_expect_eq(memory.address, (uintptr_t)address + offset);
    }
    vmm_unmap(address, bytes);
    return descriptor;
}

Test(dmabuf, is_closed_on_exec, ON_A_GPU)
{
    cr_expect_eq(fcntl(dmabuf_at(64 << 10), F_GETFD), FD_CLOEXEC);
}

Test(dmabuf, needs_the_start_of_a_page, ON_A_GPU)
{
    cr_expect_eq(dmabuf_at(128), -1);
}

Test(no_dmabuf, gives_no_descriptor, ON_A_GPU)
{
    cr_expect_eq(dmabuf_at(0), -1);
}

Test(flush, is_needed, ON_A_GPU)
{
    cr_expect(driver_needs_flush(context.device));
}

Test(no_flush, is_needed, ON_A_GPU)
{
    cr_expect_not(driver_needs_flush(context.device));
}
