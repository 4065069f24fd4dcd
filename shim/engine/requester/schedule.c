// SPDX-License-Identifier: MIT
#include "shim/engine/requester/schedule.h"

#include "shim/base/lock.h"
#include "shim/base/loop.h"
#include "shim/engine/causes/cause.h"
#include "shim/engine/objects/context.h"
#include "shim/engine/objects/object.h"
#include "shim/engine/objects/request.h"
#include "shim/engine/objects/rings.h"
#include "shim/engine/requester/complete.h"
#include "shim/engine/requester/flight.h"
#include "shim/engine/requester/overtake.h"
#include "shim/engine/requester/requester.h"
#include "shim/engine/requester/retry.h"
#include "shim/engine/requester/wait.h"
#include "shim/engine/strict/late.h"
#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "shim/fabric/peer.h"

/* Posting a receive and polling make no call. This is how late they are noticed at worst. */
#define LONGEST_WAIT_PAUSE (10 * MSEC)
#define LONGEST_FLUSH_PAUSE (100 * MSEC)
#define SHORTEST_FLIGHT_PAUSE (256 * USEC)

/* Each of these returns what the first request has to wait for, if anything. */

static enum wait_reason try_first(struct qp *qp, const struct request *request, uint32_t most)
{
	struct attempt attempt = flights_exist(qp) ? (struct attempt){ ATTEMPT_NEEDS_PACKETS } :
						     requester_try(qp, request, most);

	if (unlikely(attempt.result == ATTEMPT_NEEDS_PACKETS))
		attempt = packet_link->try(qp, request, most);
	if (likely(attempt.result == ATTEMPT_ENDED))
		return WAIT_NONE;
	if (attempt.result == ATTEMPT_BLOCKED)
		return WAIT_STOPPED;
	if (attempt.result == ATTEMPT_IN_FLIGHT)
		return qp->stall.status ? WAIT_RECEIVE : WAIT_ANSWER;
	if (!retry_later(qp, attempt))
		return WAIT_NONE;
	return attempt.result == ATTEMPT_NO_RECEIVE ? WAIT_RECEIVE : WAIT_ANSWER;
}

static enum wait_reason try_when_due(struct qp *qp, const struct request *request, uint32_t most)
{
	uint32_t length;

	if (late_has_passed(qp, &length)) {
		send_complete(qp, &request->header, IBV_WC_SUCCESS, length);
		return WAIT_NONE;
	}
	if (!late_first_is_due(qp))
		return WAIT_TURN;
	if (late_slot(qp, 0)->due && request->header.opcode == IBV_WR_RDMA_READ &&
	    qp_service(qp)->sequenced && !flights_exist(qp) && !overtake_the_read(qp, most))
		return WAIT_TURN;
	most = late_ready(qp, most);
	return most ? try_first(qp, request, most) : WAIT_TURN;
}

static enum wait_reason end_first(struct qp *qp, const struct request *request, uint32_t state)
{
	uint32_t most;

	if (unlikely(cq_is_stuck(&self, qp->send_cq->queue.object.handle)))
		return WAIT_STOPPED;
	most = credit_left(qp);
	if (unlikely(!most))
		return WAIT_POLL;
	/* No new request joins those in flight while the queue drains, or before it is due. */
	if (flights_exist(qp) && state != IBV_QPS_ERR)
		return try_first(qp, request, state == IBV_QPS_RTS && !qp->late ? most : 0);
	if (likely(state == IBV_QPS_RTS))
		return unlikely(qp->late) ? try_when_due(qp, request, most) :
					    try_first(qp, request, most);
	send_complete(qp, &request->header, IBV_WC_WR_FLUSH_ERR, 0);
	return WAIT_NONE;
}

static enum wait_reason end_all(struct qp *qp)
{
	const struct ring_ops *ops = ring_ops(&qp->sq);
	enum wait_reason reason = WAIT_NONE;
	struct request request;

	while (!reason && ops->send_peek(qp, 0, &request)) {
		uint32_t state = qp->shared->state;

		if (unlikely(state != IBV_QPS_RTS && state != IBV_QPS_ERR &&
			     state != IBV_QPS_SQE) &&
		    !flights_exist(qp)) {
			wait_end(qp);
			break;
		}
		reason = end_first(qp, &request, state);
	}
	return reason;
}

static VG_COLD bool hold_first(struct qp *qp, enum wait_reason reason)
{
	bool begins = wait_for(qp, reason);

	if (qp_service(qp)->unordered && !cq_is_stuck(&self, qp->send_cq->queue.object.handle))
		overtake_the_first(qp);
	return begins && !(flights_exist(qp) && qp->link->watched);
}

/* Returns true if the progress thread has to come sooner than it knows. */
static bool run_prompt(struct qp *qp)
{
	enum wait_reason reason = end_all(qp);

	return unlikely(reason) && reason != WAIT_TURN && hold_first(qp, reason);
}

/* A QP that is drained, or has failed, owes no completion for what has run. */
static __attribute__((noinline)) bool run_late(struct qp *qp)
{
	struct late *late = qp->late;
	bool sooner;

	late->next_due = NEVER;
	late_posted(qp);
	sooner = run_prompt(qp);
	if (cq_is_stuck(&self, qp->send_cq->queue.object.handle))
		late->next_due = clock_now() + LONGEST_WAIT_PAUSE;
	else
		send_catch_up(qp, qp->shared->state == IBV_QPS_RTS ? clock_now() : NEVER);
	sooner |= late->next_due < late->planned;
	late->planned = min_u64(late->planned, late->next_due);
	return sooner;
}

void schedule_run(struct qp *qp)
{
	if ((unlikely(qp->late) ? run_late(qp) : run_prompt(qp)) && !qp->attending)
		peer_alert(&self, TABLE_QP, qp->queue.object.handle);
}

int schedule_doorbell(struct qp *qp)
{
	if (unlikely(qp->shared->state < IBV_QPS_RTS)) {
		/* What is refused must not be sent later. */
		ring_ops(&qp->sq)->send_discard(qp);
		return EINVAL;
	}
	schedule_run(qp);
	if (unlikely(qp->late))
		late_returning(qp);
	return 0;
}

void schedule_reset(struct qp *qp)
{
	struct shared_recv_queue *rq = &qp->shared->rq;

	qp->credit.dropped += sends_queued(qp);
	ring_ops(&qp->sq)->send_discard(qp);
	if (qp->late)
		late_reset(qp);
	free(qp->link);
	qp->link = NULL;
	qp->psns_in_flight = 0;
	credit_reset(&qp->credit);
	wait_end(qp);
	qp->rnr = (struct rnr_cost){};
	qp->flushed_at = 0;
	qp->quiet = false;
	if (!qp->srq) {
		rq->dropped = ring_ops(&rq->ring)->recv_count(&self, rq) ?:
				      rq->used				 ? 0 :
									   rq->dropped;
		rq->used = 0;
	}
}

static void flush_late_receives(struct qp *qp)
{
	const struct shared_recv_queue *rq = &qp->shared->rq;

	if (qp->quiet && !read_once(qp->shared->owed_status) &&
	    (qp->srq || !ring_ops(&rq->ring)->recv_count(&self, rq)))
		return;
	qp->quiet |= qp_flush_own_receives(qp);
	qp->flushed_at = clock_now();
}

/* An answer wakes the progress thread by itself, so only its absence has to be looked for. */
static void plan_retransmission(struct qp *qp, uint64_t left)
{
	uint64_t pause = min_u64(max_u64(left, SHORTEST_FLIGHT_PAUSE), LONGEST_WAIT_PAUSE);

	backoff_again(&qp->backoff, qp->wait.since - pause, pause);
}

static void plan_visit(struct qp *qp)
{
	uint64_t now = clock_now(), left = NEVER;

	if (qp->late) {
		qp->late->planned = qp->late->next_due;
		if (qp->late->planned != NEVER)
			timer_set(&qp->late->timer, qp->late->planned);
	}
	if (qp->stall.status)
		left = qp->stall.deadline - min_u64(now, qp->stall.deadline);
	if (qp->wait.reason && flights_exist(qp))
		plan_retransmission(qp, min_u64(left, qp->link->due - min_u64(now, qp->link->due)));
	else if (qp->wait.reason)
		backoff_again(&qp->backoff, qp->wait.since, min_u64(left, LONGEST_WAIT_PAUSE));
	else if (qp->shared->state == IBV_QPS_ERR && (!qp->srq || !qp->quiet))
		backoff_again(&qp->backoff, qp->flushed_at, LONGEST_FLUSH_PAUSE);
	if (qp->link)
		qp->link->watched = qp->backoff.listed;
}

void qp_attend(uint32_t index)
{
	struct qp *qp = object_at(OBJECT_QP, index);
	bool reports;

	if (!qp)
		return;
	lane_lock(index);
	qp->attending = true;
	schedule_run(qp);
	qp->attending = false;
	if (qp->shared->state == IBV_QPS_ERR)
		flush_late_receives(qp);
	plan_visit(qp);
	/* IBV_EVENT_QP_LAST_WQE_REACHED must follow the receive that a stopped peer is filling. */
	reports = !qp->srq || qp->quiet || qp->shared->state != IBV_QPS_ERR;
	lane_unlock(index);
	if (reports)
		queue_report(&qp->queue, &qp->shared->events);
}

static void visit(struct backoff *backoff)
{
	qp_attend(container_of(backoff, struct qp, backoff)->queue.object.handle);
}

static void come_when_due(struct timer *timer)
{
	struct late *late = container_of(timer, struct late, timer);

	qp_attend(late->qp->queue.object.handle);
}

void schedule_add(struct qp *qp)
{
	qp->backoff.visit = visit;
	qp->late = late_new(qp);
	if (qp->late)
		qp->late->timer.expired = come_when_due;
}

void schedule_remove(struct qp *qp)
{
	backoff_cancel(&qp->backoff);
	if (qp->late)
		late_free(qp);
	wait_end(qp);
}
