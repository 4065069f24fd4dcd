// SPDX-License-Identifier: MIT
#include "cli/paging/labels.h"

#include <stdio.h>
#include <string.h>

#include "cli/paging/number.h"

/* Each list has a blank on either side of each word. */
static const char *const nouns[ROLES] = {
	[ROLE_ADDRESS] =
		(" addr address base start begin from ptr buf buffer dma bus phys pa paddr "
		 "daddr dmaaddr dmaaddress physaddr laddr iova va vaddr virt "),
	[ROLE_LENGTH] = " len length size sz bytes nbytes bcount dmalen dmalength ",
	[ROLE_END] = " end last ",
	[ROLE_OFFSET] = " off offset ofs ",
};
static const char dma[] = " dma bus daddr dmaaddr dmaaddress dmalen dmalength ";
static const char physical[] = " phys physical pa paddr physaddr ";
static const char virtual[] = " va vaddr virt virtual cpu user mr ";
/* These make it a number of something else than a segment. */
static const char unrelated[] = " total max min remote peer page pg block blk key ";

static bool is_in(const char *list, const char *word, size_t length)
{
	char padded[72];

	snprintf(padded, sizeof(padded), " %.*s ", (int)length, word);
	return strstr(list, padded);
}

static bool any_part_in(const char *list, const char *name)
{
	for (size_t length; *name; name += length + (name[length] != '\0')) {
		length = strcspn(name, "_ ");
		if (is_in(list, name, length))
			return true;
	}
	return false;
}

static enum role role_of(const char *name)
{
	const char *noun = name + strlen(name);
	int role = 0;

	while (noun > name && !strchr("_ ", noun[-1]))
		noun--;
	if (!strcmp(name, "byte_count"))
		return ROLE_LENGTH;
	while (role < ROLES && !is_in(nouns[role], noun, strlen(noun)))
		role++;
	if (role == ROLE_ADDRESS && any_part_in(nouns[ROLE_END], name))
		return ROLE_END;
	return role != ROLE_OFFSET && any_part_in(unrelated, name) ? ROLE_NONE : role;
}

/* size_kb and len_pages. */
static void split_unit(struct label *label)
{
	char *last = strrchr(label->name, '_');

	if (!last || strlen(last + 1) < 2 || !(is_unit(last + 1) || is_vague_unit(last + 1)))
		return;
	*last = '\0';
	if (role_of(label->name) == ROLE_LENGTH) {
		label->role = ROLE_LENGTH;
		snprintf(label->unit, sizeof(label->unit), "%s", last + 1);
	}
	*last = '_';
}

struct label label_of(const struct token *word)
{
	const char *before = word[-1].kind == TOKEN_WORD ? word[-1].text : "";
	struct label label = { ROLE_NONE, RANK_PLAIN };

	if (word->kind != TOKEN_WORD)
		return label;
	if (!is_in(" dma bus phys physical virtual end total max page block remote ", before,
		   strlen(before)))
		before = "";
	snprintf(label.name, sizeof(label.name), "%.10s%s%s", before, *before ? " " : "",
		 word->text);
	label.role = role_of(label.name);
	if (label.role == ROLE_NONE)
		split_unit(&label);
	if (any_part_in(dma, label.name))
		label.rank = RANK_DMA;
	else if (any_part_in(physical, label.name))
		label.rank = RANK_PHYSICAL;
	else if (any_part_in(" iova ", label.name))
		label.rank = RANK_IOVA;
	else if (any_part_in(virtual, label.name))
		label.rank = RANK_VIRTUAL;
	return label;
}

struct label label_of_many(cursor word)
{
	struct token singular[] = { word[-1], *word };
	char *end = singular[1].text + strlen(word->text);
	struct label label = label_of(word);

	if (*--end != 's')
		return label;
	/* "addrs", and then "addresses". */
	for (int cut = 0; cut < 2 && label.role == ROLE_NONE && end > singular[1].text; cut++) {
		*end-- = '\0';
		label = label_of(&singular[1]);
	}
	return label;
}

bool names_another_number(cursor word)
{
	return word->kind == TOKEN_WORD &&
	       any_part_in(" pfn key lkey rkey id flags lo low hi high lba sector ", word->text);
}

cursor value_of(cursor word)
{
	cursor at = word + 1;

	if (word->kind != TOKEN_WORD)
		return NULL;
	/* sg_dma_len(sg) = 512. */
	if (is_mark(at, "(") && at[1].kind == TOKEN_WORD && is_mark(at + 2, ")"))
		at += 3;
	while (is_mark(at, "=:") || (is_mark(at, ">") && at->joined))
		at++;
	if (is_mark(at, "(") && at[1].kind == TOKEN_WORD) {
		for (at++; at->kind == TOKEN_WORD;)
			at++;
		at += is_mark(at, ")");
	} else if (is_mark(at, "([") && is_mark(at + 2, ")]") &&
		   (label_of(word).role != ROLE_ADDRESS || is_like_address(at + 1))) {
		at++;
	}
	return is_number(at) ? at : NULL;
}

bool is_unprinted_address(cursor word, bool in_braces)
{
	/* Elsewhere "dma:" is the name of whatever writes the log more often. */
	return is_mark(word + 1, in_braces ? "=:" : "=") && label_of(word).role == ROLE_ADDRESS &&
	       !is_mark(word + 2, "{[") && !value_of(word);
}

enum role role_at(cursor word)
{
	return value_of(word) ? label_of(word).role : ROLE_NONE;
}

enum role role_after(cursor number)
{
	return role_at(number + 1 + is_mark(number + 1, ",;(:/"));
}
