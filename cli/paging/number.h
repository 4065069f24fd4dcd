/* SPDX-License-Identifier: MIT */
/* Addresses, sizes and lists of page sizes, as people type and paste them. */
#ifndef VG_CLI_NUMBER_H
#define VG_CLI_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/* Each returns NULL, or what is wrong as the rest of a sentence that starts with the text. */
const char *parse_number(const char *text, uint64_t *value);
const char *parse_page_size(const char *text, uint64_t *size);
const char *parse_page_sizes(const char *text, uint64_t *bitmap);

/* K, kB, KiB, bytes and their kin. */
bool is_unit(const char *text);
bool has_unit(const char *number);
/* Pages, sectors and their kin, whose size is not known. */
bool is_vague_unit(const char *text);

/* Hexadecimal digits alone, with no 0x. */
bool is_bare_hex(const char *text);
const char *parse_bare_hex(const char *text, uint64_t *value);

#endif
