// SPDX-License-Identifier: MIT
/*
 * bench-register DEVICE LAYER SIZE COUNT: the median microseconds of ibv_reg_mr() plus
 * ibv_dereg_mr(), with the layer and without.
 */
#include "bench.h"

static double register_us(struct ibv_pd *pd, void *buffer, size_t size)
{
	double start = now_ns();
	struct ibv_mr *mr = ibv_reg_mr(pd, buffer, size, IBV_ACCESS_LOCAL_WRITE);

	must(mr && !ibv_dereg_mr(mr));
	return (now_ns() - start) / 1e3;
}

int main(int argc, char **argv)
{
	double *layered, *bare;
	size_t size, count;
	struct sides pds;
	void *buffer;

	if (argc != 5)
		errx(2, "usage: bench-register DEVICE LAYER SIZE COUNT");
	pds = open_both_sides(argv[1], argv[2]);
	size = positive(argv[3]);
	count = positive(argv[4]);
	buffer = touched_pages(size);
	layered = touched_pages(count * sizeof(*layered));
	bare = touched_pages(count * sizeof(*bare));

	for (size_t i = 0; i < count; i++) {
		layered[i] = register_us(pds.layered, buffer, size);
		bare[i] = register_us(pds.bare, buffer, size);
	}
	printf("%.2f %.2f\n", median(layered, count), median(bare, count));
	return 0;
}
