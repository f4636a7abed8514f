/* The parts that the library plays on the stage. Each gives whether all went as a job would wish,
 * and has a function that writes scripts for it: the seeds, made from the messages' own structs. */
#ifndef TUTTI_TESTS_FUZZ_SCENES_H
#define TUTTI_TESTS_FUZZ_SCENES_H

#include "tests/fuzz/stage.h"

enum { PAIR = 2 };

enum scene {
    SCENE_ROOT,
    SCENE_RANK,
    SCENE_LETTER,
    SCENE_WATCH,
    SCENE_CLERK,
    SCENE_PORTER,
    SCENE_COUNT
};

bool play_root(void);
bool play_rank(void);
bool play_letter(void);
void write_rendezvous_scripts(void);

/* Of one of a PAIR of ranks. */
struct mailbox;
void open_mailbox(struct mailbox *mailbox, uint32_t rank);

bool play_watch(void);
void write_watch_scripts(void);

bool play_clerk(void);
bool play_porter(void);
void write_link_scripts(void);

/* Starts a file in the current folder. */
void script_begin(const char *name, enum scene scene);
void script_speech(enum manner manners);
void script_say(const void *words, size_t bytes);

#define SAY(type, ...) script_say(&(type){__VA_ARGS__}, sizeof(type))

#endif
