/* SPDX-License-Identifier: MIT */
/* The objects, keys among them, that a program has mlx5's firmware make with no verb. */
#ifndef VG_TRACK_DEVX_H
#define VG_TRACK_DEVX_H

#include <stdbool.h>

/* As a device of mlx5 is opened. False if they are not going to be seen. */
bool vg_devx_hook(void *vendor_library);

#endif
