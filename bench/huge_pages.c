// SPDX-License-Identifier: MIT
/* bench-huge_pages DEVICE: the milliseconds of registering 1 GiB that is aligned and untouched. */
#include "bench.h"

#define LENGTH (1UL << 30)
#define ALIGNMENT (2UL << 20)

int main(int argc, char **argv)
{
	void *buffer = aligned_alloc(ALIGNMENT, LENGTH);
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	double start;

	if (argc != 2)
		errx(2, "usage: bench-huge_pages DEVICE");
	pd = open_pd(argv[1]);
	start = now_ns();
	mr = buffer ? ibv_reg_mr(pd, buffer, LENGTH, IBV_ACCESS_LOCAL_WRITE) : NULL;
	must(mr);
	printf("%.2f\n", (now_ns() - start) / 1e6);
	must(!ibv_dereg_mr(mr));
	free(buffer);
	return 0;
}
