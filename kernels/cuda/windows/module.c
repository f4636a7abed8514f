#include "kernels/cuda/windows/module.h"

extern const char windows_image[];

enum { KERNEL_TRANSIT, KERNEL_SETUP };

static struct image image = {
    windows_image, .names = {[KERNEL_TRANSIT] = "tutti_windows", [KERNEL_SETUP] = "tutti_setup"}};

enum status windows_module_load(void)
{
    return image_load(&image);
}

enum status windows_module_launch(const struct transit *transit, struct venue venue)
{
    struct launch launch = {KERNEL_TRANSIT, 0, TEAM_CREWS * CREW_MEMBERS, transit, sizeof *transit};
    for (uint32_t i = 0; i < transit->count; i++)
        launch.blocks = larger(launch.blocks, transit->passages[i].lanes);
    return image_launch(&image, launch, venue);
}

enum status windows_module_describe(const struct description *description)
{
    return image_run(&image, (struct launch){KERNEL_SETUP, 1, 1, description, sizeof *description});
}
