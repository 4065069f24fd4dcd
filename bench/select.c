// SPDX-License-Identifier: MIT
/* bench-select SEGMENTS: the median milliseconds of choosing a page size over that many. */
#include "bench.h"
#include "libmrplan/mrplan.h"

#define SEGMENT_SIZE (2ULL << 20)
#define RUNS 9

int main(int argc, char **argv)
{
	struct mrplan_request request = { .page_sizes = 0xfffff000 };
	struct mrplan_segment *segments;
	struct mrplan_dma_list list;
	struct mrplan_plan plan;
	double samples[RUNS];

	if (argc != 2)
		errx(2, "usage: bench-select SEGMENTS");
	list.dma_count = positive(argv[1]);
	list.segments = segments = touched_pages(list.dma_count * sizeof(*segments));
	/* Huge pages with gaps between them, so that every segment has to be looked at. */
	for (size_t i = 0; i < list.dma_count; i++)
		segments[i] = (struct mrplan_segment){ 2 * i * SEGMENT_SIZE, SEGMENT_SIZE };
	request.length = list.dma_count * SEGMENT_SIZE;

	for (int run = 0; run < RUNS; run++) {
		double start = now_ns();

		must(!mrplan_select(&request, &list, &plan, sizeof(plan)));
		samples[run] = now_ns() - start;
		must(plan.page_size == SEGMENT_SIZE);
	}
	printf("%.3f\n", median(samples, RUNS) / 1e6);
	return 0;
}
