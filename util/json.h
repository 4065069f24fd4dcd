/* SPDX-License-Identifier: MIT */
/*
 * A writer of JSON. No library does this job, since whatever the provider links is loaded into
 * other people's programs, where jansson's symbols collide with json-c's.
 */
#ifndef VG_JSON_H
#define VG_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct vg_json {
	FILE *out;
	bool needs_comma;
};

/* @key is NULL for an element of an array, and for the outermost value. */
void vg_json_open(struct vg_json *json, const char *key, char bracket);
void vg_json_close(struct vg_json *json, char bracket);

/* NULL is written as null, and a byte that is not UTF-8 as U+FFFD. */
void vg_json_string(struct vg_json *json, const char *key, const char *value);
void vg_json_number(struct vg_json *json, const char *key, uint64_t value);
void vg_json_hex(struct vg_json *json, const char *key, uint64_t value);
void vg_json_bool(struct vg_json *json, const char *key, bool value);

#endif
