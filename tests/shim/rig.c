// SPDX-License-Identifier: MIT
#include "rig.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#define QUIET_MS 50

bool on_shim(const struct end *end)
{
	return strstr(ibv_get_device_name(end->context->device), "shim");
}

struct ibv_context *open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	const char *wanted = getenv("VG_DEVICE");
	struct ibv_context *context = NULL;

	assert_non_null(list);
	for (int i = 0; list[i] && !context; i++)
		if (!wanted || strstr(ibv_get_device_name(list[i]), wanted))
			context = ibv_open_device(list[i]);
	ibv_free_device_list(list);
	assert_non_null(context);
	return context;
}

void *map_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 33;
}

void fill(void *buffer, size_t size, uint32_t seed)
{
	uint64_t state = seed;

	for (size_t i = 0; i < size; i++)
		((uint8_t *)buffer)[i] = next_random(&state);
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

static struct ibv_ah_attr own_route(const struct end *end)
{
	struct ibv_ah_attr route = {
		.grh = { .sgid_index = GID_INDEX, .hop_limit = 1 },
		.is_global = 1,
		.port_num = 1,
	};

	assert_int_equal(ibv_query_gid(end->context, 1, GID_INDEX, &route.grh.dgid), 0);
	return route;
}

void end_open(struct end *end)
{
	struct ibv_ah_attr route;

	*end = (struct end){ .rnr_retry = 7, .timeout = 18, .qp_access = ALL_ACCESS };
	end->context = open_device();
	end->pd = ibv_alloc_pd(end->context);
	end->channel = ibv_create_comp_channel(end->context);
	assert_true(end->pd && end->channel);
	end->send_cq = ibv_create_cq(end->context, 1023, NULL, NULL, 0);
	end->recv_cq = ibv_create_cq(end->context, 1023, end, end->channel, 0);
	end->buffer = map_pages(BUFFER_SIZE);
	end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER_SIZE, ALL_ACCESS | IBV_ACCESS_MW_BIND);
	route = own_route(end);
	end->ah = ibv_create_ah(end->pd, &route);
	assert_true(end->send_cq && end->recv_cq && end->mr && end->ah);
}

void end_close(struct end *end)
{
	if (end->qp)
		assert_int_equal(ibv_destroy_qp(end->qp), 0);
	if (end->srq)
		assert_int_equal(ibv_destroy_srq(end->srq), 0);
	assert_int_equal(ibv_destroy_ah(end->ah), 0);
	assert_int_equal(ibv_dereg_mr(end->mr), 0);
	assert_int_equal(ibv_destroy_cq(end->send_cq), 0);
	assert_int_equal(ibv_destroy_cq(end->recv_cq), 0);
	assert_int_equal(ibv_destroy_comp_channel(end->channel), 0);
	assert_int_equal(ibv_dealloc_pd(end->pd), 0);
	assert_int_equal(ibv_close_device(end->context), 0);
	munmap(end->buffer, BUFFER_SIZE);
}

struct ibv_qp *end_create_qp(struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.srq = end->srq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 4, 4, 64 },
		.qp_type = type,
	};
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qkey = QKEY,
		.qp_access_flags = end->qp_access,
		.port_num = 1,
	};
	int rights = type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	struct ibv_qp *qp = ibv_create_qp(end->pd, &init);

	assert_non_null(qp);
	assert_int_equal(
		ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | rights),
		0);
	return qp;
}

struct address end_address(const struct end *end)
{
	return (struct address){ end->qp->qp_num, end->mr->rkey, (uintptr_t)end->buffer };
}

void qp_connect(const struct end *end, struct ibv_qp *qp, uint32_t remote_qpn)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_4096,
		.dest_qp_num = remote_qpn,
		.ah_attr = own_route(end),
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.timeout = end->timeout,
		/* rxe takes 7 to mean for ever. */
		.retry_cnt = 6,
		.rnr_retry = end->rnr_retry,
	};
	int to_rtr = IBV_QP_STATE, to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN;

	if (qp->qp_type != IBV_QPT_UD)
		to_rtr |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (qp->qp_type == IBV_QPT_RC) {
		to_rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		to_rts |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			  IBV_QP_MAX_QP_RD_ATOMIC;
	}
	assert_int_equal(ibv_modify_qp(qp, &attr, to_rtr), 0);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(qp, &attr, to_rts), 0);
}

void end_connect(struct end *end, struct address remote)
{
	end->remote = remote;
	qp_connect(end, end->qp, remote.qpn);
}

void qp_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE), 0);
}

enum ibv_qp_state qp_state(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

int pair_setup(void **state)
{
	static struct pair pair;

	end_open(&pair.a);
	end_open(&pair.b);
	fill(pair.a.buffer, BUFFER_SIZE, 1);
	*state = &pair;
	return 0;
}

int pair_teardown(void **state)
{
	struct pair *pair = *state;

	end_close(&pair->a);
	end_close(&pair->b);
	return 0;
}

static void renew_qp(struct end *end, enum ibv_qp_type type)
{
	struct ibv_wc wc;

	if (end->qp)
		assert_int_equal(ibv_destroy_qp(end->qp), 0);
	while (ibv_poll_cq(end->send_cq, 1, &wc) > 0 || ibv_poll_cq(end->recv_cq, 1, &wc) > 0)
		;
	end->qp = end_create_qp(end, type);
}

struct pair *pair_connect(void **state, enum ibv_qp_type type)
{
	struct pair *pair = *state;

	renew_qp(&pair->a, type);
	renew_qp(&pair->b, type);
	end_connect(&pair->a, end_address(&pair->b));
	end_connect(&pair->b, end_address(&pair->a));
	return pair;
}

void request_init(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
		  size_t offset, uint32_t length)
{
	struct ibv_send_wr *wr = &request->wr;

	request->sge = (struct ibv_sge){ (uintptr_t)end->buffer + offset, length, end->mr->lkey };
	*wr = (struct ibv_send_wr){
		.wr_id = offset,
		.sg_list = &request->sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	if (end->qp->qp_type == IBV_QPT_UD) {
		wr->wr.ud.ah = end->ah;
		wr->wr.ud.remote_qpn = end->remote.qpn;
		wr->wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.remote_addr = end->remote.addr + offset;
		wr->wr.atomic.rkey = end->remote.rkey;
	} else {
		wr->wr.rdma.remote_addr = end->remote.addr + offset;
		wr->wr.rdma.rkey = end->remote.rkey;
	}
}

void post(struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(end->qp, wr, &bad), 0);
}

void post_simple(struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length)
{
	struct request request;

	request_init(&request, end, opcode, offset, length);
	post(end, &request.wr);
}

void post_receive_list(struct end *end, uint64_t wr_id, struct ibv_sge *list, int count)
{
	struct ibv_recv_wr wr = { .wr_id = wr_id, .sg_list = list, .num_sge = count }, *bad;

	assert_int_equal(end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) :
				    ibv_post_recv(end->qp, &wr, &bad),
			 0);
}

void post_receive(struct end *end, size_t offset, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer + offset, length, end->mr->lkey };

	post_receive_list(end, offset, &sge, 1);
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	uint64_t deadline = now_ms() + PATIENCE_MS;
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) < 1) {
		if (now_ms() > deadline)
			fail_msg("no completion came");
		sched_yield();
	}
	return wc;
}

struct ibv_wc expect(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc = next_completion(cq);

	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	return wc;
}

void expect_nothing(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	usleep(QUIET_MS * 1000);
	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 0);
}

bool readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

void expect_event(struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	assert_true(readable(end->context->async_fd, PATIENCE_MS));
	assert_int_equal(ibv_get_async_event(end->context, &event), 0);
	ibv_ack_async_event(&event);
	assert_string_equal(ibv_event_type_str(event.event_type), ibv_event_type_str(type));
}

pid_t spawn(void (*body)(int link, void *arg), void *arg, int *link)
{
	int fds[2];
	pid_t child;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
	child = fork();
	assert_true(child >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		signal(SIGSEGV, SIG_DFL);
		close(fds[0]);
		body(fds[1], arg);
		_exit(0);
	}
	close(fds[1]);
	*link = fds[0];
	return child;
}

void expect_success(pid_t child)
{
	int status;

	assert_true(waitpid(child, &status, 0) > 0);
	assert_int_equal(status, 0);
}

void send_all(int link, const void *data, size_t size)
{
	assert_int_equal(send(link, data, size, MSG_NOSIGNAL), size);
}

void receive_all(int link, void *data, size_t size)
{
	assert_int_equal(recv(link, data, size, MSG_WAITALL), size);
}

void meet(int link)
{
	char byte = 0;

	send_all(link, &byte, 1);
	receive_all(link, &byte, 1);
}

void end_join(struct end *end, int link)
{
	struct address address;

	end_open(end);
	end->qp = end_create_qp(end, IBV_QPT_RC);
	address = end_address(end);
	send_all(link, &address, sizeof(address));
	receive_all(link, &address, sizeof(address));
	end_connect(end, address);
	meet(link);
}
