/* SPDX-License-Identifier: MIT */
/* What the name of a field in a log or a struct says of its number. */
#ifndef VG_CLI_LABELS_H
#define VG_CLI_LABELS_H

#include "cli/paging/tokens.h"

enum role {
	ROLE_ADDRESS,
	ROLE_LENGTH,
	ROLE_END,
	ROLE_OFFSET,
	ROLES,
	ROLE_NONE = ROLES,
};

/* Where an entry has several addresses or lengths, the device sees the one of the highest rank. */
enum rank {
	RANK_VIRTUAL = 1,
	RANK_IOVA,
	RANK_PLAIN,
	RANK_PHYSICAL,
	RANK_DMA,
};

struct label {
	enum role role;
	enum rank rank;
	char name[64];
	/* That of its numbers, if the name gives one: size_kb. */
	char unit[8];
};

/* For a word, which the word before it may qualify: "dma len", "page size". */
struct label label_of(const struct token *word);
/* The same for the name of an array, which may be a plural. */
struct label label_of_many(cursor word);
/* Whether a word names what is neither an address nor a length, though it may look like one. */
bool names_another_number(cursor word);

/* The number that a word names, or NULL: len=1, len: 1, len[1], base = (void *) 0x1. */
cursor value_of(cursor word);
/* ROLE_NONE also for a word that names no number. */
enum role role_at(cursor word);
/* That of the word after a number, with or without a mark between them. */
enum role role_after(cursor number);
/* addr = <optimized out>, addr=(____ptrval____), or the data that strace shows in its place. */
bool is_unprinted_address(cursor word, bool in_braces);

#endif
