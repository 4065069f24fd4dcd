/* SPDX-License-Identifier: MIT */
/* A pasted line cut into numbers, words and marks, less its timestamps, indexes and comment. */
#ifndef VG_CLI_TOKENS_H
#define VG_CLI_TOKENS_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_TOKENS (1 << 20)

enum token_kind {
	TOKEN_END,
	/* With its unit. It may yet prove to be a bad one. */
	TOKEN_NUMBER,
	/* In lower case, with dmaAddr as dma_addr. */
	TOKEN_WORD,
	/* One character, or "...". Each of .. and -> is given as -. */
	TOKEN_MARK,
};

struct token {
	enum token_kind kind;
	/* No blank lies between it and the one before. */
	bool joined;
	char text[43];
};

/*
 * Gives an array that the caller frees, with TOKEN_MARGIN of TOKEN_END at either end, so that any
 * token's neighbours may be looked at. NULL if there are more than MAX_TOKENS, or no memory.
 */
#define TOKEN_MARGIN 4
struct token *tokenize(const char *line);

/* A place in such an array. */
typedef const struct token *cursor;

bool is_mark(cursor token, const char *marks);
bool is_word(cursor token, const char *text);
bool is_number(cursor token);
bool has_0x(cursor token);
/* Shorter decimals are indexes, pids and counts more often, and a fraction is a time. */
bool is_like_address(cursor token);
/* Of a decimal number, which may have a unit. 0 for any other token. */
size_t count_digits(cursor token);
/* The number that stands beside this one with no word between, or NULL. */
cursor neighbour(cursor number);
/* The first of {1, 2}, but not of a call's arguments. */
bool is_bracketed_pair(cursor number);
/* From @at to the end of the line. */
int count_tokens(cursor at, enum token_kind kind);

#endif
