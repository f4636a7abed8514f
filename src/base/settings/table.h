/* The description of every setting, and the names of NCCL's that mean nothing here. The parser, the
 * dump and docs/settings.md all follow these tables. */
#ifndef TUTTI_BASE_SETTINGS_TABLE_H
#define TUTTI_BASE_SETTINGS_TABLE_H

#include "src/base/settings.h"

enum kind {
    KIND_TEXT,
    KIND_NUMBER,
    KIND_SWITCH, /* a number, or on or off */
    KIND_WORD,
    KIND_DISTANCE, /* a word, or one of NCCL's old numbers for them */
    KIND_LIST,     /* of words */
    KIND_LISTS,    /* a list for each function */
    KIND_RANGES,   /* a word, or words by size for each kind of communicator */
};

struct description {
    const char *name;
    enum kind kind;
    const char *meaning;
    int64_t fallback;
    int64_t least, most;
    const char *const *words;
    bool must_agree;  /* between ranks */
    bool is_secret;   /* neither logged nor dumped */
    bool for_log;     /* a bad value is worth only a warning */
    bool for_network; /* a bad value matters only where it is read by itself */
};

#define SECRET_SHOWN "<hidden>"

extern const struct description setting_table[SETTING_COUNT];

enum debug { DEBUG_NONE, DEBUG_VERSION, DEBUG_WARN, DEBUG_INFO, DEBUG_ABORT, DEBUG_TRACE };

enum subsystem {
    SUBSYSTEM_INIT = 1 << 0,
    SUBSYSTEM_COLL = 1 << 1,
    SUBSYSTEM_TUNING = 1 << 6,
    SUBSYSTEM_ENV = 1 << 7,
    SUBSYSTEM_CALL = 1 << 9,
};

struct ignored_group {
    const char *reason;
    const char *names; /* without NCCL_, between spaces; a final * stands for any ending */
};

/* Ends with a group that has no reason. */
extern const struct ignored_group ignored_groups[];

#endif
