// SPDX-License-Identifier: MIT
#include "cli/paging/number.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/compiler.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define MAX_NUMBER 96

/* Every unit is binary, as pages are. Returns -1 for anything else. */
static int unit_shift(const char *unit)
{
	static const char prefixes[] = "KMGTPE";
	const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));

	if (!*unit || !strcasecmp(unit, "b") || !strcasecmp(unit, "byte") ||
	    !strcasecmp(unit, "bytes"))
		return 0;
	if (prefix && (!unit[1] || !strcasecmp(unit + 1, "b") || !strcasecmp(unit + 1, "ib")))
		return 10 * (prefix - prefixes + 1);
	return -1;
}

bool is_unit(const char *text)
{
	return *text && unit_shift(text) >= 0;
}

bool is_vague_unit(const char *text)
{
	static const char *const units[] = { "pages",  "npages", "sectors",
					     "blocks", "words",	 "dwords" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcasecmp(text, units[i]))
			return true;
	return false;
}

bool has_unit(const char *number)
{
	return strpbrk(number, " kKmMgGtTpP");
}

bool is_bare_hex(const char *text)
{
	return *text && !text[strspn(text, HEX_DIGITS)];
}

const char *parse_bare_hex(const char *text, uint64_t *value)
{
	errno = 0;
	*value = strtoull(text, NULL, 16);
	return errno ? "overflows 64 bits" : NULL;
}

static bool copy_trimmed(char *copy, const char *text, size_t length)
{
	for (; length && strchr(BLANKS, *text); length--)
		text++;
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	if (length >= MAX_NUMBER)
		return false;
	memcpy(copy, text, length);
	copy[length] = '\0';
	return true;
}

static const char *why_not_a_number(const char *text)
{
	if (*text == '-')
		return "is negative";
	if (strchr(text, ' ') && is_vague_unit(strrchr(text, ' ') + 1))
		return "is not in bytes: write it so, or with a unit such as K";
	if (strpbrk(text, "*<"))
		return "is a product: write its value";
	if (is_bare_hex(text))
		return "looks hexadecimal: write 0x before it";
	if (isdigit((unsigned char)*text) && strpbrk(text, ".,"))
		return "has a fraction or a thousands separator: write a whole number, such as 1536K";
	return "is not a number such as 0x3000, 12288 or 12K";
}

static const char *parse_trimmed(const char *text, uint64_t *value)
{
	bool hex = !strncasecmp(text, "0x", 2);
	const char *digits = hex ? text + 2 : text;
	size_t count = strspn(digits, hex ? HEX_DIGITS : DIGITS);
	const char *unit = digits + count + strspn(digits + count, BLANKS);
	int shift = unit_shift(unit);

	/* 1000b and 1000e are addresses without their 0x more often than sizes. */
	if (!count || shift < 0 ||
	    (islower((unsigned char)*unit) && !text[strspn(text, HEX_DIGITS)]))
		return why_not_a_number(text);
	errno = 0;
	*value = strtoull(text, NULL, hex ? 16 : 10);
	if (!hex && *digits == '0' && *value > 7)
		return "starts with 0: write 0x before it if it is hexadecimal, or drop the zeros";
	if (errno || *value > UINT64_MAX >> shift)
		return "overflows 64 bits";
	*value <<= shift;
	return NULL;
}

static const char *parse_span(const char *text, size_t length, uint64_t *value)
{
	char trimmed[MAX_NUMBER];

	return copy_trimmed(trimmed, text, length) ? parse_trimmed(trimmed, value) :
						     "is too long for a number";
}

const char *parse_number(const char *text, uint64_t *value)
{
	return parse_span(text, strlen(text), value);
}

static bool is_page_size(uint64_t size)
{
	return __builtin_popcountll(size) == 1;
}

const char *parse_page_size(const char *text, uint64_t *size)
{
	const char *problem = parse_number(text, size);

	return problem || is_page_size(*size) ? problem : "is not a power of two";
}

/* Reads one size with its unit, which may follow after a blank, and moves past it. */
static bool take_size(const char **text, uint64_t *size)
{
	const char *start = *text + strspn(*text, BLANKS);
	const char *end = start + strcspn(start, BLANKS ",;|.-");
	const char *next = end + strspn(end, BLANKS);

	if (isalpha((unsigned char)*next))
		end = next + strcspn(next, BLANKS ",;|.-");
	*text = end + strspn(end, BLANKS);
	return !parse_span(start, end - start, size) && is_page_size(*size);
}

static bool take_range(const char **text, uint64_t *bitmap)
{
	uint64_t first = 0, last;

	if (!take_size(text, &first))
		return false;
	last = first;
	if (**text == '-' || !strncmp(*text, "..", 2)) {
		*text += strspn(*text, ".-");
		if (!take_size(text, &last) || last < first)
			return false;
	}
	*bitmap |= (last - first) | last;
	return true;
}

const char *parse_page_sizes(const char *text, uint64_t *bitmap)
{
	/* One number with no unit is a bitmap. If it has one bit, both readings agree. */
	if (!strpbrk(text, "kKmMgGtTpP") && !parse_number(text, bitmap))
		return *bitmap ? NULL : "holds no size";
	*bitmap = 0;
	do {
		if (!take_range(&text, bitmap))
			return "is neither powers of two (4K,2M,1G or 4K..2G) nor a bitmap (0xfffff000)";
		text += strspn(text, BLANKS ",;|");
	} while (*text);
	return NULL;
}
