/* The input is all that the library hears on its sockets, as stage.h describes. */
#include "tests/fuzz/scenes.h"

bool try_input(const uint8_t *data, size_t bytes)
{
    static bool (*const scenes[SCENE_COUNT])(void) = {
        [SCENE_ROOT] = play_root,   [SCENE_RANK] = play_rank,   [SCENE_LETTER] = play_letter,
        [SCENE_WATCH] = play_watch, [SCENE_CLERK] = play_clerk, [SCENE_PORTER] = play_porter,
    };
    if (bytes == 0)
        return false;
    stage_open(data + 1, bytes - 1);
    bool accepted = scenes[*data % SCENE_COUNT]();
    stage_close();
    return accepted;
}
