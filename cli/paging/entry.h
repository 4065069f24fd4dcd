/* SPDX-License-Identifier: MIT */
/* Gathers labelled numbers into segments. An entry may span lines, as gdb prints a struct. */
#ifndef VG_CLI_ENTRY_H
#define VG_CLI_ENTRY_H

#include "cli/paging/labels.h"
#include "cli/paging/reader.h"

struct field {
	/* Its rank is 0 while the field is missing. */
	struct label label;
	uint64_t value;
	size_t line;
	/* It came before the entry had an address. */
	bool leads;
};

struct entries {
	struct reader *reader;
	struct field fields[ROLES];
	/* An address of this entry that has a name but no number, or a rank of 0. */
	struct label unprinted;
	/* Those of the latest entry that had an address and a length. */
	struct field last[ROLES];
	/* Where the latest field was. */
	size_t line;
	/* The address of the first entry that became a segment. */
	struct field first;
	/* How addresses with no 0x have been read. */
	bool hex_addresses, decimal_addresses;
};

/* Each gives false once it has said what is wrong. */
bool entries_number(struct entries *entries, enum role role, const char *text, uint64_t *value);
bool entries_add(struct entries *entries, const struct label *label, const char *number);
bool entries_close(struct entries *entries);
/* Refuses 12,288 and 12 288. */
bool entries_check_grouping(const struct entries *entries, cursor number);

/* The end of 80500000-805fffff tells how to read its start. */
void entries_foresee_end(struct entries *entries, const char *text);

bool entries_is_whole(const struct entries *entries);

#endif
