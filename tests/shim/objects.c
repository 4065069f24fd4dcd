// SPDX-License-Identifier: MIT
/* Completion queues, events, shared receive queues, windows and reregistration, on any device. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "rig.h"

static void deliver(struct pair *pair, size_t offset, unsigned int flags)
{
	struct request request;

	post_receive(&pair->b, offset, 8);
	request_init(&request, &pair->a, IBV_WR_SEND, offset, 8);
	request.wr.send_flags |= flags;
	post(&pair->a, &request.wr);
	expect(pair->a.send_cq, IBV_WC_SUCCESS);
}

static void take_notification(struct end *end)
{
	struct ibv_cq *cq;
	void *context;

	assert_int_equal(ibv_get_cq_event(end->channel, &cq, &context), 0);
	assert_ptr_equal(cq, end->recv_cq);
	assert_ptr_equal(context, end);
	ibv_ack_cq_events(cq, 1);
}

static void arming_gives_one_notification(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	int fd = pair->b.channel->fd;
	struct ibv_cq *cq;
	void *context;

	fcntl(fd, F_SETFL, O_NONBLOCK);
	deliver(pair, 0, 0);
	assert_int_equal(ibv_req_notify_cq(pair->b.recv_cq, 1), 0);
	deliver(pair, 0, 0);
	assert_false(readable(fd, 50));
	deliver(pair, 0, IBV_SEND_SOLICITED);
	deliver(pair, 0, IBV_SEND_SOLICITED);
	assert_true(readable(fd, PATIENCE_MS));
	take_notification(&pair->b);
	assert_false(readable(fd, 50));
	assert_int_equal(ibv_get_cq_event(pair->b.channel, &cq, &context), -1);
	assert_int_equal(errno, EAGAIN);
}

/* The teardown would hang if the unread event were counted. */
static void an_unread_notification_does_not_hold_up_destruction(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	assert_int_equal(ibv_req_notify_cq(pair->b.recv_cq, 0), 0);
	deliver(pair, 0, 0);
	assert_true(readable(pair->b.channel->fd, PATIENCE_MS));
}

static void ignore_signal(int number)
{
}

static void *wait_for_notification(void *end)
{
	take_notification(end);
	return NULL;
}

static void a_wait_survives_a_restarting_signal_and_can_be_cancelled(void **state)
{
	struct sigaction action = { .sa_handler = ignore_signal, .sa_flags = SA_RESTART };
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	pthread_t thread;
	void *result;

	sigaction(SIGUSR1, &action, NULL);
	assert_int_equal(ibv_req_notify_cq(pair->b.recv_cq, 0), 0);
	pthread_create(&thread, NULL, wait_for_notification, &pair->b);
	usleep(20000);
	pthread_kill(thread, SIGUSR1);
	usleep(20000);
	deliver(pair, 0, 0);
	pthread_join(thread, &result);
	assert_null(result);

	pthread_create(&thread, NULL, wait_for_notification, &pair->b);
	usleep(20000);
	pthread_cancel(thread);
	pthread_join(thread, &result);
	assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void resizing_keeps_completions(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	for (int i = 0; i < 10; i++)
		deliver(pair, i, 0);
	assert_int_equal(ibv_resize_cq(pair->b.recv_cq, 3), EINVAL);
	assert_int_equal(ibv_resize_cq(pair->b.recv_cq, 5000), 0);
	assert_true(pair->b.recv_cq->cqe >= 5000);
	deliver(pair, 10, 0);
	for (int i = 0; i <= 10; i++)
		assert_int_equal(expect(pair->b.recv_cq, IBV_WC_SUCCESS).wr_id, i);
}

static void an_overrun_is_an_event(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	assert_int_equal(ibv_resize_cq(pair->b.recv_cq, 3), 0);
	for (int i = 0; i < pair->b.recv_cq->cqe; i++)
		deliver(pair, i, 0);
	assert_false(readable(pair->b.context->async_fd, 50));
	post_receive(&pair->b, 0, 8);
	post_simple(&pair->a, IBV_WR_SEND, 0, 8);
	expect_event(&pair->b, IBV_EVENT_CQ_ERR);
}

static void an_extended_cq_gives_the_same_fields(void **state)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 8, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN };
	struct pair *pair = *state;
	struct ibv_cq_ex *cq = ibv_create_cq_ex(pair->b.context, &attr);
	uint64_t deadline = now_ms() + PATIENCE_MS;

	assert_non_null(cq);
	assert_int_equal(ibv_destroy_cq(pair->b.recv_cq), 0);
	pair->b.recv_cq = ibv_cq_ex_to_cq(cq);
	deliver(pair_connect(state, IBV_QPT_RC), 77, 0);
	while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}) == ENOENT)
		assert_true(now_ms() < deadline);
	assert_int_equal(cq->wr_id, 77);
	assert_int_equal(ibv_wc_read_byte_len(cq), 8);
	ibv_end_poll(cq);
}

static void an_srq_reports_its_limit_and_survives_resizing(void **state)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 7, .max_sge = 1 } };
	struct ibv_srq_attr attr = { .max_wr = 100, .srq_limit = 3 };
	struct pair *pair = *state;

	pair->b.srq = ibv_create_srq(pair->b.pd, &init);
	assert_non_null(pair->b.srq);
	pair_connect(state, IBV_QPT_RC);
	for (int i = 0; i < 4; i++)
		post_receive(&pair->b, i * 8, 8);
	assert_int_equal(ibv_modify_srq(pair->b.srq, &attr, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT), 0);

	for (int i = 0; i < 2; i++) {
		assert_false(readable(pair->b.context->async_fd, 50));
		post_simple(&pair->a, IBV_WR_SEND, i * 8, 8);
		assert_int_equal(expect(pair->b.recv_cq, IBV_WC_SUCCESS).wr_id, i * 8);
	}
	expect_event(&pair->b, IBV_EVENT_SRQ_LIMIT_REACHED);
	assert_int_equal(ibv_query_srq(pair->b.srq, &attr), 0);
	assert_int_equal(attr.srq_limit, 0);
	assert_true(attr.max_wr >= 100);
	assert_int_equal(ibv_destroy_srq(pair->b.srq), EBUSY);

	qp_move(pair->b.qp, IBV_QPS_ERR);
	if (on_shim(&pair->b))
		expect_event(&pair->b, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_nothing(pair->b.recv_cq);
}

static void a_drained_send_queue_holds_requests_back(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	assert_int_equal(
		ibv_modify_qp(pair->a.qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	expect_event(&pair->a, IBV_EVENT_SQ_DRAINED);
	post_simple(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
	expect_nothing(pair->a.send_cq);
	qp_move(pair->a.qp, IBV_QPS_RTS);
	if (on_shim(&pair->a))
		expect(pair->a.send_cq, IBV_WC_SUCCESS);
}

static enum ibv_wc_status write_with(struct pair *pair, uint32_t rkey, size_t offset, uint32_t size)
{
	struct request request;

	request_init(&request, &pair->a, IBV_WR_RDMA_WRITE, offset, size);
	request.wr.wr.rdma.rkey = rkey;
	post(&pair->a, &request.wr);
	return next_completion(pair->a.send_cq).status;
}

static struct ibv_mw_bind_info window_range(const struct end *end)
{
	return (struct ibv_mw_bind_info){ end->mr, (uintptr_t)end->buffer + 100, 50,
					  IBV_ACCESS_REMOTE_WRITE };
}

static void a_type_1_window_grants_its_range_alone(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED,
				    .bind_info = window_range(&pair->b) };
	struct ibv_mw *mw = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_1);

	assert_non_null(mw);
	assert_int_equal(ibv_bind_mw(pair->b.qp, mw, &bind), 0);
	assert_int_equal(expect(pair->b.send_cq, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
	assert_int_equal(write_with(pair, mw->rkey, 100, 50), IBV_WC_SUCCESS);
	assert_memory_equal(pair->b.buffer + 100, pair->a.buffer + 100, 50);
	assert_int_equal(ibv_dereg_mr(pair->b.mr), on_shim(&pair->b) ? EBUSY : EINVAL);
	if (on_shim(&pair->b))
		assert_int_equal(write_with(pair, mw->rkey, 100, 51), IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(ibv_dealloc_mw(mw), 0);
}

static void a_type_2_window_ends_at_either_invalidation(void **state)
{
	for (int remote = 0; remote < 2; remote++) {
		struct pair *pair = pair_connect(state, IBV_QPT_RC);
		struct ibv_mw *mw = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);
		uint32_t rkey = ibv_inc_rkey(mw->rkey);
		struct ibv_send_wr bind = { .opcode = IBV_WR_BIND_MW,
					    .send_flags = IBV_SEND_SIGNALED,
					    .bind_mw = { mw, rkey, window_range(&pair->b) } };
		struct end *ender = remote ? &pair->a : &pair->b;
		struct request end;

		post(&pair->b, &bind);
		expect(pair->b.send_cq, IBV_WC_SUCCESS);
		assert_int_equal(write_with(pair, rkey, 100, 50), IBV_WC_SUCCESS);

		post_receive(&pair->b, 0, 8);
		request_init(&end, ender, remote ? IBV_WR_SEND_WITH_INV : IBV_WR_LOCAL_INV, 0, 0);
		end.wr.invalidate_rkey = rkey;
		post(ender, &end.wr);
		expect(ender->send_cq, IBV_WC_SUCCESS);
		if (remote) {
			struct ibv_wc wc = expect(pair->b.recv_cq, IBV_WC_SUCCESS);

			if (on_shim(&pair->b))
				assert_true(wc.wc_flags & IBV_WC_WITH_INV);
			assert_int_equal(wc.invalidated_rkey, rkey);
		}
		assert_int_equal(write_with(pair, rkey, 100, 50), IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(ibv_dealloc_mw(mw), 0);
	}
}

static void a_window_cannot_reach_past_its_mr(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct ibv_mw_bind bind = { .bind_info = window_range(&pair->b) };
	struct ibv_mw *mw = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_1);
	enum ibv_wc_status status;

	bind.bind_info.length = BUFFER_SIZE;
	assert_int_equal(ibv_bind_mw(pair->b.qp, mw, &bind), 0);
	status = next_completion(pair->b.send_cq).status;
	assert_true(status == IBV_WC_MW_BIND_ERR ||
		    (!on_shim(&pair->b) && status == IBV_WC_WR_FLUSH_ERR));
	assert_int_equal(ibv_dealloc_mw(mw), 0);
}

/* rdma-core's rxe provider has no ibv_rereg_mr(), so the command is written as it would be. */
static int reregister(struct ibv_mr *mr, const struct ib_uverbs_rereg_mr *change)
{
	struct ib_uverbs_rereg_mr request = *change;
	struct ib_uverbs_rereg_mr_resp response;
	struct ib_uverbs_cmd_hdr header = { IB_USER_VERBS_CMD_REREG_MR,
					    (sizeof(header) + sizeof(request)) / 4,
					    sizeof(response) / 4 };
	char command[sizeof(header) + sizeof(request)];

	request.response = (uintptr_t)&response;
	request.mr_handle = mr->handle;
	memcpy(command, &header, sizeof(header));
	memcpy(command + sizeof(header), &request, sizeof(request));
	if (write(mr->context->cmd_fd, command, sizeof(command)) < 0)
		return errno;
	mr->lkey = response.lkey;
	mr->rkey = response.rkey;
	return 0;
}

static void reregistration_changes_rights_and_range(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct ibv_mr *mr = ibv_reg_mr(pair->b.pd, pair->b.buffer, 64, IBV_ACCESS_LOCAL_WRITE);
	uintptr_t moved = (uintptr_t)pair->b.buffer + 1000;
	struct ib_uverbs_rereg_mr rights = { .flags = IBV_REREG_MR_CHANGE_ACCESS,
					     .access_flags = ALL_ACCESS };
	struct ib_uverbs_rereg_mr range = { .flags = IBV_REREG_MR_CHANGE_TRANSLATION,
					    .start = moved,
					    .length = 64,
					    .hca_va = moved };

	assert_int_equal(reregister(mr, &rights), 0);
	assert_int_equal(write_with(pair, mr->rkey, 0, 64), IBV_WC_SUCCESS);
	assert_int_equal(reregister(mr, &range), on_shim(&pair->b) ? 0 : EOPNOTSUPP);
	if (on_shim(&pair->b)) {
		assert_int_equal(write_with(pair, mr->rkey, 1000, 64), IBV_WC_SUCCESS);
		assert_memory_equal(pair->b.buffer + 1000, pair->a.buffer + 1000, 64);
		assert_int_equal(write_with(pair, mr->rkey, 0, 64), IBV_WC_REM_ACCESS_ERR);
	}
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(arming_gives_one_notification),
		PAIR_TEST(an_unread_notification_does_not_hold_up_destruction),
		PAIR_TEST(a_wait_survives_a_restarting_signal_and_can_be_cancelled),
		PAIR_TEST(resizing_keeps_completions),
		PAIR_TEST(an_overrun_is_an_event),
		PAIR_TEST(an_extended_cq_gives_the_same_fields),
		PAIR_TEST(an_srq_reports_its_limit_and_survives_resizing),
		PAIR_TEST(a_drained_send_queue_holds_requests_back),
		PAIR_TEST(a_type_1_window_grants_its_range_alone),
		PAIR_TEST(a_type_2_window_ends_at_either_invalidation),
		PAIR_TEST(a_window_cannot_reach_past_its_mr),
		PAIR_TEST(reregistration_changes_rights_and_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
