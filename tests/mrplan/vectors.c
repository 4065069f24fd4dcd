// SPDX-License-Identifier: MIT
/* Known answers of the selection: most are cases that some kernel once got wrong. */
#include "tests/mrplan/test.h"

struct vector {
	const char *name;
	struct mrplan_request request;
	struct mrplan_segment segments[5];
	uint64_t page_size;
	uint64_t block_count;
	/* Left out where there are more than fit. */
	uint64_t blocks[16];
};

static const struct vector vectors[] = {
	{
		.name = "efa-12k-20k",
		.request = { 0, 0x7f0000000000, 0x8000, 0, 0xfffff000 },
		.segments = { { 0x103dcb2000, 0x3000 }, { 0x103dd5d000, 0x5000 } },
		.page_size = 0x1000,
		.block_count = 8,
		.blocks = { 0x103dcb2000, 0x103dcb3000, 0x103dcb4000, 0x103dd5d000, 0x103dd5e000,
			    0x103dd5f000, 0x103dd60000, 0x103dd61000 },
	},
	{
		.name = "efa-12k-20k-other-iova",
		.request = { 0, 0x89002000, 0x8000, 0, 0xfffff000 },
		.segments = { { 0x103dcb2000, 0x3000 }, { 0x103dd5d000, 0x5000 } },
		.page_size = 0x1000,
		.block_count = 8,
		.blocks = { 0x103dcb2000, 0x103dcb3000, 0x103dcb4000, 0x103dd5d000, 0x103dd5e000,
			    0x103dd5f000, 0x103dd60000, 0x103dd61000 },
	},
	{
		.name = "cross-boundary-128k",
		.request = { 0, 0xf000, 0x7000, 0, 0xfffff000 },
		.segments = { { 0xf000, 0x7000 } },
		.page_size = 0x20000,
		.block_count = 1,
		.blocks = { 0 },
	},
	{
		.name = "count-in-iova-space",
		.request = { 0, 0x1ff000, 0x200000, 0, 0x201000 },
		.segments = { { 0x401ff000, 0x200000 } },
		.page_size = 0x200000,
		.block_count = 2,
		.blocks = { 0x40000000, 0x40200000 },
	},
	{
		.name = "no-size-fits-undefined",
		.request = { 0, 0x10000, 0x1000, 0x40, 0xfffff000 },
		.segments = { { 0x200000, 0x2000 } },
	},
	{
		.name = "no-size-fits-fallback",
		.request = { 0, 0x10000, 0x1000, 0x40, 0xfffff000 },
		.segments = { { 0x200000, 0x2000 } },
	},
	{
		.name = "iterator-counter-wraps",
		.request = { 0, 0x7f0058502000, 0xc0000000, 0, 0xfffff000 },
		.segments = { { 0x2058502000, 0xc0000000 } },
		.page_size = 0x80000000,
		.block_count = 3,
		.blocks = { 0x2000000000, 0x2080000000, 0x2100000000 },
	},
	{
		.name = "odp-iova-left-zero",
		.request = { 0, 0x7f0000000800, 0x4000, 0x800, 0x1000 },
		.segments = { { 0x40000000, 0x5000 } },
		.page_size = 0x1000,
		.block_count = 5,
		.blocks = { 0x40000000, 0x40001000, 0x40002000, 0x40003000, 0x40004000 },
	},
	{
		.name = "host64k-iterator-padding",
		.request = { 0, 0x7f0000003000, 0x2000, 0x3000, 0x40201000 },
		.segments = { { 0x80510000, 0x10000 } },
		.page_size = 0x1000,
		.block_count = 2,
		.blocks = { 0x80513000, 0x80514000 },
	},
	{
		.name = "host64k-small-pages-refused",
		.request = { 0, 0x7f0000003000, 0x2000, 0x3000, 0x40201000 },
		.segments = { { 0x80510000, 0x10000 } },
		.page_size = 0x1000,
		.block_count = 2,
		.blocks = { 0x80513000, 0x80514000 },
	},
	{
		.name = "gpu-16g-congruent",
		.request = { 0, 0x7f0001400000, 0x400000000, 0, 0xfffff000 },
		.segments = { { 0x34401400000, 0xfffff000 },
			      { 0x345013ff000, 0xfffff000 },
			      { 0x346013fe000, 0xfffff000 },
			      { 0x347013fd000, 0xfffff000 },
			      { 0x348013fc000, 0x4000 } },
		.page_size = 0x80000000,
		.block_count = 9,
		.blocks = { 0x34400000000, 0x34480000000, 0x34500000000, 0x34580000000,
			    0x34600000000, 0x34680000000, 0x34700000000, 0x34780000000,
			    0x34800000000 },
	},
	{
		.name = "adjacent-entries-small",
		.request = { 0, 0x7f0000000000, 0x8000, 0, 0xfffff000 },
		.segments = { { 0x40000000, 0x3000 }, { 0x40003000, 0x5000 } },
		.page_size = 0x8000,
		.block_count = 1,
		.blocks = { 0x40000000 },
	},
	{
		.name = "iova-wraps",
		.request = { 0, 0xfffffffffffff000, 0x2000, 0, 0xfffff000 },
		.segments = { { 0x40000000, 0x2000 } },
	},
	{
		.name = "lustre-merged-1m",
		.request = { 0, 0x80500000, 0x100000, 0, 0x10000 },
		.segments = { { 0x80500000, 0x100000 } },
		.page_size = 0x10000,
		.block_count = 16,
		.blocks = { 0x80500000, 0x80510000, 0x80520000, 0x80530000, 0x80540000, 0x80550000,
			    0x80560000, 0x80570000, 0x80580000, 0x80590000, 0x805a0000, 0x805b0000,
			    0x805c0000, 0x805d0000, 0x805e0000, 0x805f0000 },
	},
	{
		.name = "rule-one-byte-takes-smallest",
		.request = { 0, 0x7f0000000005, 0x1, 0x5, 0xfffff000 },
		.segments = { { 0x40000000, 0x1000 } },
		.page_size = 0x1000,
		.block_count = 1,
		.blocks = { 0x40000000 },
	},
	{
		.name = "rule-tie-takes-largest",
		.request = { 0, 0x7f00001ff000, 0x2000, 0, 0x201000 },
		.segments = { { 0x3ffff000, 0x2000 } },
		.page_size = 0x200000,
		.block_count = 2,
		.blocks = { 0x3fe00000, 0x40000000 },
	},
	{
		.name = "iommu-aligned-va",
		.request = { 0, 0x7f0000000000, 0x400000, 0, 0xfffff000 },
		.segments = { { 0xff800000, 0x400000 } },
		.page_size = 0x400000,
		.block_count = 1,
		.blocks = { 0xff800000 },
	},
	{
		.name = "iommu-malloc-style-va",
		.request = { 0, 0x7f0000001010, 0x400000, 0x10, 0xfffff000 },
		.segments = { { 0xff000000, 0x401000 } },
		.page_size = 0x1000,
		.block_count = 1025,
	},
};

static void check_vector(void **state)
{
	const struct vector *vector = *state;
	struct mrplan_dma_list list = { vector->segments, 0 };
	struct mrplan_plan plan;

	while (list.dma_count < ARRAY_SIZE(vector->segments) &&
	       vector->segments[list.dma_count].length)
		list.dma_count++;
	plan = must_select(&vector->request, &list);
	assert_int_equal(plan.page_size, vector->page_size);
	assert_int_equal(plan.block_count, vector->block_count);
	if (plan.page_size && plan.block_count <= ARRAY_SIZE(vector->blocks))
		assert_blocks(&vector->request, &list, plan.page_size, vector->blocks,
			      plan.block_count);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(vectors)];

	for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
		tests[i] = (struct CMUnitTest){
			.name = vectors[i].name,
			.test_func = check_vector,
			.initial_state = (void *)&vectors[i],
		};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
