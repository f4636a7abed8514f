/* The device functions behind printf() and assert(). */
#include <stdio.h>
#include <stdlib.h>

#include "tests/gpusim/engine/access.h"

enum { MAX_STRING = 1024 };

struct caller {
    struct warp *warp;
    const struct instr *in;
    unsigned lane;
};

static uint8_t *param(const struct caller *c, unsigned index)
{
    return c->warp->local + (size_t)c->lane * c->warp->local_size + c->warp->frame->local_base +
           c->in->call.arguments[index].offset;
}

static uint64_t argument(const struct caller *c, unsigned index)
{
    uint64_t value = 0;
    memcpy(&value, param(c, index), smaller(c->in->call.arguments[index].size, sizeof value));
    return value;
}

static uint64_t next_value(const struct caller *c, uint64_t *address, unsigned size)
{
    uint64_t value = 0;
    *address = round_up(*address, size) + size;
    memcpy(&value, access_peek(c->warp, c->in, c->lane, *address - size, size), size);
    return value;
}

static const char *read_string(const struct caller *c, uint64_t address, char string[MAX_STRING])
{
    size_t length = 0;
    while (length < MAX_STRING - 1 && (string[length] = (char)next_value(c, &address, 1)))
        length++;
    string[length] = '\0';
    return string;
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Prints the conversion at `format` and returns its length. */
static size_t print_conversion(const struct caller *c, const char *format, uint64_t *values)
{
    char spec[32], string[MAX_STRING];
    size_t length = 1 + strspn(format + 1, "#0- +.123456789hlz");
    char kind = format[length];
    if (length + 2 > sizeof spec || !kind || !strchr("%sdiuoxXcpfFeEgGaA", kind))
        warp_fail(c->warp, c->in, LANE(c->lane), "printf cannot format \"%.32s\"", format);
    snprintf(spec, sizeof spec, "%.*s", (int)++length, format);
    if (kind == '%')
        putchar('%');
    else if (kind == 's')
        printf(spec, read_string(c, next_value(c, values, 8), string));
    else if (strchr("fFeEgGaA", kind))
        printf(spec, as_f64(next_value(c, values, 8)));
    else if (strpbrk(spec, "lzp"))
        printf(spec, next_value(c, values, 8));
    else
        printf(spec, (unsigned)next_value(c, values, 4));
    return length;
}

static void print(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    FOR_LANES (lane, lanes) {
        struct caller c = {warp, in, lane};
        char format[MAX_STRING];
        uint64_t values = argument(&c, 2);
        int32_t conversions = 0;
        flockfile(stdout);
        for (const char *p = read_string(&c, argument(&c, 1), format); *p;) {
            conversions += p[0] == '%' && p[1] != '%';
            if (*p == '%')
                p += print_conversion(&c, p, &values);
            else
                putchar(*p++);
        }
        fflush(stdout);
        funlockfile(stdout);
        memcpy(param(&c, 0), &conversions, sizeof conversions);
    }
}

static void fail_assertion(struct warp *warp, const struct instr *in, lanes_t lanes)
{
    struct caller c = {warp, in, __builtin_ctz(lanes)};
    char condition[MAX_STRING], file[MAX_STRING];
    warp_fail(warp, in, lanes, "assertion `%s` failed at %s:%u",
              read_string(&c, argument(&c, 0), condition), read_string(&c, argument(&c, 1), file),
              (unsigned)argument(&c, 2));
}

handler_t *builtin_named(struct text name, uint32_t argument_count, uint32_t result_count)
{
    if (text_is(name, "vprintf") && argument_count == 3 && result_count == 1)
        return print;
    if (text_is(name, "__assertfail") && argument_count == 5 && result_count == 0)
        return fail_assertion;
    return NULL;
}
