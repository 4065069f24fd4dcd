// SPDX-License-Identifier: MIT
#include "pair.h"

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>
#include <time.h>

#include "mock.h"

#define SIW_ADDRESS "198.18.1.1"
#define POLL_SECONDS 20
#define MAX_PAIRS 64

void *map_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(pages != MAP_FAILED);
	return pages;
}

struct ibv_mr *must_register(const struct pair *pair, void *addr, size_t size, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(pair->pd, addr, size, access);

	assert_non_null(mr);
	return mr;
}

static struct ibv_context *open_device(void)
{
	const char *name = on_device("shim") ? "rxe_shim0" : device_name();
	struct ibv_context *context = NULL;
	struct ibv_device **list;

	if (on_device("host"))
		return ibv_open_device(mockdv_device());
	list = ibv_get_device_list(NULL);
	for (int i = 0; list && list[i]; i++)
		if (!strcmp(list[i]->name, name))
			context = ibv_open_device(list[i]);
	if (list)
		ibv_free_device_list(list);
	return context;
}

static struct ibv_cq *create_cq(const struct pair *pair, const struct pair_options *options,
				int size)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = size, .channel = pair->channel };
	struct ibv_cq *cq = options->extended_cq ?
				    ibv_cq_ex_to_cq(ibv_create_cq_ex(pair->context, &attr)) :
				    ibv_create_cq(pair->context, size, NULL, pair->channel, 0);

	assert_non_null(cq);
	return cq;
}

static void create_resources(struct pair *pair, const struct pair_options *options)
{
	struct ibv_srq_init_attr srq = { .attr = { options->depth, options->max_sge, 0 } };

	assert_non_null(pair->context);
	pair->pd = options->pd ? options->pd : ibv_alloc_pd(pair->context);
	assert_non_null(pair->pd);
	pair->channel = options->channel ? ibv_create_comp_channel(pair->context) : NULL;
	pair->send_cq =
		options->send_cq ? options->send_cq : create_cq(pair, options, options->cq_size);
	pair->recv_cq = options->one_cq ? pair->send_cq : create_cq(pair, options, 255);
	pair->srq = options->srq ? ibv_create_srq(pair->pd, &srq) : NULL;
	pair->buffer = map_pages(BUFFER_SIZE);
	pair->mr = must_register(pair, pair->buffer, BUFFER_SIZE, ALL_ACCESS);
}

static struct ibv_qp *create_qp(struct pair *pair, const struct pair_options *options,
				struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = pair->send_cq,
		.recv_cq = pair->recv_cq,
		.srq = pair->srq,
		.cap = { options->depth, options->depth, options->max_sge, options->max_sge, 32 },
		.qp_type = options->type,
		.sq_sig_all = options->signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (options->wr_api ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = pair->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
	};
	struct ibv_qp *qp;

	if (id)
		assert_int_equal(rdma_create_qp_ex(id, &attr), 0);
	qp = id ? id->qp : ibv_create_qp_ex(pair->context, &attr);
	assert_non_null(qp);
	pair->cap = attr.cap;
	return qp;
}

static struct rdma_cm_id *await_event(struct rdma_event_channel *channel,
				      enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	assert_int_equal(rdma_get_cm_event(channel, &event), 0);
	assert_int_equal(event->event, type);
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

/* iWARP has no other way to connect. */
static void open_by_cm(struct pair *pair, const struct pair_options *options)
{
	static struct rdma_cm_id *listener, *client, *server;
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { inet_addr(SIW_ADDRESS) } };
	struct rdma_conn_param param = { .responder_resources = 1, .initiator_depth = 1 };

	assert_int_equal(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_create_id(channel, &client, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_bind_addr(listener, (void *)&address), 0);
	assert_int_equal(rdma_listen(listener, 1), 0);
	assert_int_equal(rdma_resolve_addr(client, NULL, rdma_get_local_addr(listener), 5000), 0);
	await_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_int_equal(rdma_resolve_route(client, 5000), 0);
	await_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);

	pair->context = client->verbs;
	assert_string_equal(pair->context->device->name, "siw0");
	create_resources(pair, options);
	pair->qp = create_qp(pair, options, client);
	if (options->unconnected)
		return;
	assert_int_equal(rdma_connect(client, &param), 0);
	server = await_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	pair->peer = create_qp(pair, options, server);
	assert_int_equal(rdma_accept(server, &param), 0);
	await_event(channel, RDMA_CM_EVENT_ESTABLISHED);
	await_event(channel, RDMA_CM_EVENT_ESTABLISHED);
}

/* By the port's first IPv4 GID. */
static void find_address(struct pair *pair)
{
	struct ibv_global_route *route = &pair->address.grh;

	pair->address = (struct ibv_ah_attr){ .is_global = 1, .port_num = 1, .grh.hop_limit = 1 };
	while (!on_device("host") &&
	       !IN6_IS_ADDR_V4MAPPED((struct in6_addr *)(void *)&route->dgid)) {
		assert_int_equal(ibv_query_gid(pair->context, 1, route->sgid_index, &route->dgid),
				 0);
		route->sgid_index += !IN6_IS_ADDR_V4MAPPED((struct in6_addr *)(void *)&route->dgid);
		assert_in_range(route->sgid_index, 0, 16);
	}
}

int attributes_for(const struct pair *pair, struct ibv_qp *qp, enum ibv_qp_state state,
		   struct ibv_qp_attr *attr)
{
	bool ud = qp->qp_type == IBV_QPT_UD;

	*attr = (struct ibv_qp_attr){
		.qp_state = state,
		.path_mtu = IBV_MTU_1024,
		.qkey = QKEY,
		.dest_qp_num = (qp == pair->qp ? pair->peer : pair->qp)->qp_num,
		.qp_access_flags = ALL_ACCESS,
		.ah_attr = pair->address,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	if (state == IBV_QPS_INIT)
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR && !ud)
		return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
		       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	if (state == IBV_QPS_RTS)
		return IBV_QP_STATE | IBV_QP_SQ_PSN |
		       (ud ? 0 :
			     IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					IBV_QP_MAX_QP_RD_ATOMIC);
	return IBV_QP_STATE;
}

int move_to(const struct pair *pair, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int mask = attributes_for(pair, qp, state, &attr);

	return ibv_modify_qp(qp, &attr, mask);
}

void connect_pair(struct pair *pair)
{
	for (enum ibv_qp_state state = IBV_QPS_RESET; state <= IBV_QPS_RTS; state++) {
		assert_int_equal(move_to(pair, pair->qp, state), 0);
		assert_int_equal(move_to(pair, pair->peer, state), 0);
	}
}

struct pair *open_pair_with(struct pair_options options)
{
	static struct pair pairs[MAX_PAIRS];
	static int used;
	struct pair *pair = &pairs[used++];

	assert_in_range(used, 1, MAX_PAIRS);
	options.type = options.type ? options.type : IBV_QPT_RC;
	options.depth = options.depth ? options.depth : 15;
	options.max_sge = options.max_sge ? options.max_sge : 2;
	options.cq_size = options.cq_size ? options.cq_size : 255;
	if (on_device("siw0")) {
		open_by_cm(pair, &options);
		return pair;
	}
	pair->context = options.context ? options.context : open_device();
	create_resources(pair, &options);
	pair->qp = create_qp(pair, &options, NULL);
	pair->peer = create_qp(pair, &options, NULL);
	find_address(pair);
	if (options.type == IBV_QPT_UD)
		pair->ah = ibv_create_ah(pair->pd, &pair->address);
	if (!options.unconnected)
		connect_pair(pair);
	return pair;
}

struct ibv_sge sge_in(const struct ibv_mr *mr, long offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + offset, length, mr->lkey };
}

struct ibv_send_wr request(const struct pair *pair, enum ibv_wr_opcode opcode, struct ibv_sge *list,
			   int count)
{
	struct ibv_send_wr wr = {
		.wr_id = 7,
		.sg_list = list,
		.num_sge = count,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	uintptr_t target = (uintptr_t)pair->buffer + BUFFER_SIZE / 2;

	if (pair->ah) {
		wr.wr.ud.ah = pair->ah;
		wr.wr.ud.remote_qpn = pair->peer->qp_num;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = target;
		wr.wr.atomic.rkey = pair->mr->rkey;
	} else {
		wr.wr.rdma.remote_addr = target;
		wr.wr.rdma.rkey = pair->mr->rkey;
	}
	return wr;
}

int post(const struct pair *pair, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(pair->qp, &wr, &bad);
}

int post_one(const struct pair *pair, enum ibv_wr_opcode opcode, struct ibv_sge sge)
{
	return post(pair, request(pair, opcode, &sge, 1));
}

int post_write(const struct pair *pair, uint64_t wr_id, unsigned int flags)
{
	struct ibv_sge sge = sge_in(pair->mr, 0, 8);
	struct ibv_send_wr wr = request(pair, IBV_WR_RDMA_WRITE, &sge, 1);

	wr.wr_id = wr_id;
	wr.send_flags = flags;
	return post(pair, wr);
}

int post_receive(const struct pair *pair, uint64_t wr_id, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 }, *bad;

	return pair->srq ? ibv_post_srq_recv(pair->srq, &wr, &bad) :
			   ibv_post_recv(pair->peer, &wr, &bad);
}

struct ibv_wc await_completion(struct ibv_cq *cq)
{
	time_t deadline = 0;
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc))) {
		deadline = deadline ? deadline : time(NULL) + POLL_SECONDS;
		assert_true(time(NULL) < deadline);
		sched_yield();
	}
	assert_int_equal(count, 1);
	return wc;
}

struct ibv_wc await_success(struct ibv_cq *cq)
{
	struct ibv_wc wc = await_completion(cq);

	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	return wc;
}

void let_device_run(void)
{
	usleep(on_device("rxe0") || on_device("siw0") ? 200000 : 2000);
}
