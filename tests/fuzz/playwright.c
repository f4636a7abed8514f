/* Writes the seeds of the target "messages" into the current folder. */
#include "tests/fuzz/scenes.h"

int main(void)
{
    write_rendezvous_scripts();
    write_watch_scripts();
    write_link_scripts();
    return 0;
}
