#include "kernels/cuda/experts/module.h"

#include "kernels/cuda/geometry.h"

extern const char experts_image[];

static struct image image = {
    experts_image, .names = {[TRIP_OUT] = "tutti_dispatch", [TRIP_BACK] = "tutti_combine"}};

enum status experts_module_load(void)
{
    return image_load(&image);
}

enum status experts_module_launch(const struct routed_call *call, struct venue venue)
{
    struct launch launch = {call->trip, call->routing.layout.lanes, ROUTER_THREADS, call,
                            sizeof *call};
    return image_launch(&image, launch, venue);
}
