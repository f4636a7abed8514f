/* Each test has a process of its own, and so may pick the machine that hwloc finds. */
#ifndef TESTS_TOPO_SUPPORT_H
#define TESTS_TOPO_SUPPORT_H

#include "src/topo/rails.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef SOURCE_DIR
#define SOURCE_DIR "."
#endif

#define MACHINE(name) SOURCE_DIR "/tests/topo/machines/" name ".xml"
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Keeps the real machine's devices out of a test. */
void use_bare_machine(void);
void use_system(const char *path);
void use_file(const char *path);

/* Points NCCL_TOPO_FILE at a nameless file with this content, and returns its path. */
const char *use_bytes(const void *bytes, size_t size);
const char *use_text(const char *text);

/* Reads bus ids between spaces. "-" stands for none, and "@25" adds a speed in Gb/s. */
uint32_t list_nics(const char *text, struct nic nics[MAX_NICS]);

/* What each of the GPUs gets, such as "0+2:PIX 1:SYS". Valid until the next call. */
const char *mapping_of(const char *gpus, const char *nics);

#define check_mapping(gpus, nics, expected)                            \
    do {                                                               \
        const char *found = mapping_of(gpus, nics);                    \
        cr_assert_str_eq(found, expected, "The mapping is %s", found); \
    } while (0)

#endif
