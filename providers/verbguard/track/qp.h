/* SPDX-License-Identifier: MIT */
#ifndef VG_TRACK_QP_H
#define VG_TRACK_QP_H

#include "providers/verbguard/track/link.h"
#include "providers/verbguard/track/queue.h"
#include "report/state/profile.h"

/* An ibv_wr_start() batch. Guarded by the send queue's lock, which its owner holds throughout. */
struct vg_batch {
	/* Its thread or NULL: set after the vendor's wr_start, cleared before the vendor's end. */
	const void *_Atomic owner;
	/* The ring's head when it began. */
	uint32_t start;
	/* Once set, the vendor is given nothing more, and the batch is dropped. */
	int error;
	/* The queue's draft, if it has been begun and waits for its data. */
	struct vg_request *pending;
	/* Guards the hooking of wr_complete, which may happen while another thread has a batch. */
	struct vg_lock hook_lock;
	/* The vendor has been seen to rewrite wr_complete. */
	atomic_bool may_end_unseen;
};

/* Under --profile. Posters use it under the send queue's lock. */
struct vg_qp_profile {
	struct vg_setting max_rd_atomic, path_mtu;
	/* A hash of the peer's address. */
	uint64_t peer;
	/* When it was last asked for. It moves with each request of the peer's. */
	_Atomic uint32_t rq_psn;
	/* Which of the process's sends was its last, and whether that came after many other QPs'.
	 */
	uint64_t last_send;
	bool scattered, last_signaled;
	/* READs and atomics in flight. */
	_Atomic uint32_t reads;
};

// NOLINTNEXTLINE(*Padding): senders and receivers each get cache lines of their own.
struct vg_qp {
	struct vg_node node;
	struct ibv_qp *ibqp;
	VG_OP_TYPE(post_send) post_send;
	VG_OP_TYPE(post_recv) post_recv;
	struct vg_queue sq;
	/* The send queue's head when a receive was last polled. */
	_Atomic uint32_t heard_at;
	_Alignas(VG_CACHE_LINE) struct vg_queue rq;

	/* NULL if it has none. */
	struct vg_live_qp *live;
	void *created_at;
	uint32_t qp_num;
	_Atomic uint32_t dest_qp_num;
	enum ibv_qp_type type;
	/* Made behind the op table. Its queues have only a context and a tally. */
	bool foreign;
	/* EFA's reliable datagrams: they complete in any order, and one may fail alone. */
	bool srd;
	bool has_srq;
	struct vg_srq *srq;
	_Atomic uint8_t port;
	/* As last set or read. A device may have left it for an error state. */
	_Atomic(enum ibv_qp_state) state;
	/* Since its last reset or recovery: it was seen in an error state, */
	atomic_bool failed;
	/* its flushes need no report, */
	atomic_bool flush_expected;
	/* and nor do its other failed completions. */
	atomic_bool error_reported;
	/* The send queue's head at that time. */
	_Atomic uint32_t recovered_at;
	_Atomic uint32_t events_read;

	/* The vendor's ibv_wr_*() functions, if the QP has them. Only those members are used. */
	struct ibv_qp_ex *ibqpx;
	struct ibv_qp_ex vendor;
	struct vg_qp_ex_tail vendor_tail;
	struct vg_batch batch;
	/* Under --inject. */
	struct vg_qp_faults *faults;

	struct vg_peer_view peer_view;
	struct vg_link link;
	/* The max_inline_data that it was granted though none was asked for, until that is used. */
	_Atomic uint32_t unasked_inline;
	struct vg_qp_profile profile;
};

extern struct vg_registry vg_qps;

struct vg_qp *vg_qp_find_or_adopt(struct ibv_qp *ibqp) VG_COLD;

/* Gives a QP that was made behind the op table a record. NULL if it is gone, or without memory. */
VG_INLINE struct vg_qp *vg_qp_of(struct ibv_qp *ibqp)
{
	struct vg_qp *qp = vg_registry_peek(&vg_qps, ibqp);

	return likely(qp) ? qp : vg_qp_find_or_adopt(ibqp);
}

/* NULL if there is no memory. */
struct vg_qp *vg_qp_add(struct vg_context *context, struct ibv_qp *ibqp, const struct ibv_pd *pd,
			const struct ibv_qp_init_attr *granted, void *site);
void vg_qp_remove(struct vg_qp *qp);

/* A verbs call on this QP. */
static inline struct vg_call vg_qp_call(const struct vg_qp *qp, const char *name)
{
	struct vg_call call = vg_context_call(qp->node.context, name);

	call.qp_num = qp->qp_num;
	return call;
}

/* A send that fails leaves such a QP in SQE, where it still receives, and not in ERR. */
static inline bool vg_can_recover(enum ibv_qp_type type)
{
	return type == IBV_QPT_UD || type == IBV_QPT_UC;
}

static inline bool vg_qp_keeps_to_mtu(const struct vg_qp *qp)
{
	return qp->type == IBV_QPT_UD && !qp->node.context->traits->ignores_mtu;
}

void vg_qp_set_state(struct vg_qp *qp, enum ibv_qp_state state);
/* To `verbguard status` alone, for a state that the layer has only inferred. */
void vg_qp_show_state(struct vg_qp *qp, enum ibv_qp_state state);
bool vg_qp_state_allows(const struct vg_queue *queue);
void vg_qp_raise_caps(struct vg_qp *qp, const struct ibv_qp_cap *cap);

/* These ask the device, note the answer, and leave errno alone. */
bool vg_qp_query_state(struct vg_qp *qp);
void vg_qp_read_port(struct vg_qp *qp);

#endif
