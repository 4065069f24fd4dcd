/* SPDX-License-Identifier: MIT */
/* Sizes as people write them: 12K, 2M. */
#ifndef VG_SIZE_H
#define VG_SIZE_H

#include <stdint.h>

/* Returned by value, so that vg_size(n).text can be an argument of printf. */
struct vg_size_text {
	char text[160];
};

/* In the largest binary unit that loses nothing: "12K", "4097 bytes". */
struct vg_size_text vg_size(uint64_t bytes);

/* A bitmap of page sizes: "4K,2M,1G", "4K..2G". */
struct vg_size_text vg_page_sizes(uint64_t bitmap);

#endif
