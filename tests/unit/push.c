/* Each way of copying into a peer's arena, whichever this processor would pick. */
#include "kernels/host/push.h"

#include <criterion/criterion.h>
#include <string.h>

enum { ROOM = 3 * LEAST_STREAMED_BYTES, UNTOUCHED = 0xff };

static void check_push(struct habit habit, size_t offset, size_t bytes)
{
    static _Alignas(CPU_LINE_BYTES) unsigned char from[ROOM], to[ROOM], expected[ROOM];
    for (size_t i = 0; i < ROOM; i++)
        from[i] = i % 251;
    memset(to, UNTOUCHED, ROOM);
    memset(expected, UNTOUCHED, ROOM);
    memcpy(expected + offset, from + 3, bytes);
    push(&habit, (char *)to + offset, (char *)from + 3, bytes);
    cr_assert(memcmp(to, expected, ROOM) == 0, "%zu bytes to offset %zu", bytes, offset);
}

Test(push, copies_exactly_its_bytes_plainly_streamed_and_on_trial)
{
    const struct habit habits[] = {{false, 1}, {true, 1}, {false, 0}};
    for (size_t way = 0; way < 3; way++)
        for (size_t offset = 0; offset <= CPU_LINE_BYTES; offset += 7)
            for (size_t extra = 0; extra < 140; extra += 3)
                check_push(habits[way], offset, LEAST_STREAMED_BYTES - 3 + extra);
}
