// SPDX-License-Identifier: MIT
/* Mapping at a page size that the caller has fixed. */
#include <errno.h>

#include "libmrplan/internal.h"

struct mapper {
	uint64_t page_size;
	uint64_t *pages;
	uint64_t max_pages;
	struct mrplan_mapping result;
};

static bool can_join(const struct mrplan_segment *previous, uint64_t addr, uint64_t page_size)
{
	return segment_continues_at(previous, addr) ||
	       !(((previous->addr + previous->length) | addr) & (page_size - 1));
}

/* Lists as many of the range's pages as there is room for, and returns the bytes that they hold. */
static uint64_t take(struct mapper *mapper, uint64_t addr, uint64_t length)
{
	struct mrplan_mapping *result = &mapper->result;
	uint64_t page = addr & -mapper->page_size;
	uint64_t needed = mrplan_block_count(addr, length, mapper->page_size);
	uint64_t count;

	/* The segment before this one has listed the page that they share. */
	if (result->page_count && page != addr) {
		page += mapper->page_size;
		needed--;
	}
	count = min_u64(needed, mapper->max_pages - result->page_count);
	for (uint64_t i = 0; mapper->pages && i < count; i++)
		mapper->pages[result->page_count + i] = page + i * mapper->page_size;
	result->page_count += count;
	return count == needed ? length : page + count * mapper->page_size - addr;
}

static int map_segments(struct mapper *mapper, const struct mrplan_dma_list *list, uint64_t offset)
{
	struct mrplan_mapping *result = &mapper->result;

	for (size_t i = 0; i < list->dma_count; i++, offset = 0) {
		const struct mrplan_segment *segment = &list->segments[i];
		uint64_t taken;

		if (!segment_is_valid(segment) || offset >= segment->length)
			return EINVAL;
		if (i && !can_join(segment - 1, segment->addr, mapper->page_size)) {
			result->stop = MRPLAN_STOP_GAP;
			break;
		}
		taken = take(mapper, segment->addr + offset, segment->length - offset);
		if (__builtin_add_overflow(result->length, taken, &result->length))
			return EOVERFLOW;
		if (offset + taken < segment->length) {
			result->resume_offset = offset + taken;
			result->stop = MRPLAN_STOP_FULL;
			break;
		}
		result->dma_consumed++;
	}
	return 0;
}

int mrplan_map(const struct mrplan_dma_list *list, uint64_t offset, uint64_t page_size,
	       uint64_t *pages, uint64_t max_pages, struct mrplan_mapping *mapping,
	       size_t mapping_size)
{
	struct mapper mapper = { .page_size = page_size, .pages = pages, .max_pages = max_pages };
	int err;

	if (!list->dma_count || !is_power_of_two(page_size))
		return EINVAL;
	if (!max_pages)
		return ENOMEM;
	mapper.result.iova = list->segments[0].addr + offset;
	err = map_segments(&mapper, list, offset);
	if (err)
		return err;
	copy_out(mapping, mapping_size, &mapper.result, sizeof(mapper.result));
	return 0;
}
