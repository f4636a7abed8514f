/* The input is read as a configuration file, and then its lines as the environment. */
#include "src/base/settings/audit.h"
#include "src/base/settings/value.h"
#include "src/bootstrap/lookup.h"
#include "src/bootstrap/outlet.h"
#include "tests/fuzz/target.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_VARIABLES = 64 };

/* No name that the input has chosen goes to a name server. */
__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;
int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **list)
{
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    return __real_getaddrinfo(host, service, &numeric, list);
}

static void check_shown_value_parses(const struct description *row, int64_t value)
{
    struct phrase shown = value_show(row, value);
    int64_t again;
    insist(value_parse(row, span_of(shown.text), &again) && again == value);
}

/* So that no name need be guessed. */
static void parse_as_every_setting(struct span text)
{
    int64_t value;
    for (const struct description *row = setting_table; row < setting_table + SETTING_COUNT; row++)
        if (value_parse(row, span_trim(text), &value))
            check_shown_value_parses(row, value);
}

static bool parse_texts(void)
{
    char text[SETTING_TEXT_BYTES];
    union address address;
    if (setting_read_text(SETTING_SOCKET_IFNAME, text) == STATUS_OK)
        interface_matches(text, "eth0");
    return setting_read_text(SETTING_COMM_ID, text) == STATUS_OK &&
           (!*text || address_look_up("NCCL_COMM_ID", text, &address, &(bool){0}) == STATUS_OK);
}

static bool read_with(char **variables)
{
    char **original = environ;
    environ = variables;
    struct settings settings;
    bool accepted = settings_read(&settings) == STATUS_OK;
    accepted &= parse_texts();

    struct sources sources;
    sources_load("/dev/null", &sources);
    sources_audit(&sources);
    sources_free(&sources);
    environ = original;
    return accepted;
}

bool try_input(const uint8_t *data, size_t bytes)
{
    char conf_file[64];
    snprintf(conf_file, sizeof conf_file, "NCCL_CONF_FILE=%s", file_with(data, bytes));
    bool accepted = read_with((char *[]){conf_file, NULL});

    /* The first of two equal names holds, so the input cannot name a file. */
    char *variables[MOST_VARIABLES + 1] = {"NCCL_CONF_FILE=/dev/null"};
    char *lines = strndup(bytes ? (const char *)data : "", bytes), *rest;
    insist(lines);
    variables[1] = strtok_r(lines, "\n", &rest);
    for (size_t i = 2; i < MOST_VARIABLES && variables[i - 1]; i++)
        variables[i] = strtok_r(NULL, "\n", &rest);
    read_with(variables);
    struct span first_value = span_of(variables[1] ? variables[1] : "");
    span_take(&first_value, "=");
    parse_as_every_setting(first_value);
    free(lines);
    return accepted;
}
