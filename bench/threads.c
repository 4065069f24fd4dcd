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
#define SIZE 64
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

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

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = ACCESS,
		.port_num = 1,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .grh.hop_limit = 1, .is_global = 1, .port_num = 1 },
		.timeout = 14,
	};

	must(!ibv_query_gid(qp->context, 1, 0, &attr.ah_attr.grh.dgid));
	must(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	must(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	must(!ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				    IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

static struct loop make_loop(struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 16, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 16, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct loop loop;

	must(cq);
	loop.qp = ibv_create_qp(pd, &init);
	loop.mr = ibv_reg_mr(pd, touched_pages(2UL * SIZE), 2UL * SIZE, ACCESS);
	must(loop.qp && loop.mr);
	connect_to_itself(loop.qp);
	return loop;
}

static double ns_per_request(struct ibv_qp *qp, const struct ibv_mr *mr)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, SIZE, mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE },
			   *bad;
	double start = now_ns();
	struct ibv_wc wc;

	wr.wr.rdma.remote_addr = sge.addr + SIZE;
	wr.wr.rdma.rkey = mr->rkey;
	for (int i = 0; i < BATCH; i++) {
		must(!ibv_post_send(qp, &wr, &bad));
		while (!ibv_poll_cq(qp->send_cq, 1, &wc))
			;
		must(wc.status == IBV_WC_SUCCESS);
	}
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
