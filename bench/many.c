// SPDX-License-Identifier: MIT
/*
 * bench-many DEVICE QPS MRS: the median microseconds of registering a page, writing from it and
 * deregistering it, among that many busy QPs and other MRs.
 */
#include "bench.h"

#define ROUNDS 2001
#define UNSIGNALED 16

static double round_us(struct ibv_qp *qp, void *page)
{
	double start = now_ns();
	struct ibv_mr *mr = register_page(qp->pd, page);

	write_and_wait(qp, mr);
	must(!ibv_dereg_mr(mr));
	return (now_ns() - start) / 1e3;
}

int main(int argc, char **argv)
{
	static double samples[ROUNDS];
	char *page = touched_pages(PAGE);
	struct ibv_qp *qp = NULL;
	struct ibv_mr *mr = NULL;
	struct ibv_pd *pd;
	struct ibv_cq *cq;

	if (argc != 4)
		errx(2, "usage: bench-many DEVICE QPS MRS");
	pd = open_pd(argv[1]);
	cq = ibv_create_cq(pd->context, 16, NULL, NULL, 0);
	must(cq);
	for (size_t left = positive(argv[3]); left; left--)
		mr = register_page(pd, page);
	for (size_t left = positive(argv[2]); left; left--) {
		qp = create_looped_qp(pd, cq);
		for (int i = 0; i < UNSIGNALED; i++)
			write_within(qp, mr, 0);
	}
	for (int i = 0; i < ROUNDS; i++)
		samples[i] = round_us(qp, page);
	printf("%.2f\n", median(samples, ROUNDS));
	return 0;
}
