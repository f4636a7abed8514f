/* A list of user objects holds one reference for each of its entries. */
#ifndef GPUSIM_DRIVER_USER_OBJECT_H
#define GPUSIM_DRIVER_USER_OBJECT_H

#include "tests/gpusim/driver/list.h"

void user_objects_copy(struct list *list, const struct list *source);
void user_objects_release(struct list *list);

#endif
