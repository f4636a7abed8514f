/* Fails the library's own calls of the system. With SABOTAGE="N COUNT", COUNT of them in a row fail
 * from the Nth on, whichever functions they are. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static uintptr_t library_start, library_end;
static unsigned long first, count;
static atomic_ulong calls;

static int find_library(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "libnccl") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            library_start = object->dlpi_addr + segment->p_vaddr;
            library_end = library_start + segment->p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void read_orders(void)
{
    char *orders = getenv("SABOTAGE");
    if (!orders)
        return;
    first = strtoul(orders, &orders, 10);
    count = strtoul(orders, NULL, 10);
    dl_iterate_phdr(find_library, NULL);
}

static bool fails(const char *function, const void *caller, int error)
{
    if ((uintptr_t)caller - library_start >= library_end - library_start ||
        ++calls - first >= count)
        return false;
    dprintf(STDERR_FILENO, "sabotaged %s\n", function);
    errno = error;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define SABOTAGE(type, function, parameters, arguments, error, failure) \
    type function parameters                                            \
    {                                                                   \
        static void *_Atomic next;                                      \
        if (fails(#function, __builtin_return_address(0), error))       \
            return failure;                                             \
        if (!next)                                                      \
            next = dlsym(RTLD_NEXT, #function);                         \
        return ((__typeof__(function) *)next)arguments;                 \
    }

/* clang-format off */
SABOTAGE(int, socket, (int a, int b, int c), (a, b, c), EMFILE, -1)
SABOTAGE(int, bind, (int a, __CONST_SOCKADDR_ARG b, socklen_t c), (a, b, c), EADDRINUSE, -1)
SABOTAGE(int, listen, (int a, int b), (a, b), EADDRINUSE, -1)
SABOTAGE(int, connect, (int a, __CONST_SOCKADDR_ARG b, socklen_t c), (a, b, c), EADDRNOTAVAIL, -1)
SABOTAGE(int, accept4, (int a, __SOCKADDR_ARG b, socklen_t *c, int d), (a, b, c, d), EMFILE, -1)
SABOTAGE(ssize_t, sendmsg, (int a, const struct msghdr *b, int c), (a, b, c), ENOBUFS, -1)
SABOTAGE(ssize_t, recvmsg, (int a, struct msghdr *b, int c), (a, b, c), ENOMEM, -1)
SABOTAGE(int, memfd_create, (const char *a, unsigned b), (a, b), EMFILE, -1)
SABOTAGE(int, pipe2, (int a[2], int b), (a, b), EMFILE, -1)
SABOTAGE(void *, mmap, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f), ENOMEM, MAP_FAILED)
SABOTAGE(int, pthread_create, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d), EAGAIN, EAGAIN)
/* clang-format on */

/* dlsym itself may allocate. */
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t items, size_t bytes);

void *malloc(size_t bytes)
{
    return fails("malloc", __builtin_return_address(0), ENOMEM) ? NULL : __libc_malloc(bytes);
}

void *calloc(size_t items, size_t bytes)
{
    return fails("calloc", __builtin_return_address(0), ENOMEM) ? NULL
                                                                : __libc_calloc(items, bytes);
}
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
