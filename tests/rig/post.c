// SPDX-License-Identifier: MIT
#include "tests/rig/post.h"

#include <sched.h>

#define QUIET_MS 50

struct ibv_sge sge_in(const struct ibv_mr *mr, long offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + offset, length, mr->lkey };
}

static struct ibv_send_wr request_to(const struct end *end, enum ibv_wr_opcode opcode,
				     uint64_t target)
{
	struct ibv_send_wr wr = { .opcode = opcode, .send_flags = IBV_SEND_SIGNALED };

	if (takes_datagrams(end->qp)) {
		wr.wr.ud.ah = end->ah;
		wr.wr.ud.remote_qpn = end->remote.qpn;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = target;
		wr.wr.atomic.rkey = end->remote.rkey;
	} else {
		wr.wr.rdma.remote_addr = target;
		wr.wr.rdma.rkey = end->remote.rkey;
	}
	return wr;
}

struct ibv_send_wr request(const struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge *list,
			   int count)
{
	struct ibv_send_wr wr = request_to(end, opcode, end->remote.addr);

	wr.wr_id = 7;
	wr.sg_list = list;
	wr.num_sge = count;
	return wr;
}

void request_init(struct request *one, const struct end *end, enum ibv_wr_opcode opcode,
		  size_t offset, uint32_t length)
{
	one->sge = sge_in(end->mr, offset, length);
	one->wr = request_to(end, opcode, end->remote.addr + offset);
	one->wr.wr_id = offset;
	one->wr.sg_list = &one->sge;
	one->wr.num_sge = 1;
}

int post(const struct end *end, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(end->qp, &wr, &bad);
}

int post_one(const struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge sge)
{
	return post(end, request(end, opcode, &sge, 1));
}

int post_write(const struct end *end, uint64_t wr_id, unsigned int flags)
{
	struct ibv_sge sge = sge_in(end->mr, 0, 8);
	struct ibv_send_wr wr = request(end, IBV_WR_RDMA_WRITE, &sge, 1);

	wr.wr_id = wr_id;
	wr.send_flags = flags;
	return post(end, wr);
}

int post_receive_list(const struct end *end, uint64_t wr_id, struct ibv_sge *list, int count)
{
	struct ibv_recv_wr wr = { .wr_id = wr_id, .sg_list = list, .num_sge = count }, *bad;

	return end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) :
			  ibv_post_recv(end->qp, &wr, &bad);
}

int post_receive(const struct end *end, uint64_t wr_id, struct ibv_sge sge)
{
	return post_receive_list(end, wr_id, &sge, 1);
}

void must_post(const struct end *end, struct ibv_send_wr wr)
{
	assert_int_equal(post(end, wr), 0);
}

void post_at(const struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length)
{
	struct request one;

	request_init(&one, end, opcode, offset, length);
	must_post(end, one.wr);
}

void receive_at(const struct end *end, size_t offset, uint32_t length)
{
	assert_int_equal(post_receive(end, offset, sge_in(end->mr, offset, length)), 0);
}

/* It makes no system call if the completion is there. */
struct ibv_wc await_completion(struct ibv_cq *cq)
{
	uint64_t deadline = 0;
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc))) {
		deadline = deadline ?: now_ms() + PATIENCE_MS;
		if (now_ms() > deadline)
			fail_msg("no completion came");
		sched_yield();
	}
	assert_int_equal(count, 1);
	return wc;
}

struct ibv_wc await_status(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc = await_completion(cq);

	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	return wc;
}

struct ibv_wc await_success(struct ibv_cq *cq)
{
	return await_status(cq, IBV_WC_SUCCESS);
}

void assert_no_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	usleep(QUIET_MS * 1000);
	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 0);
}

void await_event(const struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	assert_true(readable(end->context->async_fd, PATIENCE_MS));
	assert_int_equal(ibv_get_async_event(end->context, &event), 0);
	ibv_ack_async_event(&event);
	assert_string_equal(ibv_event_type_str(event.event_type), ibv_event_type_str(type));
}

void let_device_run(void)
{
	usleep(on_device("rxe0") || on_device("siw0") ? 200000 : 2000);
}
