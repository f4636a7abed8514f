#include "tests/fuzz/scenes.h"

#include <stdio.h>

static FILE *script;

void script_begin(const char *name, enum scene scene)
{
    insist(!script || fclose(script) == 0);
    script = fopen(name, "we");
    insist(script);
    fputc(scene, script);
}

void script_speech(enum manner manners)
{
    if (ftell(script) > 1)
        fputs(CUE, script);
    fputc(manners, script);
}

void script_say(const void *words, size_t bytes)
{
    insist(fwrite(words, 1, bytes, script) == bytes);
}
