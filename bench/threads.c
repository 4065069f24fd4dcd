// SPDX-License-Identifier: MIT
/*
 * bench-threads DEVICE LAYER THREADS: the nanoseconds that the layer adds to posting and polling a
 * 64-byte WRITE. The threads share a context and a PD, and each has its own CQ, MR and QP, which is
 * connected to itself.
 */
#include <pthread.h>

#include "bench.h"

#define MAX_THREADS 64
#define BATCHES 2001
#define BATCH 250

struct loop {
	struct ibv_qp *qp;
	struct ibv_mr *mr;
};

struct worker {
	pthread_t thread;
	double added_ns;
};

static struct sides pds;
static pthread_barrier_t start_line;

static struct loop make_loop(struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 16, NULL, NULL, 0);

	must(cq);
	return (struct loop){ create_looped_qp(pd, cq), register_page(pd, touched_pages(PAGE)) };
}

static double ns_per_request(struct ibv_qp *qp, const struct ibv_mr *mr)
{
	double start = now_ns();

	for (int i = 0; i < BATCH; i++)
		write_and_wait(qp, mr);
	return (now_ns() - start) / BATCH;
}

/* Each thread makes its own objects, so that malloc() keeps them off the others' cache lines. */
static void *work(void *arg)
{
	struct loop bare = make_loop(pds.bare), layered = make_loop(pds.layered);
	struct worker *worker = arg;
	double added[BATCHES];

	pthread_barrier_wait(&start_line);
	for (int batch = 0; batch < BATCHES; batch++) {
		added[batch] = ns_per_request(layered.qp, layered.mr);
		added[batch] -= ns_per_request(bare.qp, bare.mr);
	}
	worker->added_ns = median(added, BATCHES);
	return NULL;
}

int main(int argc, char **argv)
{
	struct worker workers[MAX_THREADS];
	double sum = 0;
	size_t count;

	if (argc != 4 || positive(argv[3]) > MAX_THREADS)
		errx(2, "usage: bench-threads DEVICE LAYER THREADS (at most %d)", MAX_THREADS);
	pds = open_both_sides(argv[1], argv[2]);
	count = positive(argv[3]);
	pthread_barrier_init(&start_line, NULL, count);
	for (size_t i = 0; i < count; i++)
		must(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	for (size_t i = 0; i < count; i++) {
		pthread_join(workers[i].thread, NULL);
		sum += workers[i].added_ns;
	}
	printf("%.2f\n", sum / count);
	return 0;
}
