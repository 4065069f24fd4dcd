/* SPDX-License-Identifier: MIT */
/* Rows of numbers under a heading that names their columns. */
#ifndef VG_CLI_TABLE_H
#define VG_CLI_TABLE_H

#include "cli/paging/entry.h"

#define MAX_COLUMNS 16

struct table {
	struct label columns[MAX_COLUMNS];
	/* 0 until there is a heading. */
	int column_count;
	/* The mark between the heading's cells, or 0, and how often it stands there. */
	char separator;
	int separator_count;
};

/* Takes a line of words alone, if one of them names an address and one a length or an end. */
void table_read_heading(struct table *table, const char *line, cursor at);

bool table_is_row(const struct table *table, cursor at);
/* Whether a line that is no row is as short as one, and parted as one. */
bool table_is_broken_row(const struct table *table, cursor at);

/* Each gives false once it has said what is wrong. */
bool table_read_row(const struct table *table, struct entries *entries, cursor at);
/* A row that is longer than its heading may have numbers in groups of three digits. */
bool table_check_long_row(const struct table *table, const struct entries *entries, cursor at);
/* For a line that is no row: it is parted as the heading is, but lacks a number. */
bool table_is_short_row(const struct table *table, const char *line, cursor at);

#endif
