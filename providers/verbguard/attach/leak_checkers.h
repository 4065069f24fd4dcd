/* SPDX-License-Identifier: MIT */
/*
 * The destroyed objects that the layer keeps still point at the program's memory, so they have to
 * be freed before a leak checker looks. Without one they stay, to the last exit handler.
 */
#ifndef VG_ATTACH_LEAK_CHECKERS_H
#define VG_ATTACH_LEAK_CHECKERS_H

void vg_leak_checkers_at_open(void);
void vg_leak_checkers_at_exit(void);

#endif
