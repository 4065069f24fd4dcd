// SPDX-License-Identifier: MIT
#include "cli/paging/arrays.h"

struct array {
	struct label label;
	/* Every second token from here on is an element. */
	cursor first;
	size_t count;
};

/* sizes={1, 2} and lens: [1, 2]. The count is 0 for anything else. */
static struct array array_at(cursor word)
{
	struct array array = {};

	if (word->kind != TOKEN_WORD || !is_mark(word + 1, "=:") || !is_mark(word + 2, "{["))
		return array;
	array.first = word + 3;
	for (cursor at = array.first; is_number(at) && is_mark(at + 1, ",}]"); at += 2) {
		array.count++;
		if (!is_mark(at + 1, ","))
			break;
	}
	array.label = label_of_many(word);
	/* len: [512] is a field like any other. */
	if (array.count == 1 && role_at(word) != ROLE_NONE)
		array.count = 0;
	return array;
}

static struct array find_array(cursor at, enum role role)
{
	struct array best = {};

	for (; at->kind; at++) {
		struct array array = array_at(at);

		if (array.count && array.label.role == role && array.label.rank > best.label.rank)
			best = array;
	}
	return best;
}

bool has_arrays(cursor at)
{
	return find_array(at, ROLE_LENGTH).count;
}

bool read_arrays(struct entries *entries, cursor at)
{
	struct array addrs = find_array(at, ROLE_ADDRESS), lengths = find_array(at, ROLE_LENGTH);

	if (addrs.count != lengths.count)
		return reader_fail(entries->reader,
				   "there are %zu lengths but %zu addresses: put both arrays, "
				   "whole, on one line",
				   lengths.count, addrs.count);
	for (size_t i = 0; i < addrs.count; i++)
		if (!entries_close(entries) ||
		    !entries_add(entries, &addrs.label, addrs.first[2 * i].text) ||
		    !entries_add(entries, &lengths.label, lengths.first[2 * i].text))
			return false;
	return entries_close(entries);
}
