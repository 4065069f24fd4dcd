// SPDX-License-Identifier: MIT
/* Every way of posting meets the same checks, and an SRQ's receives are retired in any order. */
// ctest: ON host LIBRARIES stand-in
#include "tests/vendors/stand_in.h"

#define DEPTH 15
#define ROUNDS 2000

static void post_alone(struct end *end, struct ibv_sge *list, int count)
{
	assert_int_equal(post(end, request(end, IBV_WR_RDMA_WRITE, list, count)), EINVAL);
}

static void post_second_in_chain(struct end *end, struct ibv_sge *list, int count)
{
	struct ibv_send_wr second = request(end, IBV_WR_RDMA_WRITE, list, count);
	struct ibv_send_wr first = request(end, IBV_WR_RDMA_WRITE, NULL, 0), *bad;

	first.next = &second;
	assert_int_equal(ibv_post_send(end->qp, &first, &bad), EINVAL);
	assert_ptr_equal(bad, &second);
}

static void post_in_batch(struct end *end, struct ibv_sge *list, int count)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	ibv_wr_rdma_write(qp, 1, 0x1000);
	if (count == 1)
		ibv_wr_set_sge(qp, list->lkey, list->addr, list->length);
	else
		ibv_wr_set_sge_list(qp, count, list);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
}

static void receive_alone(struct end *end, struct ibv_sge *list, int count)
{
	assert_int_equal(post_receive_list(end, 1, list, count), EINVAL);
}

static void receive_second_in_chain(struct end *end, struct ibv_sge *list, int count)
{
	struct ibv_recv_wr second = { .sg_list = list, .num_sge = count };
	struct ibv_recv_wr first = { .next = &second }, *bad;

	assert_int_equal(end->srq ? ibv_post_srq_recv(end->srq, &first, &bad) :
				    ibv_post_recv(end->qp, &first, &bad),
			 EINVAL);
	assert_ptr_equal(bad, &second);
}

static void try_every_way(struct end *end)
{
	static void (*const ways[])(struct end *, struct ibv_sge *, int) = {
		post_alone,    post_second_in_chain,	post_in_batch,
		receive_alone, receive_second_in_chain,
	};
	struct ibv_sge list[] = { sge_in(end->mr, 0, 8), sge_in(end->mr, -1, 8) };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		ways[i](end, list + 1, 1);
		expect("error", "sge-bounds", "sg_list[0]");
		ways[i](end, list, 2);
		expect("error", "sge-bounds", "sg_list[1]");
	}
}

static void no_way_of_posting_skips_the_checks(void)
{
	try_every_way(open_pair(.wr_api = true));
}

static void nor_does_any_with_an_srq(void)
{
	try_every_way(open_pair(.wr_api = true, .srq = true));
}

static void complete(struct end *end, uint64_t wr_id, enum ibv_wc_status status)
{
	uint32_t slot = stand_in_srq_slot(end->buffer + wr_id);

	stand_in_complete((struct made_up){ end->qp, true, slot, mlx5_syndrome(status) });
	assert_int_equal(await_status(end->recv_cq, status).wr_id, wr_id);
}

/* Keeps the SRQ full while its receives complete at random. Each has its wr_id as its offset. */
static void churn(struct end *end, uint64_t in_flight[DEPTH], int rounds)
{
	uint64_t seed = 1, next = 0;

	for (int i = 0; i < DEPTH; i++)
		receive_at(end, in_flight[i] = next++, 8);
	for (int round = 0; round < rounds; round++) {
		/* One of the oldest four, and the very oldest often enough for it to stay in the
		 * ring. */
		int pick = round % 4 ? next_random(&seed) % 4 : 0;

		complete(end, in_flight[pick], IBV_WC_SUCCESS);
		memmove(in_flight + pick, in_flight + pick + 1,
			(DEPTH - 1 - pick) * sizeof(*in_flight));
		receive_at(end, in_flight[DEPTH - 1] = next++, 8);
	}
}

static void fail_an_overtaken_receive(int rounds)
{
	struct end *end = open_pair(.srq = true);
	uint64_t in_flight[DEPTH];

	churn(end, in_flight, rounds);
	complete(end, in_flight[1], IBV_WC_SUCCESS);
	complete(end, in_flight[0], IBV_WC_LOC_LEN_ERR);
	expect("info", "wc-error", "sg_list[0] covers %p", end->buffer + in_flight[0]);
}

static void srq_receive_that_was_overtaken_is_still_known(void)
{
	fail_an_overtaken_receive(0);
}

static void and_after_many_laps_of_the_ring_too(void)
{
	fail_an_overtaken_receive(ROUNDS);
}

static void srq_receive_that_has_completed_is_not_blamed(void)
{
	struct end *end = open_pair(.srq = true);
	uint64_t in_flight[DEPTH];

	churn(end, in_flight, ROUNDS);
	complete(end, in_flight[1], IBV_WC_SUCCESS);
	complete(end, in_flight[1], IBV_WC_LOC_LEN_ERR);
	assert_null(strstr(text_of(expect("info", "wc-error", "IBV_WC_LOC_LEN_ERR"), "message"),
			   "sg_list"));
}

static const struct scenario scenarios[] = {
	SCENARIO(no_way_of_posting_skips_the_checks, .options = "on-error=refuse"),
	SCENARIO(nor_does_any_with_an_srq, .options = "on-error=refuse"),
	SCENARIO(srq_receive_that_was_overtaken_is_still_known),
	SCENARIO(and_after_many_laps_of_the_ring_too),
	SCENARIO(srq_receive_that_has_completed_is_not_blamed),
};

SCENARIO_MAIN(scenarios)
