// SPDX-License-Identifier: MIT
#include "util/size.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct vg_size_text format(uint64_t bytes, const char *no_unit)
{
	static const char *const units[] = { "K", "M", "G", "T", "P", "E" };
	int power = bytes ? __builtin_ctzll(bytes) / 10 : 0;
	struct vg_size_text size;

	snprintf(size.text, sizeof(size.text), "%" PRIu64 "%s", bytes >> 10 * power,
		 power ? units[power - 1] : no_unit);
	return size;
}

struct vg_size_text vg_size(uint64_t bytes)
{
	return format(bytes, bytes == 1 ? " byte" : " bytes");
}

static void append(struct vg_size_text *list, const char *separator, uint64_t size)
{
	size_t used = strlen(list->text);

	snprintf(list->text + used, sizeof(list->text) - used, "%s%.8s", used ? separator : "",
		 format(size, "").text);
}

struct vg_size_text vg_page_sizes(uint64_t bitmap)
{
	struct vg_size_text list = { "" };

	if (!bitmap)
		return (struct vg_size_text){ "none" };
	while (bitmap) {
		uint64_t first = bitmap & -bitmap;
		uint64_t run = bitmap & ~(bitmap + first);

		append(&list, ",", first);
		if (run != first)
			append(&list, run == 3 * first ? "," : "..", run & ~(run >> 1));
		bitmap &= ~run;
	}
	return list;
}
