// SPDX-License-Identifier: MIT
/* bench-register DEVICE SIZE COUNT: the median microseconds of ibv_reg_mr() plus ibv_dereg_mr(). */
#include "bench.h"

int main(int argc, char **argv)
{
	size_t size, count;
	struct ibv_pd *pd;
	double *samples;
	void *buffer;

	if (argc != 4)
		errx(2, "usage: bench-register DEVICE SIZE COUNT");
	pd = open_pd(argv[1]);
	size = positive(argv[2]);
	count = positive(argv[3]);
	buffer = touched_pages(size);
	samples = touched_pages(count * sizeof(*samples));

	for (size_t i = 0; i < count; i++) {
		double start = now_ns();
		struct ibv_mr *mr = ibv_reg_mr(pd, buffer, size, IBV_ACCESS_LOCAL_WRITE);

		must(mr && !ibv_dereg_mr(mr));
		samples[i] = now_ns() - start;
	}
	printf("%.2f\n", median(samples, count) / 1e3);
	return 0;
}
