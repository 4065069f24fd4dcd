// SPDX-License-Identifier: MIT
/* Programs that break a rule, and what the device answers. */
#include "rig.h"

static void expect_untouched(const struct end *end)
{
	static const uint8_t zeros[8192];

	assert_memory_equal(end->buffer, zeros, sizeof(zeros));
}

static void expect_refused(struct pair *pair, struct request *request, enum ibv_wc_status status)
{
	post(&pair->a, &request->wr);
	expect(pair->a.send_cq, status);
	assert_int_equal(qp_state(pair->a.qp), IBV_QPS_ERR);
	expect_untouched(&pair->b);
}

static void a_bad_lkey_or_range_is_a_local_error(void **state)
{
	for (int bad_range = 0; bad_range < 2; bad_range++) {
		struct pair *pair = pair_connect(state, IBV_QPT_RC);
		enum ibv_wc_status status;
		struct request request;

		request_init(&request, &pair->a, IBV_WR_RDMA_WRITE, 0, 64);
		if (bad_range)
			request.sge.addr += BUFFER_SIZE - 63;
		else
			request.sge.lkey ^= 1;
		post(&pair->a, &request.wr);
		status = next_completion(pair->a.send_cq).status;
		if (on_shim(&pair->a))
			assert_int_equal(status, IBV_WC_LOC_PROT_ERR);
		else
			assert_true(status == IBV_WC_LOC_QP_OP_ERR ||
				    status == IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(qp_state(pair->a.qp), IBV_QPS_ERR);
		expect_untouched(&pair->b);
	}
}

static void a_read_needs_local_write(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct ibv_mr *mr = ibv_reg_mr(pair->a.pd, pair->a.buffer, 64, 0);
	struct request request;

	request_init(&request, &pair->a, IBV_WR_RDMA_READ, 0, 64);
	request.sge.lkey = mr->lkey;
	expect_refused(pair, &request, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void write_through(void **state, const struct ibv_mr *mr, uint32_t rkey, uint32_t length)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct request request;

	request_init(&request, &pair->a, IBV_WR_RDMA_WRITE, 0, length);
	request.wr.wr.rdma.rkey = mr ? mr->rkey : rkey;
	expect_refused(pair, &request, IBV_WC_REM_ACCESS_ERR);
	if (on_shim(&pair->b)) {
		expect_event(&pair->b, IBV_EVENT_QP_ACCESS_ERR);
		assert_int_equal(qp_state(pair->b.qp), IBV_QPS_ERR);
	}
}

static void the_target_checks_key_range_rights_and_pd(void **state)
{
	struct end *b = &((struct pair *)*state)->b;
	struct ibv_pd *other_pd = ibv_alloc_pd(b->context);
	struct ibv_mr *small = ibv_reg_mr(b->pd, b->buffer, 64, ALL_ACCESS);
	struct ibv_mr *read_only = ibv_reg_mr(b->pd, b->buffer, 64, IBV_ACCESS_REMOTE_READ);
	struct ibv_mr *foreign = ibv_reg_mr(other_pd, b->buffer, 64, ALL_ACCESS);
	uint32_t stale = small->rkey;

	write_through(state, small, 0, 65);
	write_through(state, read_only, 0, 64);
	write_through(state, foreign, 0, 64);
	assert_int_equal(ibv_dereg_mr(small), 0);
	write_through(state, NULL, stale, 64);
	assert_int_equal(ibv_dereg_mr(read_only) | ibv_dereg_mr(foreign), 0);
	assert_int_equal(ibv_dealloc_pd(other_pd), 0);
}

static void the_target_qp_must_allow_the_operation(void **state)
{
	struct pair *pair = *state;
	struct request request;

	pair->b.qp_access = IBV_ACCESS_REMOTE_READ;
	pair_connect(state, IBV_QPT_RC);
	request_init(&request, &pair->a, IBV_WR_RDMA_WRITE, 0, 64);
	expect_refused(pair, &request, IBV_WC_REM_INV_REQ_ERR);
}

static void what_follows_a_failure_is_flushed(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct request chain[3];

	post_receive(&pair->a, 0, 64);
	for (int i = 0; i < 3; i++) {
		request_init(&chain[i], &pair->a, IBV_WR_RDMA_WRITE, i * 64, 64);
		chain[i].wr.next = i < 2 ? &chain[i + 1].wr : NULL;
	}
	chain[1].wr.wr.rdma.rkey ^= 1;
	chain[2].wr.send_flags = 0;
	post(&pair->a, &chain[0].wr);
	assert_int_equal(expect(pair->a.send_cq, IBV_WC_SUCCESS).wr_id, 0);
	assert_int_equal(expect(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR).wr_id, 64);
	assert_int_equal(expect(pair->a.send_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 128);
	expect(pair->a.recv_cq, IBV_WC_WR_FLUSH_ERR);
	assert_memory_equal(pair->b.buffer, pair->a.buffer, 64);
	memset(pair->b.buffer, 0, 64);
	expect_untouched(&pair->b);
}

static void requests_posted_in_the_error_state_are_flushed(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	post_receive(&pair->a, 1, 64);
	qp_move(pair->a.qp, IBV_QPS_ERR);
	assert_int_equal(expect(pair->a.recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 1);
	post_simple(&pair->a, IBV_WR_SEND, 2, 64);
	assert_int_equal(expect(pair->a.send_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
	if (!on_shim(&pair->a))
		return;
	expect_nothing(pair->a.recv_cq);
	post_receive(&pair->a, 3, 64);
	assert_int_equal(expect(pair->a.recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 3);
}

static void a_short_receive_fails_both_sides(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	bool shim = on_shim(&pair->a);
	struct request request;

	post_receive(&pair->b, 0, 63);
	post_receive(&pair->b, 64, 64);
	request_init(&request, &pair->a, IBV_WR_SEND, 0, 64);
	expect_refused(pair, &request, shim ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR);
	expect(pair->b.recv_cq, shim ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_QP_OP_ERR);
	expect(pair->b.recv_cq, IBV_WC_WR_FLUSH_ERR);
}

static void a_receive_with_a_bad_key_fails_both_sides(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct ibv_sge sge = { (uintptr_t)pair->b.buffer, 64, pair->b.mr->lkey ^ 1 };
	struct request request;

	post_receive_list(&pair->b, 0, &sge, 1);
	request_init(&request, &pair->a, IBV_WR_SEND, 0, 64);
	expect_refused(pair, &request, IBV_WC_REM_OP_ERR);
	expect(pair->b.recv_cq, on_shim(&pair->b) ? IBV_WC_LOC_PROT_ERR : IBV_WC_LOC_QP_OP_ERR);
}

static void rnr_retries_run_out(void **state)
{
	for (int retries = 0; retries <= 3; retries += 3) {
		struct pair *pair = *state;
		struct request request;

		pair->a.rnr_retry = retries;
		pair_connect(state, IBV_QPT_RC);
		request_init(&request, &pair->a, IBV_WR_SEND, 0, 64);
		expect_refused(pair, &request, IBV_WC_RNR_RETRY_EXC_ERR);
		assert_int_equal(qp_state(pair->b.qp), IBV_QPS_RTS);
	}
}

static void a_peer_that_never_answers_exhausts_the_retries(void **state)
{
	struct pair *pair = *state;
	struct request request;

	pair->a.timeout = 10;
	pair_connect(state, IBV_QPT_RC);
	qp_move(pair->b.qp, IBV_QPS_RESET);
	request_init(&request, &pair->a, IBV_WR_RDMA_WRITE, 0, 64);
	expect_refused(pair, &request, IBV_WC_RETRY_EXC_ERR);
}

static void a_peer_that_connects_late_is_waited_for(void **state)
{
	struct pair *pair = *state;

	pair->a.qp = end_create_qp(&pair->a, IBV_QPT_RC);
	pair->b.qp = end_create_qp(&pair->b, IBV_QPT_RC);
	end_connect(&pair->a, end_address(&pair->b));
	post_simple(&pair->a, IBV_WR_RDMA_WRITE, 0, 64);
	expect_nothing(pair->a.send_cq);
	end_connect(&pair->b, end_address(&pair->a));
	expect(pair->a.send_cq, IBV_WC_SUCCESS);
	assert_memory_equal(pair->b.buffer, pair->a.buffer, 64);
}

static void unreliable_services_drop_silently(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_UC);
	struct request request;

	request_init(&request, &pair->a, IBV_WR_RDMA_WRITE, 0, 64);
	request.wr.wr.rdma.rkey ^= 1;
	post(&pair->a, &request.wr);
	post_simple(&pair->a, IBV_WR_SEND, 0, 64);
	expect(pair->a.send_cq, IBV_WC_SUCCESS);
	expect(pair->a.send_cq, IBV_WC_SUCCESS);

	pair_connect(state, IBV_QPT_UD);
	post_receive(&pair->b, 0, 8192);
	request_init(&request, &pair->a, IBV_WR_SEND, 0, 64);
	request.wr.wr.ud.remote_qkey++;
	post(&pair->a, &request.wr);
	expect(pair->a.send_cq, IBV_WC_SUCCESS);
	expect_nothing(pair->b.recv_cq);
	expect_untouched(&pair->b);
}

static void a_failed_datagram_stops_only_the_send_queue(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_UD);
	struct request request;

	request_init(&request, &pair->a, IBV_WR_SEND, 0, 64);
	request.sge.lkey ^= 1;
	post(&pair->a, &request.wr);
	assert_int_not_equal(next_completion(pair->a.send_cq).status, IBV_WC_SUCCESS);
	assert_int_equal(qp_state(pair->a.qp), on_shim(&pair->a) ? IBV_QPS_SQE : IBV_QPS_ERR);
	if (!on_shim(&pair->a))
		return;
	qp_move(pair->a.qp, IBV_QPS_RTS);
	post_receive(&pair->b, 0, 200);
	post_simple(&pair->a, IBV_WR_SEND, 0, 64);
	expect(pair->b.recv_cq, IBV_WC_SUCCESS);
}

static void the_state_machine_refuses_wrong_steps(void **state)
{
	struct end *a = &((struct pair *)*state)->a;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS };
	struct ibv_send_wr *bad;
	struct request request;

	a->qp = end_create_qp(a, IBV_QPT_RC);
	assert_int_equal(ibv_modify_qp(a->qp, &attr, IBV_QP_STATE), EINVAL);
	attr.qp_state = IBV_QPS_RTR;
	assert_int_equal(ibv_modify_qp(a->qp, &attr, IBV_QP_STATE), EINVAL);
	attr.qp_state = IBV_QPS_INIT;
	assert_int_equal(ibv_modify_qp(a->qp, &attr, IBV_QP_STATE | IBV_QP_QKEY), EINVAL);
	request_init(&request, a, IBV_WR_SEND, 0, 64);
	assert_int_equal(ibv_post_send(a->qp, &request.wr, &bad), EINVAL);
	assert_int_equal(qp_state(a->qp), IBV_QPS_INIT);
}

static void objects_in_use_cannot_be_destroyed(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	assert_int_equal(ibv_destroy_cq(pair->a.send_cq), EBUSY);
	assert_int_equal(ibv_dealloc_pd(pair->a.pd), EBUSY);
}

static int refusal(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd, addr, length, iova, access);

	return mr ? ibv_dereg_mr(mr) : errno;
}

static void registration_is_refused_as_by_the_kernel(void **state)
{
	struct ibv_pd *pd = ((struct pair *)*state)->a.pd;
	size_t page = getpagesize();
	char *pages = map_pages(4 * page);

	assert_int_equal(refusal(pd, pages, page, 0, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_int_equal(refusal(pd, pages, page, 0, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	assert_int_equal(refusal(pd, pages, page, 0, 1 << 15), EINVAL);
	assert_int_equal(refusal(pd, pages, page, 0, IBV_ACCESS_ZERO_BASED), EOPNOTSUPP);
	assert_int_equal(refusal(pd, pages, page, 0, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
	assert_int_equal(refusal(pd, pages, page, 0, IBV_ACCESS_RELAXED_ORDERING), 0);
	assert_int_equal(refusal(pd, pages, page, 1, 0), EINVAL);
	assert_int_equal(refusal(pd, pages, 0, 0, 0), EINVAL);
	assert_int_equal(refusal(pd, pages, SIZE_MAX, 0, 0), EINVAL);
	assert_int_equal(refusal(pd, NULL, page, 0, 0), EFAULT);

	mprotect(pages, page, PROT_READ);
	mprotect(pages + page, page, PROT_NONE);
	munmap(pages + 3 * page, page);
	assert_int_equal(refusal(pd, pages, page, 0, IBV_ACCESS_REMOTE_READ), 0);
	assert_int_equal(refusal(pd, pages, page, 0, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	assert_int_equal(refusal(pd, pages + page, page, 0, 0), EFAULT);
	assert_int_equal(refusal(pd, pages + 2 * page, page + 1, 0, 0), EFAULT);
	munmap(pages, 3 * page);
}

static void registration_faults_pages_in(void **state)
{
	size_t size = 8 * (size_t)getpagesize();
	void *pages = map_pages(size);
	struct ibv_mr *mr = ibv_reg_mr(((struct pair *)*state)->a.pd, pages, size, ALL_ACCESS);
	unsigned char resident[8];

	assert_non_null(mr);
	assert_int_equal(mincore(pages, size, resident), 0);
	for (size_t i = 0; i < sizeof(resident); i++)
		assert_true(resident[i] & 1);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	munmap(pages, size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(a_bad_lkey_or_range_is_a_local_error),
		PAIR_TEST(a_read_needs_local_write),
		PAIR_TEST(the_target_checks_key_range_rights_and_pd),
		PAIR_TEST(the_target_qp_must_allow_the_operation),
		PAIR_TEST(what_follows_a_failure_is_flushed),
		PAIR_TEST(requests_posted_in_the_error_state_are_flushed),
		PAIR_TEST(a_short_receive_fails_both_sides),
		PAIR_TEST(a_receive_with_a_bad_key_fails_both_sides),
		PAIR_TEST(rnr_retries_run_out),
		PAIR_TEST(a_peer_that_never_answers_exhausts_the_retries),
		PAIR_TEST(a_peer_that_connects_late_is_waited_for),
		PAIR_TEST(unreliable_services_drop_silently),
		PAIR_TEST(a_failed_datagram_stops_only_the_send_queue),
		PAIR_TEST(the_state_machine_refuses_wrong_steps),
		PAIR_TEST(objects_in_use_cannot_be_destroyed),
		PAIR_TEST(registration_is_refused_as_by_the_kernel),
		PAIR_TEST(registration_faults_pages_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
