// SPDX-License-Identifier: MIT
/*
 * Random layouts against an oracle that knows no rule but this one: every byte must translate.
 *
 * A layout is a few hundred units long, and a unit is 2^scale bytes. Half of them have units of one
 * byte; the others reach sizes up to 2^63 and are still small enough to try unit by unit.
 */
#include <stdbool.h>

#include "tests/mrplan/test.h"

#define LAYOUTS 100000
#define MAX_SEGMENTS 6
#define MAX_UNITS (MAX_SEGMENTS * 64)

struct layout {
	unsigned int scale;
	struct mrplan_request request;
	struct mrplan_segment segments[MAX_SEGMENTS];
	struct mrplan_dma_list list;
	/* The DMA address of each unit from the offset on, and which segment holds it. */
	uint64_t dma[MAX_UNITS];
	size_t owner[MAX_UNITS];
	size_t units;
};

/* Mostly near `near` modulo some power of two, for nothing else would ever allow a large size. */
static uint64_t random_address(uint64_t *seed, uint64_t near, uint64_t page)
{
	switch (random_below(seed, 8)) {
	case 0:
		return next_random(seed) & -page;
	case 1:
		return -page * (1 + random_below(seed, 8));
	default:
		return (near + (next_random(seed) << random_below(seed, 64))) & -page;
	}
}

static void add_segment(struct layout *layout, uint64_t *seed, uint64_t page, uint64_t offset)
{
	uint64_t unit = UINT64_C(1) << layout->scale;
	size_t index = layout->list.dma_count++;
	struct mrplan_segment *segment = &layout->segments[index];

	if (index && !random_below(seed, 3))
		segment->addr = segment[-1].addr + segment[-1].length;
	else
		segment->addr =
			random_address(seed, layout->request.iova + layout->units * unit, page);
	segment->length = page * (1 + random_below(seed, 4));
	if (segment->addr && segment->length > -segment->addr)
		segment->length = -segment->addr;
	for (; offset < segment->length; offset += unit) {
		layout->owner[layout->units] = index;
		layout->dma[layout->units++] = segment->addr + offset;
	}
}

static void random_layout(struct layout *layout, uint64_t *seed)
{
	unsigned int scale = random_below(seed, 2) ? 0 : random_below(seed, 55);
	uint64_t unit = UINT64_C(1) << scale;
	uint64_t page = unit << random_below(seed, 5);
	uint64_t offset = random_below(seed, page) & -unit;
	size_t segments = 1 + random_below(seed, MAX_SEGMENTS);
	uint64_t sizes = next_random(seed);

	layout->scale = scale;
	layout->units = 0;
	layout->list = (struct mrplan_dma_list){ layout->segments, 0 };
	layout->request = (struct mrplan_request){
		.iova = random_address(seed, 0, page) +
			(random_below(seed, 8) ? offset : random_below(seed, page) & -unit),
		.offset = offset,
		.page_sizes = (random_below(seed, 2) ? sizes : sizes & next_random(seed)) & -unit,
	};
	for (size_t i = 0; i < segments; i++)
		add_segment(layout, seed, page, i ? 0 : offset);
	layout->request.length = (1 + random_below(seed, layout->units)) << scale;
}

/*
 * Fills a translation table as a NIC would use it. Returns its length, or 0 if a byte goes
 * astray.
 */
static size_t translate(const struct layout *layout, uint64_t size, uint64_t *table)
{
	const struct mrplan_request *request = &layout->request;
	size_t count = 0;

	for (size_t i = 0; i < request->length >> layout->scale; i++) {
		uint64_t iova = request->iova + ((uint64_t)i << layout->scale);

		if (iova < request->iova)
			return 0;
		if (!i || !(iova & (size - 1)))
			table[count++] = layout->dma[i] & -size;
		if (table[count - 1] + (iova & (size - 1)) != layout->dma[i])
			return 0;
	}
	return count;
}

static uint64_t oracle_size(const struct layout *layout)
{
	uint64_t table[MAX_UNITS], best = 0;

	for (uint64_t size = 1; size; size <<= 1) {
		size_t count =
			layout->request.page_sizes & size ? translate(layout, size, table) : 0;

		if (count)
			best = size;
		if (count == 1)
			break;
	}
	return best;
}

static void check_reason(const struct layout *layout, const struct mrplan_plan *plan)
{
	const struct mrplan_request *request = &layout->request;
	uint64_t larger =
		request->page_sizes & (plan->page_size ? -plan->page_size << 1 : UINT64_MAX);
	size_t unit = (plan->limit_iova - request->iova) >> layout->scale;
	uint64_t table[MAX_UNITS];
	struct mrplan_iter iter;

	assert_int_equal(plan->next_size, larger & -larger);
	switch (plan->limit) {
	case MRPLAN_LIMIT_DEVICE:
		assert_int_equal(larger, 0);
		return;
	case MRPLAN_LIMIT_ONE_BLOCK:
		assert_int_equal(plan->block_count, 1);
		return;
	case MRPLAN_LIMIT_IOVA_WRAP:
		assert_true(request->iova + request->length - 1 < request->iova);
		return;
	case MRPLAN_LIMIT_BREAK:
		assert_int_not_equal(plan->limit_iova % plan->next_size, 0);
		assert_int_not_equal(layout->owner[unit], layout->owner[unit - 1]);
		break;
	default:
		assert_int_equal(plan->limit, MRPLAN_LIMIT_ALIGNMENT);
		assert_int_not_equal((plan->limit_iova - plan->limit_addr) % plan->next_size, 0);
	}
	assert_int_equal(layout->dma[unit], plan->limit_addr);
	assert_int_equal(translate(layout, plan->next_size, table), 0);
	assert_int_equal(mrplan_iter_init(&iter, request, &layout->list, plan->next_size), EDOM);
}

static void selection_agrees_with_oracle(void **state)
{
	size_t seen[MRPLAN_LIMIT_IOVA_WRAP + 1] = { 0 };
	uint64_t seed = 1, sizes_seen = 0;

	for (int i = 0; i < LAYOUTS; i++) {
		uint64_t table[MAX_UNITS] = {};
		struct layout layout;
		struct mrplan_plan plan;

		random_layout(&layout, &seed);
		plan = must_select(&layout.request, &layout.list);
		assert_int_equal(plan.page_size, oracle_size(&layout));
		check_reason(&layout, &plan);
		seen[plan.limit]++;
		sizes_seen |= plan.page_size;
		if (!plan.page_size)
			continue;
		assert_int_equal(plan.block_count, translate(&layout, plan.page_size, table));
		assert_blocks(&layout.request, &layout.list, plan.page_size, table,
			      plan.block_count);
	}

	/* The layouts must go on reaching every size and every outcome. */
	assert_int_equal(sizes_seen, UINT64_MAX);
	for (size_t limit = 0; limit < ARRAY_SIZE(seen); limit++)
		assert_true(seen[limit] > 100 || limit == MRPLAN_LIMIT_UNKNOWN);
}

/* The longest run of units from `first` on that one MR of max_pages can translate. */
static size_t oracle_map(const struct layout *layout, size_t first, uint64_t size, size_t max_pages,
			 uint64_t *table, size_t *count)
{
	size_t i;

	*count = 0;
	for (i = first; i < layout->units; i++) {
		uint64_t in_page =
			(layout->dma[first] + ((uint64_t)(i - first) << layout->scale)) % size;

		if (i == first || !in_page) {
			if (*count == max_pages || layout->dma[i] % size != in_page)
				break;
			table[(*count)++] = layout->dma[i] - in_page;
		}
		if (table[*count - 1] + in_page != layout->dma[i])
			break;
	}
	return i - first;
}

static void map_whole_list(const struct layout *layout, uint64_t size, size_t max_pages)
{
	struct mrplan_dma_list rest = layout->list;
	uint64_t offset = layout->request.offset;
	size_t done = 0;

	while (rest.dma_count) {
		uint64_t pages[MAX_UNITS], table[MAX_UNITS];
		struct mrplan_mapping got;
		size_t count, units = oracle_map(layout, done, size, max_pages, table, &count);

		assert_int_equal(
			mrplan_map(&rest, offset, size, pages, max_pages, &got, sizeof(got)), 0);
		assert_int_equal(got.iova, layout->dma[done]);
		assert_int_equal(got.length, (uint64_t)units << layout->scale);
		assert_int_equal(got.page_count, count);
		assert_memory_equal(pages, table, count * sizeof(*pages));
		done += units;
		rest.segments += got.dma_consumed;
		rest.dma_count -= got.dma_consumed;
		offset = got.resume_offset;
		assert_int_equal(got.stop == MRPLAN_STOP_END, !rest.dma_count);
	}
	assert_int_equal(done, layout->units);
}

static void resumed_mapping_agrees_with_oracle(void **state)
{
	uint64_t seed = 2;

	for (int i = 0; i < LAYOUTS; i++) {
		struct layout layout;
		uint64_t size;

		random_layout(&layout, &seed);
		size = UINT64_C(1) << (layout.scale + random_below(&seed, 7));
		map_whole_list(&layout, size, 1 + random_below(&seed, 12));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(selection_agrees_with_oracle),
		cmocka_unit_test(resumed_mapping_agrees_with_oracle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
