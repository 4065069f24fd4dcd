// SPDX-License-Identifier: MIT
/*
 * Counts posts and polls, and tells a stream from a ping-pong. The two may make the very same
 * calls, since a program can wait by reading memory. What differs is whether the thread paused
 * between them, so that one time is looked at. It is the program's own, and not the device's.
 */
#include "providers/verbguard/profile/profile.h"
#include "providers/verbguard/profile/rows.h"
#include "util/clock.h"
#include "util/mix.h"

/* Shorter than any round trip. */
#define NO_PAUSE_NS 600
/* So many posts in a row, with so many in flight, make a stream. */
#define STREAM 4
/* No ConnectX has more, so a setting above this is not held against a program. */
#define USUAL_READ_DEPTH 16
/* The QPs in use are counted anew after so many sends. */
#define PERIOD 32768
#define CACHE_LINE 64
#define KNOWN_LINES 1024
#define MANY_TURNS 8

static _Thread_local struct {
	/* When it began to post and when it had done so, and when it was last given a send's
	 * completion. */
	uint64_t entered, left, polled;
	/* How long it had had nothing to do before this post, and for how long the last had flown.
	 */
	uint64_t pause, flight;
	/* Posts in a row with no pause, and the requests so far of the present one. */
	uint32_t run, requests;
	/* Its requests since it was last given a completion. */
	uint32_t unawaited;
	/* The row of this post's first request, and whether that counts as VG_STREAMED_UNCHAINED.
	 */
	uint32_t first_row;
	bool unchained;
	bool contended;
	const struct vg_queue *last_queue;
	bool same_queue;
	/* The site of the last request, and its whole stack. */
	void *site, *stack;
	uint32_t poll_row;
} self;

static struct {
	_Atomic uint64_t sends;
	_Atomic uint32_t in_flight;
	/* In this period and the last. */
	_Atomic uint32_t qps[2];
} process;

/* The targets of recent atomics. Threads that race can only spoil a count. */
static struct known_line {
	_Atomic uint64_t line;
	_Atomic uint32_t qp_num, turns;
} lines[KNOWN_LINES];

uint64_t vg_profile_sends(void)
{
	return vg_peek(&process.sends);
}

/* On a slow processor, or under an emulator, a program's own loop takes longer too. */
static uint64_t shortest_pause(void)
{
	static _Atomic uint64_t known;
	uint64_t least = UINT64_MAX;

	for (int i = 0; !vg_peek(&known) && i < 16; i++) {
		uint64_t start = vg_live_now(), cost = vg_live_now() - start;

		least = cost < least ? cost : least;
	}
	if (least != UINT64_MAX)
		known = 16 * least > NO_PAUSE_NS ? 16 * least : NO_PAUSE_NS;
	return vg_peek(&known);
}

void vg_profile_enter(const struct vg_queue *sq)
{
	uint64_t now = vg_live_now();

	self.pause = now - (self.polled > self.left ? self.polled : self.left);
	self.flight = self.polled > self.left ? self.polled - self.entered : 0;
	self.run = self.pause < shortest_pause() ? self.run + 1 : 1;
	self.entered = now;
	self.requests = 0;
	self.contended = vg_peek(&sq->lock.taken);
	self.same_queue = self.last_queue == sq;
	self.last_queue = sq;
}

void vg_profile_leave(void)
{
	self.left = vg_live_now();
}

static void note_setting(struct vg_profile_row *row, enum vg_setting_id id,
			 struct vg_setting setting)
{
	void *none = NULL;

	if (!__atomic_load_n(&row->settings[id].site, __ATOMIC_RELAXED) &&
	    __atomic_compare_exchange_n(&row->settings[id].site, &none, setting.site, false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
		row->settings[id].value = setting.value;
		row->settings[id].limit = setting.limit;
	}
}

static bool needs_read_slot(int opcode)
{
	return opcode != VG_WR_RECV && vg_opcode(opcode)->flags & VG_OP_WRITES_SGES;
}

static void count_stream(struct vg_profile_row *row, const struct vg_check *check, uint64_t length,
			 uint32_t depth)
{
	const struct vg_queue *sq = check->queue;
	const struct vg_request *request = check->request;
	struct vg_qp *qp = sq->qp;
	/* Then this one's completion would have done for both. */
	bool follows_signaled = qp->profile.last_signaled && depth > 1;

	vg_row_add(row, VG_STREAMED, 1);
	/* EFA needs each to be signaled, and takes 32 bytes inline. */
	if (follows_signaled && vg_is_signaled(sq, request) && !qp->node.context->traits->has_srd) {
		vg_row_add(row, VG_STREAMED_SIGNALED, 1);
		if (sq->always_signaled)
			note_setting(row, VG_SQ_SIG_ALL, (struct vg_setting){ qp->created_at, 1 });
	}
	if (vg_opcode(request->opcode)->flags & VG_OP_MAY_INLINE && !vg_is_inline(request) &&
	    length && length <= (qp->node.context->traits->has_srd ? 32 : VG_INLINE_PAYLOAD)) {
		vg_row_add(row, VG_STREAMED_NOT_INLINE, 1);
		note_setting(row, VG_MAX_INLINE_DATA,
			     (struct vg_setting){ qp->created_at, sq->max_inline });
	}
	self.unchained = self.requests == 1 && self.same_queue;
	vg_row_add(row, VG_STREAMED_UNCHAINED, self.unchained);
}

/* Only the second request shows that the first, which may have another row, was chained. */
static void count_chain(struct vg_profile_row *row, uint32_t number)
{
	struct vg_profile_row *first = vg_row(self.first_row);

	if (++self.requests == 1)
		self.first_row = number;
	if (self.requests == 2 && first) {
		vg_row_add(first, VG_CHAINED, 1);
		vg_row_add(first, VG_STREAMED_UNCHAINED, -(uint64_t)self.unchained);
	}
	self.unchained = false;
	vg_row_add(row, VG_CHAINED, self.requests > 1);
}

static void count_bulk(struct vg_profile_row *row, const struct vg_qp *qp, uint64_t length)
{
	struct vg_setting mtu = qp->profile.path_mtu;

	vg_row_add(row, VG_ALONE,
		   qp->sq.cq && vg_peek(&process.in_flight) == 1 && self.pause < self.flight / 4);
	if (mtu.value < mtu.limit) {
		vg_row_add(row, VG_NARROW, 1);
		vg_row_add(row, VG_NARROW_BYTES, length);
		note_setting(row, VG_PATH_MTU, mtu);
	}
}

static void count_read(struct vg_profile_row *row, struct vg_qp *qp)
{
	struct vg_setting depth = qp->profile.max_rd_atomic;
	uint32_t reads = ++qp->profile.reads;

	vg_row_raise(row, VG_MOST_READS, reads);
	if (reads > depth.value && depth.value < depth.limit && depth.value < USUAL_READ_DEPTH) {
		vg_row_add(row, VG_QUEUED, 1);
		note_setting(row, VG_MAX_RD_ATOMIC, depth);
	}
}

static void count_atomic(struct vg_profile_row *row, const struct vg_qp *qp,
			 const struct vg_request *request)
{
	uint64_t line = vg_mix(vg_mix(qp->profile.peer + request->remote.rkey) +
			       request->remote.addr / CACHE_LINE);
	struct known_line *known = &lines[line % KNOWN_LINES];
	bool other_qp = atomic_exchange(&known->qp_num, qp->qp_num) != qp->qp_num;

	if (atomic_exchange(&known->line, line) != line)
		known->turns = 0;
	else if (other_qp && known->turns < MANY_TURNS)
		known->turns++;
	vg_row_add(row, VG_SHARED_LINE, known->turns >= MANY_TURNS);
	vg_row_add(row, VG_SAME_LINE, atomic_exchange(&row->line, line) == line);
}

static void count_qp(struct vg_profile_row *row, struct vg_qp *qp)
{
	uint64_t send = ++process.sends, last = qp->profile.last_send;
	uint32_t qps;

	if (send % PERIOD == 0)
		process.qps[send / PERIOD % 2] = 0;
	if (!last || last / PERIOD != send / PERIOD)
		process.qps[send / PERIOD % 2]++;
	qps = process.qps[0] > process.qps[1] ? process.qps[0] : process.qps[1];
	if (!self.same_queue)
		qp->profile.scattered = last && send - last > VG_MANY_QPS && qps > VG_MANY_QPS;
	qp->profile.last_send = send;
	vg_row_add(row, VG_SCATTERED, qp->profile.scattered);
	vg_row_raise(row, VG_MOST_QPS, qps);
}

/* On the shim a peer can answer before the post returns, which leaves no pause. */
static bool peer_has_answered(struct vg_qp *qp)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	if (!qp->node.context->shim || (qp->type != IBV_QPT_RC && qp->type != IBV_QPT_UC) ||
	    qp->dest_qp_num == qp->qp_num ||
	    qp->node.context->vendor.query_qp(qp->ibqp, &attr, IBV_QP_RQ_PSN, &init_attr))
		return false;
	return atomic_exchange(&qp->profile.rq_psn, attr.rq_psn) != attr.rq_psn;
}

static void count_send(struct vg_profile_row *row, const struct vg_check *check, uint64_t length,
		       uint32_t depth)
{
	const struct vg_request *request = check->request;
	struct vg_queue *sq = check->queue;

	if (sq->cq)
		process.in_flight++;
	if (self.run % STREAM == 0 && self.requests == 1 && peer_has_answered(sq->qp))
		self.run = 1;
	self.unawaited++;
	vg_row_add(row, VG_SIGNALED, vg_is_signaled(sq, request));
	vg_row_add(row, VG_INLINED, vg_is_inline(request));
	vg_row_add(row, VG_CONTENDED, self.contended);
	if (length <= VG_SMALL_REQUEST && self.run >= STREAM &&
	    (depth >= STREAM || self.unawaited >= STREAM))
		count_stream(row, check, length, depth);
	sq->qp->profile.last_signaled = vg_is_signaled(sq, request);
	if (length >= VG_BULK_REQUEST)
		count_bulk(row, sq->qp, length);
	if (sq->cq && needs_read_slot(request->opcode))
		count_read(row, sq->qp);
	if (vg_opcode(request->opcode)->remote_access == IBV_ACCESS_REMOTE_ATOMIC)
		count_atomic(row, sq->qp, request);
	count_qp(row, sq->qp);
}

/* @change is 1, or -1 for a request that is taken back. */
static void count_use(const struct vg_queue *queue, const struct ibv_sge *sge, int change)
{
	uint64_t identity = queue->key_salt ^ sge->lkey;
	struct vg_mr *mr =
		(struct vg_mr *)vg_keys_match(vg_load(vg_key_bucket(identity)), identity);
	struct vg_profile_row *row = mr ? vg_row(mr->profile.row) : NULL;

	if (!row)
		return;
	if (vg_peek(&mr->profile.uses) <= 2)
		mr->profile.uses += change;
	vg_row_add(row, VG_USES, change);
}

static uint32_t depth_at(const struct vg_queue *queue, uint32_t index)
{
	return index + 1 - vg_peek(&vg_queue_live(queue)->tail);
}

/* The whole stack, so that the callers of a wrapper each get a row. A chain has one. */
static void *stack_of(const struct vg_check *check)
{
	if (!check->is_send || !self.requests || self.site != check->request->site)
		self.stack = vg_site_here();
	self.site = check->request->site;
	return self.stack;
}

void vg_profile_post(const struct vg_check *check, uint32_t index)
{
	struct vg_request *request = check->request;
	struct vg_queue *queue = check->queue;
	int opcode =
		check->is_send && !vg_opcode(request->opcode)->name ? VG_OPCODES : request->opcode;
	uint32_t number = vg_row_find(queue->context, stack_of(check), opcode);
	bool followed = queue->cq || (!check->is_send && !queue->qp);
	struct vg_profile_row *row = vg_row(number);
	uint32_t depth = followed ? depth_at(queue, index) : STREAM;
	uint64_t length = 0;

	request->trail.row = followed ? number : 0;
	if (!row)
		return;
	for (int i = 0; i < check->num_sge; i++) {
		length += check->sg_list[i].length;
		if (!vg_is_inline(request))
			count_use(queue, &check->sg_list[i], 1);
	}
	vg_row_count(row, length);
	if (followed) {
		vg_row_add(row, VG_IN_FLIGHT, depth);
		vg_row_raise(row, VG_MOST_IN_FLIGHT, depth);
	}
	if (check->is_send) {
		count_chain(row, number);
		count_send(row, check, length, depth);
	}
}

static void take_back(struct vg_profile_row *row, const struct vg_queue *queue, uint32_t index)
{
	const struct vg_request *request = vg_queue_slot(queue, index);

	vg_row_add(row, VG_CALLS, -1);
	vg_row_add(row, VG_BYTES, -vg_queue_length(queue, index));
	vg_row_add(row, VG_SIGNALED, -(uint64_t)(queue->is_send && vg_is_signaled(queue, request)));
	vg_row_add(row, VG_INLINED, -(uint64_t)vg_is_inline(request));
	vg_row_add(row, VG_CHAINED, -(uint64_t)(queue->is_send && self.requests > 1));
	vg_row_add(row, VG_IN_FLIGHT, -(uint64_t)depth_at(queue, index));
	for (int i = 0; !vg_is_inline(request) && i < request->num_sge; i++) {
		const struct ibv_sge *sge = vg_queue_sge(queue, index, i);

		if (sge)
			count_use(queue, sge, -1);
	}
}

void vg_profile_end(struct vg_queue *queue, uint32_t first, uint32_t end, bool completed,
		    bool not_posted)
{
	uint64_t now = vg_tick();

	for (uint32_t index = first; index != end; index++) {
		const struct vg_request *request = vg_queue_slot(queue, index);
		struct vg_profile_row *row = vg_row(request->trail.row);

		if (!row || request->marks & VG_MARK_RETIRED)
			continue;
		if (queue->is_send) {
			process.in_flight--;
			queue->qp->profile.reads -= needs_read_slot(request->opcode);
		}
		if (not_posted)
			take_back(row, queue, index);
		if (completed && now > request->trail.posted) {
			vg_row_add(row, VG_NANOSECONDS, now - request->trail.posted);
			vg_row_add(row, VG_TIMED, 1);
		}
	}
}

static bool follows_another_thread(struct vg_cq *cq, uint64_t now)
{
	bool other = atomic_exchange(&cq->last_poller, vg_this_thread()) != vg_this_thread();

	return now - atomic_exchange(&cq->last_polled, now) + NO_PAUSE_NS < 2 * NO_PAUSE_NS &&
	       other;
}

void vg_profile_poll(struct vg_cq *cq, const struct ibv_wc *wc, int count, bool goes_on)
{
	struct vg_profile_row *row;
	uint64_t now;

	if (!goes_on)
		self.poll_row = vg_row_find(cq->node.context, vg_site_here(), VG_PROFILE_POLL);
	row = vg_row(self.poll_row);
	if (!row || count < 0)
		return;
	now = vg_live_now();
	vg_row_add(row, VG_COMPLETIONS, count);
	if (!goes_on) {
		vg_row_add(row, VG_CALLS, 1);
		vg_row_add(row, VG_EMPTY, !count);
		vg_row_add(row, VG_CONTENDED, follows_another_thread(cq, now));
	}
	if (count) {
		self.polled = now;
		self.unawaited = 0;
	}
	/* What is posted next may be an answer, which could not have gone sooner. */
	for (int i = 0; i < count; i++)
		if (wc[i].status != IBV_WC_SUCCESS || wc[i].opcode & IBV_WC_RECV)
			self.left = self.polled = 0;
}

void vg_profile_modified(struct vg_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	const struct ibv_ah_attr *path = &attr->ah_attr;
	struct vg_context *context = qp->node.context;
	struct ibv_port_attr port;

	if (mask & IBV_QP_MAX_QP_RD_ATOMIC && !context->iwarp)
		qp->profile.max_rd_atomic =
			(struct vg_setting){ vg_site_here(), attr->max_rd_atomic,
					     vg_device_attr(context)->max_qp_init_rd_atom };
	if (!(mask & IBV_QP_AV))
		return;
	qp->profile.peer = path->is_global ? vg_mix(path->grh.dgid.global.subnet_prefix) +
						     path->grh.dgid.global.interface_id :
					     path->dlid;
	if (mask & IBV_QP_PATH_MTU && vg_port_attr(context, path->port_num, &port))
		qp->profile.path_mtu =
			(struct vg_setting){ vg_site_here(), 128U << (attr->path_mtu & 7),
					     128U << (port.active_mtu & 7) };
}
