// SPDX-License-Identifier: MIT
#include "cli/explain/query.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "util/compiler.h"

/* "rem" stands for "remote", but "re" for nothing. */
#define SHORTEST_STEM 3

const struct family families[FAMILIES] = {
	[CM_EVENTS] = { "rdma_cm event",
			{ " cm ", " rdmacm ", " cma " },
			sizeof("RDMA_CM_EVENT"),
			vg_cm_event },
	[ASYNC_EVENTS] = { "async event",
			   { " event ", " events ", " async " },
			   sizeof("IBV_EVENT"),
			   vg_async_event },
	[STATUSES] = { "completion status",
		       { " status ", " statuses ", " wc ", " completion " },
		       sizeof("IBV_WC"),
		       vg_wc_status },
};

struct phrase {
	char text[2 * MAX_QUERY + 3];
};

/*
 * The words in lower case, with one blank around each: so strstr() finds only whole ones. With
 * @humps, RetryExcErr is three. A negative number keeps its sign.
 */
static struct phrase split(const char *text, bool humps)
{
	struct phrase phrase = { " " };
	char *end = phrase.text + 1;
	int before = ' ';

	for (const unsigned char *c = (const void *)text; *c; before = *c++) {
		bool in_word =
			isalnum(*c) || (*c == '-' && isdigit(c[1]) && strchr(" =:(", before));

		if (end[-1] != ' ' && (!in_word || (humps && isupper(*c) && islower(before))))
			*end++ = ' ';
		if (in_word)
			*end++ = tolower(*c);
	}
	if (end[-1] != ' ')
		*end = ' ';
	return phrase;
}

static struct phrase simplify(const char *text)
{
	return split(text ? text : "", false);
}

/* Each word is given by the blank before it. The last blank has none after it. */
static const char *next_word(const char *word)
{
	return strchr(word + 1, ' ');
}

static void add(struct answer *answer, const struct family *family, long long number)
{
	if (answer->count < MAX_CANDIDATES)
		answer->candidates[answer->count] = (struct candidate){ family, number };
	answer->count++;
}

/* 0 if the query is not about this outcome, and otherwise the more the better. */
typedef size_t scorer(const char *query, const struct family *family,
		      const struct vg_outcome *outcome);

/* A pasted line may hold the words of two, as "QP fatal error" holds "fatal error". */
static bool find_best(const char *query, scorer *score, struct answer *answer)
{
	size_t best = 0;

	for (const struct family *family = families; family < families + FAMILIES; family++) {
		for (unsigned int number = 0; family->get(number); number++) {
			size_t points = score(query, family, family->get(number));

			if (points > best) {
				best = points;
				answer->count = 0;
			}
			if (points && points == best)
				add(answer, family, number);
		}
	}
	return best;
}

static size_t by_wording(const char *query, const struct family *family,
			 const struct vg_outcome *outcome)
{
	/* With the part of the prefix that the kernel's IB_WC_ and IB_EVENT_ share. */
	const char *spellings[] = { strchr(outcome->name, '_'), outcome->words,
				    outcome->kernel_words };
	struct phrase bare = simplify(outcome->name + family->prefix_length);
	size_t best = 0;

	/* "Connect rejected: status 8" gives the peer's reason, and no completion status. */
	if (!strcmp(query, bare.text) ||
	    ((strstr(bare.text, " err ") || !strcmp(bare.text, " rejected ")) &&
	     strstr(query, bare.text)))
		best = strlen(bare.text);
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		struct phrase phrase = simplify(spellings[i]);

		/* One word, such as "success", is too little to go by in a line of many. */
		if (spellings[i] && next_word(phrase.text)[1] && strstr(query, phrase.text) &&
		    strlen(phrase.text) > best)
			best = strlen(phrase.text);
	}
	return best;
}

static bool have_one_stem(const char *a, const char *b)
{
	size_t a_length = strcspn(a + 1, " "), b_length = strcspn(b + 1, " ");
	size_t length = a_length < b_length ? a_length : b_length;

	return (length >= SHORTEST_STEM || a_length == b_length) && !strncmp(a + 1, b + 1, length);
}

/* "Remote access on mlx5_0", as UCX has it: the wording in its order, with or without "error". */
static size_t by_stems(const char *query, const struct family *family,
		       const struct vg_outcome *outcome)
{
	struct phrase wording = simplify(outcome->words);

	for (; query[1]; query = next_word(query)) {
		const char *word = wording.text, *typed = query;
		size_t count = 0;

		for (; word[1] && typed[1] && have_one_stem(word, typed); count++) {
			word = next_word(word);
			typed = next_word(typed);
		}
		if (count > 1 && (!word[1] || !strcmp(word, " error ")))
			return count;
	}
	return 0;
}

static bool has_stem(const char *phrase, const char *word)
{
	while (phrase[1] && !have_one_stem(phrase, word))
		phrase = next_word(phrase);
	return phrase[1];
}

/* "flushed" and "LOC_PROT": each word of the query is one of the outcome's. */
static size_t by_part(const char *query, const struct family *family,
		      const struct vg_outcome *outcome)
{
	struct phrase name = simplify(outcome->name), wording = simplify(outcome->words);
	const char *word = query;

	while (word[1] && (has_stem(name.text, word) || has_stem(wording.text, word)))
		word = next_word(word);
	return word != query && !word[1];
}

static bool read_number(const char *word, long long *number)
{
	char *end;

	*number = strtoll(word + 1, &end, strncmp(word, " 0x", 3) ? 10 : 16);
	return end > word + 1 && *end == ' ';
}

/* What may stand between a keyword and its number: "CM error event 7", "status number 12". */
static const char *skip_fillers(const char *word)
{
	static const char fillers[] = " event events error number code type is with ";

	while (word[1] && memmem(fillers, strlen(fillers), word, next_word(word) - word + 1))
		word = next_word(word);
	return word;
}

static bool number_after(const char *query, const char *keyword, long long *number)
{
	for (const char *at = query; (at = strstr(at, keyword)); at++)
		if (read_number(skip_fillers(at + strlen(keyword) - 1), number))
			return true;
	return false;
}

static bool is_named(const char *query, const struct family *family)
{
	for (const char *const *keyword = family->keywords; *keyword; keyword++)
		if (strstr(query, *keyword))
			return true;
	return false;
}

static bool number_of(const char *query, const struct family *family, long long *number)
{
	for (const char *const *keyword = family->keywords; *keyword; keyword++)
		if (number_after(query, *keyword, number))
			return true;
	/* NCCL's "Got completion from peer P with error 12". */
	return family == &families[STATUSES] && number_after(query, " with error ", number);
}

static bool ends_with_keyword(const char *query, const struct family *family)
{
	for (const char *const *keyword = family->keywords; *keyword; keyword++) {
		const char *at = strstr(query, *keyword);

		if (at && !skip_fillers(at + strlen(*keyword) - 1)[1])
			return true;
	}
	return false;
}

static bool by_number(const char *query, struct answer *answer)
{
	const struct family *family = families;
	long long number;

	while (family < families + STATUSES && !is_named(query, family))
		family++;
	/* The status of any other event is no completion's. */
	if (strstr(query, " completion event ") && strstr(query, " status "))
		family = &families[STATUSES];
	answer->bare_number = read_number(query, &number) && !next_word(query)[1];
	if (answer->bare_number || (is_named(query, family) && number_of(query, family, &number)))
		add(answer, family, number);
	else if (ends_with_keyword(query, family))
		answer->whole_family = family;
	return answer->count || answer->whole_family;
}

bool query_exactly(const char *typed, struct answer *answer)
{
	for (int humps = 0; humps < 2; humps++) {
		struct phrase query = split(typed, humps);

		*answer = (struct answer){};
		if (find_best(query.text, by_wording, answer)) {
			answer->count = 1;
			return true;
		}
		if (by_number(query.text, answer))
			return true;
	}
	return false;
}

bool query_loosely(const char *typed, struct answer *answer)
{
	struct phrase query = split(typed, true);

	*answer = (struct answer){};
	return find_best(query.text, by_stems, answer) || find_best(query.text, by_part, answer);
}
