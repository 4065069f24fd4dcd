// SPDX-License-Identifier: MIT
#include "cli/paging/table.h"

#include <ctype.h>
#include <string.h>

#include "cli/paging/number.h"

/* "size (KB)" and "len in pages", but not the third column of "addr len pages". */
static bool is_unit_of_column(cursor word)
{
	return (is_unit(word->text) && (word->text[1] || is_mark(word - 1, "(["))) ||
	       (is_vague_unit(word->text) && (is_mark(word - 1, "([") || is_word(word - 1, "in")));
}

/* Under "addr pages" the second number is the length, though not one that can be used. */
static bool take_vague_length(struct label *columns, int count)
{
	/* A longer line is prose more often. */
	for (int i = 0; i < count && count <= 3; i++) {
		const char *last = strrchr(columns[i].name, '_');
		const char *unit = last ? last + 1 : columns[i].name;

		if (is_vague_unit(unit)) {
			columns[i].role = ROLE_LENGTH;
			memccpy(columns[i].unit, unit, '\0', sizeof(columns[i].unit));
			return true;
		}
	}
	return false;
}

/* Under "index length" two numbers are no segment. */
static bool is_index(const struct label *column)
{
	return !strcmp(column->name, "i") || !strcmp(column->name, "idx") ||
	       !strcmp(column->name, "index");
}

static int count_in(const char *line, char separator)
{
	int count = 0;

	for (; *line; line++)
		count += *line == separator;
	return count;
}

/* With one between each two columns, the heading is certainly no prose. */
static void find_separator(struct table *table, const char *line)
{
	table->separator = '\0';
	for (const char *mark = "\t,;|"; *mark && !table->separator; mark++) {
		table->separator_count = count_in(line, *mark);
		if (table->separator_count >= table->column_count - 1)
			table->separator = *mark;
	}
}

void table_read_heading(struct table *table, const char *line, cursor at)
{
	struct label columns[MAX_COLUMNS], *length = NULL;
	unsigned int roles = 0;
	int count = 0;

	for (; at->kind && count < MAX_COLUMNS; at++) {
		if (at->kind != TOKEN_WORD || (length && is_word(at, "in")))
			continue;
		if (length && is_unit_of_column(at)) {
			if (length == &columns[count - 1] && strcmp(at->text, "bytes") != 0)
				memccpy(length->unit, at->text, '\0', sizeof(length->unit));
			continue;
		}
		columns[count] = label_of(at);
		/* "dma addr" and "start address" are one column each. */
		if (count && at[-1].kind == TOKEN_WORD &&
		    (strchr(columns[count].name, ' ') ||
		     (columns[count].role == columns[count - 1].role && is_word(at - 1, "start"))))
			columns[count - 1] = columns[count];
		else
			count++;
		roles |= 1U << columns[count - 1].role;
		if (columns[count - 1].role == ROLE_LENGTH)
			length = &columns[count - 1];
	}
	if ((roles & 1 << ROLE_ADDRESS || (count == 2 && is_index(columns))) &&
	    (length || roles & 1 << ROLE_END || take_vague_length(columns, count))) {
		memcpy(table->columns, columns, count * sizeof(*columns));
		table->column_count = count;
		find_separator(table, line);
	}
}

/*
 * Under "length of each, and its address" a row has only the columns that mean something. But such
 * a line may be no heading at all, so the row has to bear it out.
 */
static bool fits_named_columns(const struct table *table, cursor at)
{
	for (int i = 0; i < table->column_count; i++) {
		if (table->columns[i].role == ROLE_NONE)
			continue;
		while (at->kind && !is_number(at))
			at++;
		if (!at->kind || (table->columns[i].role == ROLE_ADDRESS && !is_like_address(at)))
			return false;
		at++;
	}
	return !count_tokens(at, TOKEN_NUMBER);
}

static bool needs_heading(cursor at)
{
	while (at->kind && role_at(at) == ROLE_NONE && !is_mark(at, "+{"))
		at++;
	return !at->kind;
}

bool table_is_row(const struct table *table, cursor at)
{
	return table->column_count && needs_heading(at) &&
	       (count_tokens(at, TOKEN_NUMBER) == table->column_count ||
		fits_named_columns(table, at));
}

static int count_named_columns(const struct table *table)
{
	int count = 0;

	for (int i = 0; i < table->column_count; i++)
		count += table->columns[i].role != ROLE_NONE;
	return count;
}

bool table_is_short_row(const struct table *table, const char *line, cursor at)
{
	const char *hash = strchr(line, '#');
	bool has_words = count_tokens(at, TOKEN_WORD);
	int numbers = count_tokens(at, TOKEN_NUMBER), marks = count_in(line, table->separator);

	/* Prose may have a comma too. */
	if (!marks || (marks != table->separator_count && has_words))
		return false;
	/* A spreadsheet's #REF! or #N/A looks like a comment. */
	if (!numbers)
		return hash && isupper((unsigned char)hash[1]) && strpbrk(hash, "!?/");
	/* The other cells may hold text. */
	if (has_words && numbers > count_named_columns(table))
		return false;
	return numbers < table->column_count && needs_heading(at);
}

bool table_read_row(const struct table *table, struct entries *entries, cursor at)
{
	bool all_columns = count_tokens(at, TOKEN_NUMBER) == table->column_count;
	const struct label *column = table->columns;

	if (!entries_close(entries))
		return false;
	for (; at->kind; at++) {
		if (!is_number(at))
			continue;
		while (!all_columns && column->role == ROLE_NONE)
			column++;
		if (column->role != ROLE_NONE && !entries_add(entries, column, at->text))
			return false;
		column++;
	}
	return entries_close(entries);
}

static int count_cells(cursor at)
{
	return count_tokens(at, TOKEN_NUMBER) + count_tokens(at, TOKEN_WORD);
}

bool table_check_long_row(const struct table *table, const struct entries *entries, cursor at)
{
	if (!table->column_count || count_cells(at) <= table->column_count)
		return true;
	while (at->kind && entries_check_grouping(entries, at))
		at++;
	return !at->kind;
}

bool table_is_broken_row(const struct table *table, cursor at)
{
	if (!table->column_count || count_cells(at) > table->column_count + 1)
		return false;
	while (at->kind && !is_mark(at, ",;|"))
		at++;
	return at->kind;
}
