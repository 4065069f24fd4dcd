// SPDX-License-Identifier: MIT
#include "cli/paging/tokens.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/paging/number.h"

#define DIGITS "0123456789"
#define GROUPING "_'`"

bool is_mark(cursor token, const char *marks)
{
	return token->kind == TOKEN_MARK && strchr(marks, *token->text);
}

bool is_word(cursor token, const char *text)
{
	return token->kind == TOKEN_WORD && !strcmp(token->text, text);
}

bool is_number(cursor token)
{
	return token->kind == TOKEN_NUMBER;
}

size_t count_digits(cursor token)
{
	size_t count = strspn(token->text, DIGITS);

	return is_number(token) && strchr(" ", token->text[count]) ? count : 0;
}

bool has_0x(cursor token)
{
	return is_number(token) && !strncasecmp(token->text, "0x", 2);
}

bool is_like_address(cursor token)
{
	return has_0x(token) ||
	       (is_number(token) && is_bare_hex(token->text) && strlen(token->text) >= 8);
}

cursor neighbour(cursor number)
{
	cursor next = number + 1 + is_mark(number + 1, ",;|(/:");

	return is_number(next) ? next : NULL;
}

bool is_bracketed_pair(cursor number)
{
	return is_mark(number - 1, "{([") && is_mark(number + 1, ",") && is_number(number + 2) &&
	       is_mark(number + 3, "})]") && !(number[-1].joined && number[-2].kind == TOKEN_WORD);
}

int count_tokens(cursor at, enum token_kind kind)
{
	int count = 0;

	for (; at->kind; at++)
		count += at->kind == kind;
	return count;
}

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

/* Inside a number: 1.5, and the groups of 0x10'3dcb and 00000010`3dcb2000. */
static bool joins_digits(const char *at)
{
	return *at == '.' ? isdigit((unsigned char)at[1]) :
			    *at && strchr(GROUPING, *at) && isxdigit((unsigned char)at[1]);
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (in_word(text[length]) ||
	       (isdigit((unsigned char)*text) && joins_digits(text + length)))
		length++;
	return length;
}

/* A time, a date, a PCI address or an index: 12:00:01.5, 2024-01-02, 0000:3b:00.0, [3], #3, $1. */
static size_t noise_length(const char *text)
{
	size_t digits = strspn(text + 1, DIGITS), length = strspn(text, DIGITS "abcdefTZ:.-/");
	int separators = 0;

	/* With anything else after it, it may be a value: length[512]. */
	if (*text == '[' && digits && digits < 8 && text[digits + 1] == ']' &&
	    strspn(text + digits + 2, " ") < strspn(text + digits + 2, " =:.{" DIGITS))
		return digits + 2;
	if ((*text == '#' || *text == '$') && digits)
		return digits + 1;
	if (!isdigit((unsigned char)*text) || strspn(text, DIGITS "abcdef") > 4 ||
	    in_word(text[length]))
		return 0;
	for (size_t i = 0; i + 1 < length; i++)
		separators += strchr(":-/", text[i]) != NULL;
	return separators >= 2 ? length : 0;
}

/* What mpirun --tag-output puts before each line: [1,0]<stdout>: */
static size_t tag_length(const char *text)
{
	size_t length = *text == '[' ? 1 + strspn(text + 1, DIGITS ",") : 0;

	return length && !strncmp(text + length, "]<std", strlen("]<std")) ? length + 1 : 0;
}

/* What gdb puts after a pointer: <buffer+16>. */
static size_t symbol_length(const char *text)
{
	size_t length = strcspn(text, " >");

	return *text == '<' && in_word(text[1]) && text[length] == '>' ? length + 1 : 0;
}

/* 0x1000ULL is C's way, and 0x1000L Python's. */
static void drop_suffix(char *number)
{
	size_t length = strlen(number);

	while (strchr("uUlL", number[length - 1]))
		number[--length] = '\0';
}

static void drop_grouping(char *number)
{
	char *to = number;

	for (const char *from = number; *from; from++)
		if (*from == '.' || !joins_digits(from))
			*to++ = *from;
	*to = '\0';
}

static void copy_lowered(struct token *token, const char *word, size_t length)
{
	char *to = token->text;

	for (size_t i = 0; i < length && to < token->text + sizeof(token->text) - 2; i++) {
		if (i && isupper((unsigned char)word[i]) && islower((unsigned char)word[i - 1]))
			*to++ = '_';
		*to++ = tolower((unsigned char)word[i]);
	}
	*to = '\0';
}

/* " * 4096" and " << 12". */
static size_t factor_length(const char *text)
{
	const char *at = text + strspn(text, " ");

	if (*at != '*' && strncmp(at, "<<", 2) != 0)
		return 0;
	at += *at == '*' ? 1 : 2;
	at += strspn(at, " ");
	return isdigit((unsigned char)*at) || !strncmp(at, "PAGE_", strlen("PAGE_")) ?
		       at - text + word_length(at) :
		       0;
}

/* What changes the value of the number before it, with the blanks between them. */
static size_t unit_length(const char *text)
{
	const char *start = text + strspn(text, " "), *next = start + word_length(start);
	char unit[sizeof("dwords") + 2];
	bool may_be_label;

	snprintf(unit, sizeof(unit), "%.*s", (int)(next - start), start);
	may_be_label = is_vague_unit(unit) || !strcmp(unit, "bytes");
	if (!is_unit(unit) && !may_be_label)
		return factor_length(text);
	/* In "addr 0x1000 bytes 512" the word is the next number's label. */
	if (*next == '=' || *next == ':' ||
	    (may_be_label && *next == ' ' && strspn(next, " =:") < strspn(next, " =:" DIGITS)))
		return 0;
	return next - text;
}

static size_t take_word(const char *text, struct token *token)
{
	size_t length = word_length(text), unit, blanks, used;

	snprintf(token->text, sizeof(token->text), "%.*s", (int)length, text);
	if (!isdigit((unsigned char)*text) && !(is_bare_hex(token->text) && length >= 8)) {
		token->kind = TOKEN_WORD;
		copy_lowered(token, text, length);
		return length;
	}
	token->kind = TOKEN_NUMBER;
	drop_grouping(token->text);
	drop_suffix(token->text);
	unit = unit_length(text + length);
	blanks = strspn(text + length, " ");
	used = strlen(token->text);
	if (unit)
		snprintf(token->text + used, sizeof(token->text) - used, " %.*s",
			 (int)(unit - blanks), text + length + blanks);
	return length + unit;
}

static size_t take_token(const char *text, struct token *token)
{
	bool is_range = !strncmp(text, "->", 2) || (strspn(text, ".") == 2);

	if (in_word(*text))
		return take_word(text, token);
	token->kind = TOKEN_MARK;
	*token->text = is_range ? '-' : *text;
	if (!strncmp(text, "...", 3))
		strcpy(token->text, "...");
	return is_range ? 2 : *text == '.' ? strspn(text, ".") : 1;
}

/* What gdb puts after a pointer to char, of which @next would be the token: p = 0x1000 "len 5". */
static size_t contents_length(const char *text, cursor next)
{
	size_t length = 1;

	if (strncmp(text, " \"", 2) != 0 || !is_mark(next - 2, "=") || next[-2].joined ||
	    !is_like_address(next - 1))
		return 0;
	while (text[++length] && text[length] != '"')
		length += text[length] == '\\' && text[length + 1];
	return text[length] ? length + 1 : 0;
}

struct token *tokenize(const char *line)
{
	size_t most = strnlen(line, MAX_TOKENS), count = 0, skipped;
	struct token *tokens = calloc(most + 2 * (size_t)TOKEN_MARGIN, sizeof(*tokens));
	bool joined = false, quoted = false;

	while (tokens && *line) {
		quoted ^= *line == '"';
		skipped = contents_length(line, &tokens[TOKEN_MARGIN + count]);
		skipped = skipped ? skipped : strchr(" \t\v\f\"'`*\\", *line) != NULL;
		skipped = skipped ? skipped :
				    noise_length(line) + tag_length(line) + symbol_length(line);
		if (skipped) {
			line += skipped;
			joined = false;
		} else if (!quoted && (*line == '#' || !strncmp(line, "<--", 3))) {
			break;
		} else if (count == most) {
			free(tokens);
			return NULL;
		} else {
			tokens[TOKEN_MARGIN + count].joined = joined;
			line += take_token(line, &tokens[TOKEN_MARGIN + count++]);
			joined = true;
		}
	}
	return tokens;
}
