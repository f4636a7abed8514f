/* Entry points that read settings. Each reports what a communicator made now would get. */
#include "src/api/entry.h"

#include "src/base/settings.h"

#include <string.h>

/* A handle is the address of its setting's element. */
static struct ncclParamHandle {
    char unused;
} handles[SETTING_COUNT];

static enum status find_key(const char *function, const char *key, enum setting *setting)
{
    TRY(check_not_null(function, key, "key"));
    for (*setting = 0; *setting < SETTING_COUNT; ++*setting)
        if (strcmp(setting_name(*setting), key) == 0)
            return STATUS_OK;
    return fail(STATUS_ARGUMENT,
                "%s: Tutti has no setting %s. ncclParamGetAllParameterKeys lists them.", function,
                key);
}

static enum status find_handle(const char *function, ncclParamHandle_t handle,
                               enum setting *setting)
{
    uintptr_t place = ((uintptr_t)handle - (uintptr_t)handles) / sizeof *handles;
    if (place >= SETTING_COUNT)
        return fail(STATUS_ARGUMENT, "%s: the handle did not come from ncclParamBind.", function);
    *setting = place;
    return STATUS_OK;
}

ENTRY(ncclResult_t, ncclParamBind, ncclParamHandle_t *out, const char *key)
{
    enum setting setting;
    CHECK(not_null(out));
    CHECK(find_key(__func__, key, &setting));
    *out = &handles[setting];
    return ncclSuccess;
}

static enum status read_integer(const char *function, ncclParamHandle_t handle, int64_t least,
                                int64_t most, int64_t *value)
{
    enum setting setting;
    TRY(find_handle(function, handle, &setting));
    if (setting_is_text(setting))
        return fail(STATUS_ARGUMENT, "%s: %s is text. Use ncclParamGetStr.", function,
                    setting_name(setting));
    TRY(setting_read(setting, value));
    if (*value < least || *value > most)
        return fail(STATUS_ARGUMENT, "%s: the value of %s does not fit. Use ncclParamGetI64.",
                    function, setting_name(setting));
    return STATUS_OK;
}

#define INTEGER_GETTER(name, type, least, most)                           \
    ENTRY(ncclResult_t, name, ncclParamHandle_t h, __typeof__(type) *out) \
    {                                                                     \
        int64_t value;                                                    \
        CHECK(not_null(out));                                             \
        CHECK(read_integer(__func__, h, least, most, &value));            \
        *out = (type)value;                                               \
        return ncclSuccess;                                               \
    }

INTEGER_GETTER(ncclParamGetI8, int8_t, INT8_MIN, INT8_MAX)
INTEGER_GETTER(ncclParamGetI16, int16_t, INT16_MIN, INT16_MAX)
INTEGER_GETTER(ncclParamGetI32, int32_t, INT32_MIN, INT32_MAX)
INTEGER_GETTER(ncclParamGetI64, int64_t, INT64_MIN, INT64_MAX)
INTEGER_GETTER(ncclParamGetU8, uint8_t, 0, UINT8_MAX)
INTEGER_GETTER(ncclParamGetU16, uint16_t, 0, UINT16_MAX)
INTEGER_GETTER(ncclParamGetU32, uint32_t, 0, UINT32_MAX)
INTEGER_GETTER(ncclParamGetU64, uint64_t, 0, INT64_MAX)

ENTRY(ncclResult_t, ncclParamGetStr, ncclParamHandle_t h, const char **out)
{
    static _Thread_local char text[SETTING_TEXT_BYTES];
    enum setting setting;
    CHECK(not_null(out));
    CHECK(find_handle(__func__, h, &setting));
    CHECK(setting_read_text(setting, text));
    *out = text;
    return ncclSuccess;
}

/* Text comes with its final zero, and everything else as an int64_t. */
ENTRY(ncclResult_t, ncclParamGet, ncclParamHandle_t h, void *out, int maxLen, int *len)
{
    union {
        int64_t number;
        char text[SETTING_TEXT_BYTES];
    } value;
    enum setting setting;
    CHECK(not_null(out));
    CHECK(not_null(len));
    *len = 0;
    CHECK(find_handle(__func__, h, &setting));
    bool is_text = setting_is_text(setting);
    CHECK(is_text ? setting_read_text(setting, value.text) : setting_read(setting, &value.number));
    int bytes = (int)(is_text ? strlen(value.text) + 1 : sizeof value.number);
    if (bytes > maxLen)
        CHECK(fail(STATUS_ARGUMENT, "%s: %s takes %d bytes, but maxLen is %d.", __func__,
                   setting_name(setting), bytes, maxLen));
    memcpy(out, &value, bytes);
    *len = bytes;
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclParamGetParameter, const char *key, const char **value, int *valueLen)
{
    static _Thread_local char text[SETTING_TEXT_BYTES];
    enum setting setting;
    CHECK(not_null(value));
    CHECK(not_null(valueLen));
    *value = NULL;
    *valueLen = 0;
    CHECK(find_key(__func__, key, &setting));
    CHECK(setting_read_text(setting, text));
    *value = text;
    *valueLen = (int)strlen(text);
    return ncclSuccess;
}

ENTRY(ncclResult_t, ncclParamGetAllParameterKeys, const char ***table, int *tableLen)
{
    static _Thread_local const char *keys[SETTING_COUNT];
    CHECK(not_null(table));
    CHECK(not_null(tableLen));
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        keys[setting] = setting_name(setting);
    *table = keys;
    *tableLen = SETTING_COUNT;
    return ncclSuccess;
}

ENTRY(void, ncclParamDumpAll, void)
{
    settings_apply_debug();
    settings_dump(stdout);
}
