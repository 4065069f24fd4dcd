// SPDX-License-Identifier: MIT
/* A verbs call drives the device in its own thread, also where the doorbell is a plain store. */
// ctest: ON shim shim:mlx5 shim:efa
#include "tests/rig/rig.h"

#define HALF (BUFFER_SIZE / 2)
#define ROUNDS 200

/* All three models have datagrams. */
static struct end *open_datagrams(bool wr_api)
{
	return open_pair(.type = IBV_QPT_UD, .wr_api = wr_api, .channel = true);
}

static void send_one(const struct end *end)
{
	struct ibv_qp_ex *qp = end->options.wr_api ? ibv_qp_to_qp_ex(end->qp) : NULL;

	receive_at(end->peer, HALF, GRH_SIZE + 8);
	if (!qp) {
		post_at(end, IBV_WR_SEND, 0, 8);
		return;
	}
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_ud_addr(qp, end->ah, end->remote.qpn, QKEY);
	ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)end->buffer, 8);
	assert_int_equal(ibv_wr_complete(qp), 0);
}

static void assert_completed(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
}

/* mlx5 rewrites wr_complete when a QP is connected again. */
static void send_without_waiting(struct end *a)
{
	for (int round = 0; round < ROUNDS; round++) {
		if (round == ROUNDS / 2)
			connect_pair(a);
		send_one(a);
		assert_completed(a->send_cq);
		assert_completed(a->recv_cq);
	}
}

static void a_post_waits_for_no_thread(void)
{
	send_without_waiting(open_datagrams(false));
}

static void a_batch_waits_for_no_thread(void)
{
	send_without_waiting(open_datagrams(true));
}

/* If the shim's thread happens to attend to the CQ, it may take an event and post it itself. */
static void an_arming_waits_for_no_thread(void)
{
	struct end *a = open_datagrams(false);
	struct ibv_cq *cq;
	void *unused;
	int late = 0;

	for (int round = 0; round < ROUNDS; round++) {
		assert_int_equal(ibv_req_notify_cq(a->send_cq, 0), 0);
		send_one(a);
		late += !readable(a->channel->fd, 0);
		assert_true(readable(a->channel->fd, PATIENCE_MS));
		assert_int_equal(ibv_get_cq_event(a->channel, &cq, &unused), 0);
		ibv_ack_cq_events(cq, 1);
		assert_completed(a->send_cq);
		assert_completed(a->recv_cq);
	}
	assert_in_range(late, 0, 2);
}

/* The statement after each call keeps it from being a jump, which would leave no frame. */
static __attribute__((noinline)) void read_at(struct end *a, size_t offset)
{
	struct request one;

	request_init(&one, a, IBV_WR_RDMA_READ, 0, 64);
	one.wr.wr.rdma.remote_addr = (uintptr_t)a->buffer + offset;
	must_post(a, one.wr);
	await_status(a->send_cq, IBV_WC_REM_ACCESS_ERR);
}

static __attribute__((noinline)) void fetch_index(struct end *a)
{
	read_at(a, BUFFER_SIZE - 6);
	connect_pair(a);
}

static __attribute__((noinline)) void fetch_block(struct end *a)
{
	read_at(a, BUFFER_SIZE + 64);
	connect_pair(a);
}

static void callers_of_one_wrapper_get_a_finding_each(void)
{
	struct end *a = open_pair();

	tolerate("info", "wc-error");
	fetch_index(a);
	await_finding("error", "remote-bounds", "fetch_index");
	fetch_block(a);
	await_finding("error", "remote-bounds", "fetch_block");
}

static const struct scenario scenarios[] = {
	SCENARIO(a_post_waits_for_no_thread),
	SCENARIO(a_batch_waits_for_no_thread),
	SCENARIO(an_arming_waits_for_no_thread),
	{ "a_post_needs_no_checks", a_post_waits_for_no_thread, .options = "no-checks=1" },
	{ "a_batch_needs_no_checks", a_batch_waits_for_no_thread, .options = "no-checks=1" },
	SCENARIO(callers_of_one_wrapper_get_a_finding_each, .devices = "shim:mlx5"),
};

SCENARIO_MAIN(scenarios)
