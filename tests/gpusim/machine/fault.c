#include "tests/gpusim/machine/fault.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { UNKNOWN_ERROR = 999 };

static const char *const functions[] = {
#define FUNCTION(name, version, symbol) #name,
#include "tests/gpusim/driver/functions.def"
#undef FUNCTION
};

static bool is_function(const char *name)
{
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(functions[i], name) == 0)
            return true;
    return false;
}

static bool take_text(const char **at, const char *text)
{
    bool found = strncmp(*at, text, strlen(text)) == 0;
    if (found)
        *at += strlen(text);
    return found;
}

static bool take_number(const char **at, long least, long most, long *number)
{
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *number = strtol(*at, &end, 10);
    *at = end;
    return least <= *number && *number <= most;
}

static const char *take_field(const char **at, struct fault *fault)
{
    long number;
    if (take_text(at, ":call=")) {
        if (!take_number(at, 1, INT_MAX, &fault->first_call))
            return "call= takes a number from 1, and a + for all later calls too";
        fault->last_call = take_text(at, "+") ? LONG_MAX : fault->first_call;
    } else if (take_text(at, ":gpu=")) {
        fault->any_gpu = false;
        do {
            if (!take_number(at, 0, GPUSIM_MAX_GPUS - 1, &number))
                return "gpu= takes indices of GPUs, separated by commas";
            fault->gpus[number] = true;
        } while (take_text(at, ","));
    } else if (take_text(at, ":error=")) {
        if (!take_number(at, 1, UNKNOWN_ERROR, &number))
            return "error= takes a CUresult from 1 to 999";
        fault->error = (int)number;
    } else {
        return "the form is FUNCTION[:call=N[+]][:gpu=I,J...][:error=CODE]";
    }
    return NULL;
}

const char *fault_parse(const char *rule, struct fault *fault)
{
    *fault = (struct fault){
        .first_call = 1, .last_call = LONG_MAX, .any_gpu = true, .error = UNKNOWN_ERROR};
    size_t length = strcspn(rule, ":");
    if (length < sizeof fault->function)
        memcpy(fault->function, rule, length);
    if (!is_function(fault->function))
        return "the simulated driver has no such function; give its name without _v2";
    const char *problem = NULL;
    for (const char *at = rule + length; *at && !problem;)
        problem = take_field(&at, fault);
    return problem;
}
