// SPDX-License-Identifier: MIT
/* Scatter lists: from pages to segments and back, and through DMA mapping. */
#include <errno.h>

#include "libmrplan/internal.h"

/* Returns the new count. */
static size_t append(struct mrplan_segment *segments, size_t count, uint64_t addr, uint64_t length,
		     uint64_t max_length)
{
	struct mrplan_segment *last = count ? &segments[count - 1] : NULL;

	if (last && segment_continues_at(last, addr) && last->length <= max_length &&
	    length <= max_length - last->length) {
		last->length += length;
		return count;
	}
	segments[count] = (struct mrplan_segment){ addr, length };
	return count + 1;
}

int mrplan_combine(const uint64_t *pages, size_t page_count, uint64_t page_size,
		   uint64_t max_length, struct mrplan_segment *storage,
		   struct mrplan_cpu_list *list)
{
	size_t count = 0;

	if (!is_power_of_two(page_size) || max_length < page_size)
		return EINVAL;
	for (size_t i = 0; i < page_count; i++) {
		if (pages[i] & (page_size - 1))
			return EINVAL;
		count = append(storage, count, pages[i], page_size, max_length);
	}
	*list = (struct mrplan_cpu_list){ storage, count, page_size };
	return 0;
}

uint64_t mrplan_unfold(const struct mrplan_cpu_list *list, uint64_t *pages, size_t max_pages)
{
	uint64_t total = 0;

	for (size_t i = 0; i < list->cpu_count; i++) {
		const struct mrplan_segment *segment = &list->segments[i];
		uint64_t count =
			mrplan_block_count(segment->addr, segment->length, list->page_size);

		for (uint64_t n = 0; n < count && total + n < max_pages; n++)
			pages[total + n] = (segment->addr & -list->page_size) + n * list->page_size;
		total += count;
	}
	return total;
}

int mrplan_dma_map(const struct mrplan_cpu_list *list, uint64_t iommu_base, uint64_t max_length,
		   struct mrplan_segment *storage, struct mrplan_dma_list *mapped)
{
	bool direct = iommu_base == MRPLAN_DMA_DIRECT;
	uint64_t next = iommu_base;
	size_t count = 0;

	/* Mapping in place would lose the list that the pages are released from. */
	if (storage == list->segments || (!direct && (iommu_base & (list->page_size - 1))))
		return EINVAL;
	for (size_t i = 0; i < list->cpu_count; i++) {
		const struct mrplan_segment *segment = &list->segments[i];

		if (!segment_is_valid(segment))
			return EINVAL;
		if (direct) {
			storage[count++] = *segment;
			continue;
		}
		if ((i && !next) || range_wraps(next, segment->length))
			return EOVERFLOW;
		count = append(storage, count, next, segment->length, max_length);
		next += segment->length;
	}
	*mapped = (struct mrplan_dma_list){ storage, count };
	return 0;
}
