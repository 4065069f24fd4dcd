/* SPDX-License-Identifier: MIT */
/* The ends of a connection, on the device that VG_DEVICE names. */
#ifndef RIG_PAIR_H
#define RIG_PAIR_H

#include <infiniband/verbs.h>

#include "tests/rig/base.h"

#define BUFFER_SIZE 65536
#define ROOMY_SIZE (1 << 20)
#define ROOMY_DEPTH 63
#define QKEY 0x1234
#define GRH_SIZE 40
#define ALL_ACCESS                                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

/* Zero gives RC, a depth of 15, 2 SGEs, 32 bytes inline, CQs of 255, and BUFFER_SIZE bytes. */
struct end_options {
	enum ibv_qp_type type;
	int depth;
	int max_sge;
	int max_inline;
	/* Of the send CQ. */
	int cq_size;
	int recv_cq_size;
	size_t buffer_size;
	/* For the MR, beyond ALL_ACCESS. */
	int access;
	bool signal_all;
	bool srq;
	bool one_cq;
	bool wr_api;
	bool extended_cq;
	bool channel;
	/* The QPs stay in RESET. */
	bool unconnected;
	/* To share them with another pair. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	/* In the place of ibv_create_qp_ex(). */
	struct ibv_qp *(*create_qp)(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
};

/* What one end tells the other. */
struct address {
	uint32_t qpn;
	uint32_t rkey;
	uint64_t addr;
};

struct end {
	struct end_options options;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	/* Their cq_context is the end that made them. */
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_qp_cap cap;
	struct ibv_ah *ah;
	uint8_t *buffer;
	struct ibv_mr *mr;
	/* What the QP is given on its way to RTS. A test may change it before that. */
	struct ibv_qp_attr attr;
	/* Where requests aim. */
	struct address remote;
	/* The other end, if it is in this process. */
	struct end *peer;
};

/* UD, or EFA's SRD. */
static inline bool takes_datagrams(const struct ibv_qp *qp)
{
	return qp->qp_type == IBV_QPT_UD || qp->qp_type == IBV_QPT_DRIVER;
}

struct ibv_context *open_device(void);
/* For the place "host". A program gets it by linking the stand-in of tests/vendors. */
struct ibv_context *open_host_device(void) __attribute__((weak));
/* To the port's own first IPv4 GID, where it has such. */
struct ibv_ah_attr own_route(struct ibv_context *context);
struct ibv_mr *must_register(const struct end *end, void *addr, size_t size, int access);

/*
 * Gives one of two connected ends that share all but their QPs, and that last as long as the
 * process. Remote operations aim at the second half of their buffer.
 */
struct end *open_pair_with(struct end_options options);
#define open_pair(...) open_pair_with((struct end_options){ __VA_ARGS__ })
/* Takes both QPs through RESET to RTS. */
void connect_pair(struct end *end);

/* An end that shares nothing and has no QP yet, with ROOMY_SIZE bytes and a channel. */
void end_open(struct end *end);
void end_close(struct end *end);
/* It becomes end->qp, in INIT. The one before is not destroyed. */
struct ibv_qp *end_create_qp(struct end *end, enum ibv_qp_type type);
struct address end_address(const struct end *end);
/* From INIT to RTS. */
void end_connect(struct end *end, struct address remote);

/* Runs @body on two ends from end_open(), and closes them. a's bytes are random, and b's zero. */
void with_ends(void (*body)(struct end *a, struct end *b));
/* Gives two such ends new QPs, connected to each other. */
void connect_ends(struct end *a, struct end *b, enum ibv_qp_type type);

/* The attributes for taking the QP to @state from the one before; gives their mask. */
int attributes_for(const struct end *end, enum ibv_qp_state state, struct ibv_qp_attr *attr);
int move_to(const struct end *end, enum ibv_qp_state state);
/* A step that needs no attribute, and has to succeed. */
void qp_move(struct ibv_qp *qp, enum ibv_qp_state state);
enum ibv_qp_state qp_state(struct ibv_qp *qp);

#endif
