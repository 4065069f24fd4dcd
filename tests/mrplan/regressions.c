// SPDX-License-Identifier: MIT
/* Failures from the field, each named for what its users saw. */
#include "tests/mrplan/test.h"

#define MAX_PAGES 64

struct pinned {
	uint64_t pages[MAX_PAGES];
	size_t count;
	struct mrplan_segment cpu_storage[MAX_PAGES], dma_storage[MAX_PAGES];
	struct mrplan_cpu_list cpu;
	struct mrplan_dma_list dma;
};

static void combine_and_map(struct pinned *pinned, uint64_t page_size, uint64_t max_length,
			    uint64_t iommu_base)
{
	assert_int_equal(mrplan_combine(pinned->pages, pinned->count, page_size, max_length,
					pinned->cpu_storage, &pinned->cpu),
			 0);
	assert_int_equal(
		mrplan_dma_map(&pinned->cpu, iommu_base, G(2), pinned->dma_storage, &pinned->dma),
		0);
}

static void assert_releases_what_was_pinned(const struct pinned *pinned)
{
	uint64_t released[MAX_PAGES];

	assert_int_equal(mrplan_unfold(&pinned->cpu, released, MAX_PAGES), pinned->count);
	assert_memory_equal(released, pinned->pages, pinned->count * sizeof(*released));
}

/* EFA, 2020: the first segment's end set no limit, and 8K blocks reached outside the MR. */
static void mpi_hangs_on_blocks_outside_the_mr(void **state)
{
	const struct mrplan_segment segments[] = { { 0x103dcb2000, K(12) },
						   { 0x103dd5d000, K(20) } };
	struct mrplan_request request = { .iova = 0x7f0000000000,
					  .length = K(32),
					  .page_sizes = SIZES_4K_TO_2G };
	struct mrplan_plan plan = must_select(&request, DMA_LIST(segments));
	struct mrplan_iter iter;

	assert_int_equal(plan.page_size, K(4));
	assert_int_equal(plan.block_count, 8);
	assert_int_equal(plan.limit, MRPLAN_LIMIT_BREAK);
	assert_int_equal(plan.limit_iova, request.iova + K(12));
	assert_int_equal(mrplan_iter_init(&iter, &request, DMA_LIST(segments), K(8)), EDOM);
}

/* hns on arm64, 2019: after pages were combined, release walked two where one was pinned. */
static void host_crashes_releasing_more_pages_than_were_pinned(void **state)
{
	uint64_t seed = 3;

	for (int round = 0; round < 10000; round++) {
		struct pinned pinned = { .count = 1 + random_below(&seed, MAX_PAGES) };
		uint64_t page_size = K(4) << 2 * random_below(&seed, 3);
		uint64_t max_length = page_size + random_below(&seed, 8 * page_size);
		uint64_t page = -4 * page_size;

		for (size_t i = 0; i < pinned.count; i++, page += page_size) {
			if (!random_below(&seed, 4))
				page = random_below(&seed, 128) * page_size;
			pinned.pages[i] = page;
		}
		combine_and_map(&pinned, page_size, max_length,
				round % 2 ? G(1) : MRPLAN_DMA_DIRECT);
		assert_releases_what_was_pinned(&pinned);
		for (size_t i = 0; i < pinned.cpu.cpu_count; i++) {
			const struct mrplan_segment *segment = &pinned.cpu.segments[i];

			assert_true(segment->length <= max_length);
			assert_true(segment->addr + segment->length - 1 >= segment->addr);
		}
	}
}

/* NFS/RDMA behind an AMD IOMMU, 2020: the count after mapping was used to unmap. */
static void iommu_leaks_entries_unmapped_with_the_merged_count(void **state)
{
	struct pinned pinned = { .pages = { 0x5000, 0x9000, 0x2000, 0x7000 }, .count = 4 };

	combine_and_map(&pinned, K(4), G(2), 0xfff00000);
	assert_int_equal(pinned.dma.dma_count, 1);
	assert_int_equal(pinned.dma_storage[0].length, K(16));
	assert_int_equal(pinned.cpu.cpu_count, 4);
	assert_releases_what_was_pinned(&pinned);
	assert_int_equal(
		mrplan_dma_map(&pinned.cpu, 0xfff00000, G(2), pinned.cpu_storage, &pinned.dma),
		EINVAL);
}

/* Lustre on arm64: 16 pages of 64K became one entry, and "1 mapped" was compared with 16. */
static void every_bulk_transfer_is_refused_after_merging(void **state)
{
	struct pinned pinned = { .count = 16 };
	struct mrplan_mapping got;
	uint64_t pages[16];

	for (size_t i = 0; i < pinned.count; i++)
		pinned.pages[i] = G(8) + i * K(128);
	combine_and_map(&pinned, K(64), G(2), 0x80500000);
	assert_int_equal(pinned.cpu.cpu_count, 16);
	assert_int_equal(mrplan_map(&pinned.dma, 0, K(64), pages, 16, &got, sizeof(got)), 0);
	assert_int_equal(got.dma_consumed, 1);
	assert_int_equal(got.dma_consumed, pinned.dma.dma_count);
	assert_int_equal(got.length, M(1));
	assert_int_equal(got.page_count, 16);
	for (size_t i = 0; i < 16; i++)
		assert_int_equal(pages[i], 0x80500000 + i * K(64));
}

/* The kernel lists one page for an entry that ends at 2^64. */
static void pages_are_lost_at_the_top_of_the_address_space(void **state)
{
	const struct mrplan_segment segments[] = { { -M(1), M(1) } };
	struct mrplan_mapping got;

	assert_int_equal(mrplan_map(DMA_LIST(segments), 0, K(4), NULL, 512, &got, sizeof(got)), 0);
	assert_int_equal(got.page_count, 256);
}

/* CVE-2026-53133: the iterator's step was 32 bits wide. */
static void blocks_of_4g_and_more_get_wrong_addresses(void **state)
{
	const struct mrplan_segment segments[] = { { G(16), G(3) },
						   { G(19), G(3) },
						   { G(22), G(6) } };
	struct mrplan_request request = { .iova = G(64), .length = G(12), .page_sizes = G(4) };
	const uint64_t blocks[] = { G(16), G(20), G(24) };

	assert_blocks(&request, DMA_LIST(segments), G(4), blocks, ARRAY_SIZE(blocks));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mpi_hangs_on_blocks_outside_the_mr),
		cmocka_unit_test(host_crashes_releasing_more_pages_than_were_pinned),
		cmocka_unit_test(iommu_leaks_entries_unmapped_with_the_merged_count),
		cmocka_unit_test(every_bulk_transfer_is_refused_after_merging),
		cmocka_unit_test(pages_are_lost_at_the_top_of_the_address_space),
		cmocka_unit_test(blocks_of_4g_and_more_get_wrong_addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
