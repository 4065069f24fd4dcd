// SPDX-License-Identifier: MIT
/* What the library refuses, and how its structs grow. */
#include <string.h>

#include "tests/mrplan/test.h"

static const struct mrplan_segment two_pages[] = { { K(64), K(8) } };

static int select_one(struct mrplan_request request, struct mrplan_segment segment)
{
	struct mrplan_plan plan;

	return mrplan_select(&request, &(struct mrplan_dma_list){ &segment, 1 }, &plan,
			     sizeof(plan));
}

static void select_names_the_fault(void **state)
{
	const struct mrplan_request page = { .length = K(4), .page_sizes = K(4) };

	assert_int_equal(select_one(page, two_pages[0]), 0);
	assert_int_equal(select_one(page, (struct mrplan_segment){ 0, K(4) - 1 }), ERANGE);
	assert_int_equal(select_one(page, (struct mrplan_segment){ 0, 0 }), EINVAL);
	assert_int_equal(select_one(page, (struct mrplan_segment){ -K(4), K(8) }), EINVAL);
	assert_int_equal(select_one((struct mrplan_request){ .length = 0 }, two_pages[0]), EINVAL);
	assert_int_equal(
		select_one((struct mrplan_request){ .length = 1, .offset = K(8) }, two_pages[0]),
		EINVAL);
	assert_int_equal(
		select_one((struct mrplan_request){ .comp_mask = 1, .length = 1 }, two_pages[0]),
		EOPNOTSUPP);
}

static void map_names_the_fault(void **state)
{
	const struct mrplan_segment halves[] = { { 0, G(1) << 33 }, { 0, G(1) << 33 } };
	const struct mrplan_dma_list empty = { two_pages, 0 };
	struct mrplan_mapping got;

	assert_int_equal(mrplan_map(&empty, 0, K(4), NULL, 8, &got, sizeof(got)), EINVAL);
	assert_int_equal(mrplan_map(DMA_LIST(two_pages), K(8), K(4), NULL, 8, &got, sizeof(got)),
			 EINVAL);
	assert_int_equal(mrplan_map(DMA_LIST(two_pages), 0, K(12), NULL, 8, &got, sizeof(got)),
			 EINVAL);
	assert_int_equal(mrplan_map(DMA_LIST(two_pages), 0, K(4), NULL, 0, &got, sizeof(got)),
			 ENOMEM);
	assert_int_equal(mrplan_map(DMA_LIST(halves), 0, K(4), NULL, UINT64_MAX, &got, sizeof(got)),
			 EOVERFLOW);
}

static void scatter_lists_name_the_fault(void **state)
{
	const uint64_t pages[] = { K(4), K(12) };
	struct mrplan_segment storage[2], dma_storage[2];
	struct mrplan_cpu_list cpu;
	struct mrplan_dma_list dma;

	assert_int_equal(mrplan_combine(pages, 2, K(8), G(1), storage, &cpu), EINVAL);
	assert_int_equal(mrplan_combine(pages, 2, K(4), K(2), storage, &cpu), EINVAL);
	assert_int_equal(mrplan_combine(pages, 2, K(4), G(1), storage, &cpu), 0);
	assert_int_equal(mrplan_unfold(&cpu, NULL, 0), 2);
	assert_int_equal(mrplan_dma_map(&cpu, 1, G(1), dma_storage, &dma), EINVAL);
	assert_int_equal(mrplan_dma_map(&cpu, -K(4), G(1), dma_storage, &dma), EOVERFLOW);
	assert_int_equal(mrplan_dma_map(&cpu, -K(8), G(1), dma_storage, &dma), 0);
}

static void block_count_never_overflows(void **state)
{
	assert_int_equal(mrplan_block_count(1, UINT64_MAX, 1), UINT64_MAX);
	assert_int_equal(mrplan_block_count(1, UINT64_MAX, G(1) << 33), 2);
	assert_int_equal(mrplan_block_count(2, UINT64_MAX, K(4)), 0);
}

static void older_and_newer_callers_get_their_own_size(void **state)
{
	const struct mrplan_request request = { .length = K(8), .page_sizes = K(4) };
	struct mrplan_plan plans[2];

	memset(plans, 0xff, sizeof(plans));
	assert_int_equal(mrplan_select(&request, DMA_LIST(two_pages), plans, sizeof(uint64_t)), 0);
	assert_int_equal(plans[0].page_size, K(4));
	assert_int_equal(plans[0].block_count, UINT64_MAX);
	assert_int_equal(mrplan_select(&request, DMA_LIST(two_pages), plans, sizeof(plans)), 0);
	assert_int_equal(plans[0].block_count, 2);
	assert_int_equal(plans[1].page_size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(select_names_the_fault),
		cmocka_unit_test(map_names_the_fault),
		cmocka_unit_test(scatter_lists_name_the_fault),
		cmocka_unit_test(block_count_never_overflows),
		cmocka_unit_test(older_and_newer_callers_get_their_own_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
