// SPDX-License-Identifier: MIT
/* Chains that never end, or are longer than their queue: only what the device took is counted. */
// ctest: ON host shim rxe0 LIBRARIES stand-in
#include "tests/vendors/stand_in.h"

#define DEPTH 15
/* mlx5 rounds up to a power of two, in blocks of which these requests take one each. */
#define SEND_DEPTH (on_device("host") ? 16 : DEPTH)
#define REAL .devices = "shim rxe0"

/* @length requests, of which the last leads back to the first if @loops. */
static void post_sends(size_t length, bool loops)
{
	struct end *a = open_pair(.max_inline = 16);
	struct ibv_send_wr *chain = map_pages(length * sizeof(*chain)), *bad;
	struct ibv_sge sge = sge_in(a->mr, 0, 8);

	for (size_t i = 0; i < length; i++) {
		chain[i] = request(a, IBV_WR_RDMA_WRITE, &sge, 1);
		chain[i].wr_id = i;
		chain[i].next = i + 1 < length || loops ? &chain[(i + 1) % length] : NULL;
	}
	assert_int_equal(mprotect(chain, length * sizeof(*chain), PROT_READ), 0);
	for (int round = 0; round < 2; round++) {
		assert_int_equal(ibv_post_send(a->qp, chain, &bad), ENOMEM);
		assert_ptr_equal(bad, &chain[SEND_DEPTH % length]);
		stand_in_run(a->qp);
		for (size_t i = 0; i < SEND_DEPTH; i++)
			assert_int_equal(await_success(a->send_cq).wr_id, i % length);
	}
	expect("info", "sq-overflow", "%d requests are outstanding", SEND_DEPTH);
	assert_no_completion(a->send_cq);
}

static void post_a_send_that_points_at_itself(void)
{
	post_sends(1, true);
}

static void post_a_loop_of_four(void)
{
	post_sends(4, true);
}

static void post_a_thousand(void)
{
	post_sends(1000, false);
}

static void send_chain_that_loops_ends_in_enomem(void)
{
	assert_count(summary_of(post_a_send_that_points_at_itself), "sends", 2L * SEND_DEPTH);
	assert_count(summary_of(post_a_loop_of_four), "sends", 2L * SEND_DEPTH);
}

static void refused_part_of_a_long_chain_is_not_counted(void)
{
	assert_count(summary_of(post_a_thousand), "sends", 2L * SEND_DEPTH);
}

static void post_looping_receives(bool srq)
{
	struct end *a = open_pair(.srq = srq);
	struct ibv_sge sge = sge_in(a->mr, 0, 8);
	struct ibv_recv_wr wr = { .next = &wr, .sg_list = &sge, .num_sge = 1 }, *bad;

	/* Some releases of rxe's library give the errno negated. */
	assert_int_equal(
		abs(srq ? ibv_post_srq_recv(a->srq, &wr, &bad) : ibv_post_recv(a->qp, &wr, &bad)),
		ENOMEM);
	assert_ptr_equal(bad, &wr);
	expect("info", "rq-overflow", "15");
}

static void fill_both_kinds_of_receive_queue(void)
{
	post_looping_receives(false);
	post_looping_receives(true);
}

static void receive_chain_that_loops_ends_in_enomem(void)
{
	assert_count(summary_of(fill_both_kinds_of_receive_queue), "recvs", 2L * DEPTH);
}

static void post_what_is_refused(void)
{
	struct end *a = open_pair(.wr_api = true, .max_inline = 16);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a->qp);

	assert_int_equal(post(a, request(a, IBV_WR_RDMA_WRITE, NULL, -1)), EINVAL);
	expect("error", "sge-count", "negative");
	ibv_wr_start(qp);
	ibv_wr_rdma_write(qp, a->remote.rkey, a->remote.addr);
	ibv_wr_set_sge(qp, a->mr->lkey, (uintptr_t)a->buffer, 8);
	ibv_wr_abort(qp);
	for (int i = 0; i < SEND_DEPTH; i++)
		assert_int_equal(post_write(a, 1, IBV_SEND_SIGNALED), 0);
	if (on_device("rxe0"))
		return;
	assert_int_equal(post_write(a, 1, IBV_SEND_SIGNALED), ENOMEM);
	expect("info", "sq-overflow", "%d requests", SEND_DEPTH);
}

static void refused_and_aborted_requests_are_not_sends(void)
{
	assert_count(summary_of(post_what_is_refused), "sends", SEND_DEPTH);
}

static const struct scenario scenarios[] = {
	SCENARIO(send_chain_that_loops_ends_in_enomem),
	SCENARIO(refused_part_of_a_long_chain_is_not_counted),
	SCENARIO(receive_chain_that_loops_ends_in_enomem, REAL),
	SCENARIO(refused_and_aborted_requests_are_not_sends),
};

SCENARIO_MAIN(scenarios)
