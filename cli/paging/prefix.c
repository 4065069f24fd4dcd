// SPDX-License-Identifier: MIT
#include "cli/paging/prefix.h"

#include "cli/paging/labels.h"

static bool starts_segment(cursor at)
{
	return has_0x(at) && !is_bracketed_pair(at) && !names_another_number(at - 1) &&
	       (neighbour(at) || is_mark(at + 1, "+-") || role_after(at) == ROLE_LENGTH);
}

static bool may_be_in_prefix(cursor at)
{
	if (is_number(at))
		return !has_0x(at) && !(is_mark(at + 1, "+-@") && is_number(at + 2));
	return at->kind == TOKEN_MARK && !is_mark(at, "{");
}

static bool starts_message(cursor at)
{
	if (at->kind == TOKEN_WORD)
		return role_at(at) == ROLE_NONE && !is_word(at, "at") && !is_word(at, "to");
	return has_0x(at) && is_mark(at - 1, ")]");
}

/* One printf() does not write some addresses with 0x and others without. */
cursor skip_prefix(cursor line)
{
	cursor message = line;

	while (may_be_in_prefix(message))
		message++;
	if (!starts_message(message))
		return line;
	for (cursor at = message; at->kind; at++)
		if (starts_segment(at))
			return message;
	return line;
}
