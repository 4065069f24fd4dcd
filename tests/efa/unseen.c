// SPDX-License-Identifier: MIT
/* Without the layer only the device sees a WQE, as when libfabric writes the queue itself. */
// ctest: ON shim:efa SANDBOX FLAGS --no-checks LIBRARIES srd-rig
#include "tests/efa/srd.h"

static void key_that_was_never_issued(void)
{
	struct end *a = open_srd();
	struct ibv_sge sge = sge_in(a->mr, 0, 8);

	sge.lkey ^= 0x5500;
	assert_int_equal(post_one(a, IBV_WR_SEND, sge), 0);
	await_vendor_err(a, EFA_BAD_LKEY);
	await_finding("error", "sge-lkey", "0x%x", sge.lkey);
}

static void range_past_the_end_of_its_mr(void)
{
	struct end *a = open_srd();

	assert_int_equal(post_one(a, IBV_WR_SEND, sge_in(a->mr, BUFFER_SIZE - 7, 8)), 0);
	await_vendor_err(a, EFA_BAD_LKEY);
	await_finding("error", "sge-bounds", "does not cover that range");
}

static void send_longer_than_a_datagram(void)
{
	struct end *a = open_srd();

	post_at(a, IBV_WR_SEND, 0, 8929);
	await_status(a->send_cq, IBV_WC_LOC_LEN_ERR);
	await_finding("error", "msg-size", "the limit is 8928");
}

static void local_fault_stops_the_sends(void)
{
	struct end *a = open_srd();

	post_at(a, IBV_WR_SEND, BUFFER_SIZE, 8);
	await_vendor_err(a, EFA_BAD_LKEY);
	await_finding("error", "sge-bounds", "MR");
	post_at(a, IBV_WR_SEND, 0, 8);
	await_status(a->send_cq, IBV_WC_WR_FLUSH_ERR);
}

static const struct scenario scenarios[] = {
	SCENARIO(key_that_was_never_issued),
	SCENARIO(range_past_the_end_of_its_mr),
	SCENARIO(send_longer_than_a_datagram),
	SCENARIO(local_fault_stops_the_sends),
};

SCENARIO_MAIN(scenarios)
