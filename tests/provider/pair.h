/* SPDX-License-Identifier: MIT */
/* Two QPs of one process that are connected to each other, on the device that VG_DEVICE names. */
#ifndef PAIR_H
#define PAIR_H

#include <infiniband/verbs.h>

#include "scenario.h"

#define BUFFER_SIZE 65536
#define QKEY 0x1234
#define ALL_ACCESS                                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

/* Zero gives RC, a depth of 15, 2 SGEs, 32 bytes inline, and large CQs. */
struct pair_options {
	enum ibv_qp_type type;
	int depth;
	int max_sge;
	int cq_size;
	bool signal_all;
	bool srq;
	bool one_cq;
	bool wr_api;
	bool extended_cq;
	bool channel;
	bool unconnected;
	/* To share them with another pair. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
};

struct pair {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	/* Requests go from `qp` to `peer`. */
	struct ibv_qp *qp;
	struct ibv_qp *peer;
	struct ibv_qp_cap cap;
	struct ibv_ah *ah;
	struct ibv_ah_attr address;
	/* BUFFER_SIZE bytes with every access. Remote operations aim at its second half. */
	char *buffer;
	struct ibv_mr *mr;
};

struct pair *open_pair_with(struct pair_options options);
#define open_pair(...) open_pair_with((struct pair_options){ __VA_ARGS__ })

int move_to(const struct pair *pair, struct ibv_qp *qp, enum ibv_qp_state state);
/* The attributes for taking @qp to @state from the one before; gives their mask. */
int attributes_for(const struct pair *pair, struct ibv_qp *qp, enum ibv_qp_state state,
		   struct ibv_qp_attr *attr);
void connect_pair(struct pair *pair);

void *map_pages(size_t size);
struct ibv_mr *must_register(const struct pair *pair, void *addr, size_t size, int access);
struct ibv_sge sge_in(const struct ibv_mr *mr, long offset, uint32_t length);

/* A signaled request to the peer. */
struct ibv_send_wr request(const struct pair *pair, enum ibv_wr_opcode opcode, struct ibv_sge *list,
			   int count);

/* These post from one line each, so their findings count as one call site's. */
int post(const struct pair *pair, struct ibv_send_wr wr);
int post_one(const struct pair *pair, enum ibv_wr_opcode opcode, struct ibv_sge sge);
int post_write(const struct pair *pair, uint64_t wr_id, unsigned int flags);
/* To the peer, or to the SRQ. */
int post_receive(const struct pair *pair, uint64_t wr_id, struct ibv_sge sge);

struct ibv_wc await_completion(struct ibv_cq *cq);
struct ibv_wc await_success(struct ibv_cq *cq);

/* Lets the device finish what it was given, without polling. */
void let_device_run(void);

#endif
