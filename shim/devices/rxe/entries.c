// SPDX-License-Identifier: MIT
#include "shim/devices/rxe/entries.h"

#include "report/state/live.h"
#include "shim/devices/rxe/ring.h"
#include "shim/engine/objects/qp.h"
#include "shim/engine/objects/request.h"
#include "shim/engine/strict/strict.h"
#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "spec/opcodes.h"

/* The member of the WQE's union for a FLUSH, which older headers lack. */
struct rxe_flush {
	__u64 remote_addr;
	__u32 length;
	__u32 rkey;
	__u8 type;
	__u8 level;
};

static void read_list(const struct rxe_dma_info *dma, uint32_t max_sge, struct sge_list *list)
{
	uint32_t count = read_once(dma->num_sge);

	list->count = count;
	if (unlikely(count > max_sge))
		return;
	for (uint32_t i = 0; i < count; i++)
		list->sge[i] =
			(struct ibv_sge){ dma->sge[i].addr, dma->sge[i].length, dma->sge[i].lkey };
}

static void read_target(const struct qp *qp, const struct rxe_send_wr *wr, struct request *request)
{
	uint32_t opcode = request->header.opcode;

	if (qp->shared->type == IBV_QPT_UD)
		request->datagram = (struct datagram_target){
			.ah = wr->wr.ud.ah_num,
			.qpn = wr->wr.ud.remote_qpn,
			.qkey = wr->wr.ud.remote_qkey,
		};
	else if (opcode == IBV_WR_BIND_MW)
		request->binding = (struct binding){
			.addr = wr->wr.mw.addr,
			.length = wr->wr.mw.length,
			.mr_lkey = wr->wr.mw.mr_lkey,
			.mw_rkey = wr->wr.mw.mw_rkey,
			.new_rkey = wr->wr.mw.rkey,
			.access = wr->wr.mw.access,
		};
	else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		request->remote = (struct remote_target){
			.addr = wr->wr.atomic.remote_addr,
			.rkey = wr->wr.atomic.rkey,
			.compare_add = wr->wr.atomic.compare_add,
			.swap = wr->wr.atomic.swap,
		};
	else
		request->remote = (struct remote_target){
			.addr = wr->wr.rdma.remote_addr,
			.rkey = wr->wr.rdma.rkey,
		};
}

/* The provider leaves the length in `dma` alone. */
static VG_COLD void read_flush(const struct rxe_send_wqe *wqe, struct request *request)
{
	struct rxe_flush flush;

	memcpy(&flush, &wqe->wr.wr, sizeof(flush));
	request->remote = (struct remote_target){ flush.remote_addr, flush.rkey,
						  .flush_length = wqe->dma.length };
	request->extra = (flush.type & FETH_TYPES) | (flush.level ? FETH_WHOLE_MR : 0);
	request->inline_data = NULL;
	request->list.count = 0;
}

/* The ibv_wr_* calls for inline data set no flag: they leave a length and no list. */
static bool is_inline(const struct rxe_send_wqe *wqe)
{
	return wqe->wr.send_flags & IBV_SEND_INLINE || (!wqe->dma.num_sge && wqe->dma.length);
}

static bool send_peek(const struct qp *qp, uint32_t place, struct request *request)
{
	const struct rxe_send_wqe *wqe;

	if (((ring_producer(&self, &qp->sq) - qp->sq_head) & qp->sq.mask) <= place)
		return false;
	wqe = ring_entry(&self, &qp->sq, qp->sq_head + place, ring_entry_size(&qp->sq));
	request->header = (struct wr_header){ wqe->wr.wr_id, wqe->wr.opcode, wqe->wr.send_flags };
	request->extra = wqe->wr.ex.invalidate_rkey;
	read_target(qp, &wqe->wr, request);
	if (unlikely(request->header.opcode == VG_WR_FLUSH)) {
		read_flush(wqe, request);
	} else if (is_inline(wqe)) {
		request->inline_data = wqe->dma.inline_data;
		request->inline_length = wqe->dma.length;
		request->list.count = 0;
	} else {
		request->inline_data = NULL;
		read_list(&wqe->dma, qp->attr.max_send_sge, &request->list);
	}
	return true;
}

static void send_free(struct qp *qp)
{
	qp->sq_head++;
}

static void send_release(struct qp *qp, uint32_t count)
{
	ring_set_consumer(&self, qp->sq.offset,
			  ring_shown(&qp->sq, ring_consumer(&self, &qp->sq) + count));
}

static void send_discard(struct qp *qp)
{
	qp->sq_head = ring_producer(&self, &qp->sq);
	ring_set_consumer(&self, qp->sq.offset, ring_shown(&qp->sq, qp->sq_head));
}

static uint32_t recv_count(const struct peer *peer, const struct shared_recv_queue *rq)
{
	return ring_count(peer, &rq->ring);
}

static bool recv_peek(const struct peer *peer, const struct shared_recv_queue *rq,
		      struct receive *receive)
{
	uint32_t max_sge = min_u64(read_once(rq->max_sge), SHIM_MAX_SGE);
	const struct rxe_recv_wqe *wqe;

	if (!ring_count(peer, &rq->ring))
		return false;
	wqe = ring_entry(peer, &rq->ring, ring_consumer(peer, &rq->ring),
			 sizeof(*wqe) + max_sge * sizeof(struct rxe_sge));
	receive->wr_id = wqe->wr_id;
	read_list(&wqe->dma, max_sge, &receive->list);
	if (unlikely(receive->list.count > max_sge))
		receive->list.count = UINT32_MAX;
	return true;
}

static void recv_discard(const struct peer *peer, const struct shared_recv_queue *rq)
{
	ring_discard(peer, &rq->ring);
}

static uint32_t cq_count(const struct peer *peer, const struct shared_cq *cq)
{
	return ring_count(peer, &cq->ring);
}

static void apply_journal(const struct peer *peer, struct shared_cq *cq)
{
	/* The receive goes first: a program that sees its completion may post another at once. */
	ring_set_consumer(peer, cq->journal.rq, cq->journal.rq_consumer);
	ring_set_producer(peer, cq->ring.offset, cq->journal.cq_producer);
	atomic_store_explicit(&cq->journal.rq, 0, memory_order_release);
}

static bool cq_push(const struct peer *peer, struct shared_cq *cq, const struct ib_uverbs_wc *wc,
		    struct shared_recv_queue *rq)
{
	uint32_t producer = ring_producer(peer, &cq->ring);

	if (likely(wc)) {
		struct ib_uverbs_wc *entry = ring_entry(peer, &cq->ring, producer, sizeof(*entry));

		*entry = *wc;
		if (unlikely(strict))
			strict_spoil(entry, cq->added);
		producer = (producer + 1) & cq->ring.mask;
	}
	if (!rq) {
		ring_set_producer(peer, cq->ring.offset, producer);
		return true;
	}
	cq->journal.rq_consumer = ring_shown(&rq->ring, ring_consumer(peer, &rq->ring) + 1);
	cq->journal.cq_producer = producer;
	atomic_store_explicit(&cq->journal.rq, rq->ring.offset, memory_order_release);
	apply_journal(peer, cq);
	return true;
}

static void cq_recover(const struct peer *peer, struct shared_cq *cq)
{
	if (cq->journal.rq)
		apply_journal(peer, cq);
}

static struct vg_live_cq_gauge *cq_gauge(const struct cq *cq)
{
	const struct shared_ring *ring = &shared_cq(cq)->ring;
	const struct rxe_queue_buf *buffer = ring_at(&self, ring->offset);

	return vg_live_cq_gauge_new(queue_device(&cq->queue)->name, cq->queue.object.handle,
				    &buffer->producer_index, &buffer->consumer_index, ring->mask);
}

const struct ring_ops rxe_ring_ops = {
	.send_peek = send_peek,
	.send_free = send_free,
	.send_release = send_release,
	.send_discard = send_discard,
	.recv_count = recv_count,
	.recv_peek = recv_peek,
	.recv_discard = recv_discard,
	.cq_count = cq_count,
	.cq_push = cq_push,
	.cq_recover = cq_recover,
	.cq_gauge = cq_gauge,
};
