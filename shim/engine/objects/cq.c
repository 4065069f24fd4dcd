// SPDX-License-Identifier: MIT
#include "shim/engine/objects/cq.h"

#include "report/state/live.h"
#include "shim/engine/objects/object.h"
#include "shim/engine/objects/rings.h"
#include "shim/fabric/peer.h"
#include "shim/fabric/shared_lock.h"

void cq_start(struct cq *cq)
{
	struct shared_cq *shared = shared_cq(cq);

	shared->added = 0;
	shared->notified_at = 0;
	shared->solicited_at = 0;
	shared->armed = CQ_UNARMED;
	shared->overrun = false;
	shared->notifications = 0;
	shared->events = 0;
	shared->journal.rq = 0;
	memset(shared->landings, 0, sizeof(shared->landings));
	cq_resized(cq);
}

void cq_resized(struct cq *cq)
{
	const struct ring_ops *ops = ring_ops(&shared_cq(cq)->ring);

	vg_live_free(cq->gauge);
	cq->gauge = ops->cq_gauge ? ops->cq_gauge(cq) : NULL;
}

void cq_stop(struct cq *cq)
{
	doorbell_cancel(&cq->doorbell);
	wakeup_stop(cq);
	timer_cancel(&cq->hold.timer);
	vg_live_free(cq->gauge);
}

/* No provider writes such a value. The word gets it back each time, so that no arming hides. */
#define NOT_RUNG UINT32_MAX

static void doorbell_rung(struct doorbell *doorbell)
{
	struct cq *cq = container_of(doorbell, struct cq, doorbell);

	doorbell->seen = NOT_RUNG;
	cq->rung(cq, atomic_exchange(doorbell->word, NOT_RUNG));
}

void cq_watch_doorbell(struct cq *cq, _Atomic(uint32_t) *word,
		       void (*rung)(struct cq *cq, uint32_t value))
{
	if (!cq->channel)
		return;
	*word = NOT_RUNG;
	cq->rung = rung;
	cq->doorbell = (struct doorbell){ word, doorbell_rung, cq->queue.object.handle,
					  .shared_with_polls = true, .seen = NOT_RUNG };
	doorbell_watch(&cq->doorbell);
}

/* Each takes an arming, so only a damaged count is larger. */
#define MOST_NOTIFICATIONS 65536

static void post_notifications(struct cq *cq)
{
	struct ib_uverbs_comp_event_desc event = { .cq_handle =
							   hide_pointer(cq->queue.hidden_handle) };
	uint32_t count = atomic_exchange(&shared_cq(cq)->notifications, 0);

	for (uint32_t n = min_u64(count, MOST_NOTIFICATIONS); n && cq->channel; n--)
		events_post(cq->channel, &cq->reported, &event, sizeof(event));
}

static void deliver_notifications(struct cq *cq)
{
	if (unlikely(cq->hold.next_due))
		peer_alert(&self, TABLE_CQ, cq->queue.object.handle);
	else
		post_notifications(cq);
}

void cq_hold(struct cq *cq, struct verbguard_shim_hold *hold)
{
	cq->hold.holder = hold->holder;
	cq->hold.next_due = hold->next_due;
	hold->added = __atomic_load_n(&shared_cq(cq)->added, __ATOMIC_ACQUIRE);
	if (hold->left_one && cq->channel && !atomic_exchange(&cq->hold.left_one, true))
		peer_alert(&self, TABLE_CQ, cq->queue.object.handle);
}

/* An event says that a poll will find something, so it waits as long as the completion does. */
static void notify_when_due(struct timer *timer)
{
	struct cq *cq = container_of(timer, struct cq, hold.timer);
	bool left_one = atomic_exchange(&cq->hold.left_one, false);
	struct shared_cq *shared = shared_cq(cq);
	uint64_t due = cq->hold.next_due(cq->hold.holder, read_once(shared->added));

	if (due > clock_now()) {
		cq->hold.left_one |= left_one;
		timer->expired = notify_when_due;
		timer_set(timer, due);
		return;
	}
	if (due && left_one && cq_enter(&self, cq->queue.object.handle)) {
		if (shared->armed && !shared->notifications)
			cq_note_event(&self, cq->queue.object.handle);
		shared_unlock(&shared->lock);
	}
	post_notifications(cq);
}

void cq_attend(uint32_t index)
{
	struct cq *cq = object_at(OBJECT_CQ, index);

	if (!cq)
		return;
	doorbells_expect();
	if (unlikely(shared_cq(cq)->journal.rq))
		cq_pass(&self, index);
	if (unlikely(cq->hold.next_due))
		notify_when_due(&cq->hold.timer);
	else
		post_notifications(cq);
	wakeup_attend(cq);
	queue_report(&cq->queue, &shared_cq(cq)->events);
}

static VG_COLD void report_overrun(struct peer *peer, uint32_t index)
{
	struct shared_cq *cq = &peer->node->cqs[index];

	if (cq->overrun)
		return;
	cq->overrun = true;
	atomic_fetch_or(&cq->events, 1U << IBV_EVENT_CQ_ERR);
	peer_alert(peer, TABLE_CQ, index);
}

/* A holder that is stopped has yet to look whether the CQ is armed, or has added its completion. */
void cq_arm(struct cq *cq, enum cq_armed armed)
{
	struct shared_cq *shared = shared_cq(cq);
	bool locked = cq_enter(&self, cq->queue.object.handle);

	if (armed > shared->armed)
		shared->armed = armed;
	if (locked && armed == CQ_ARMED_NEXT)
		wakeup_armed(cq);
	if (locked)
		shared_unlock(&shared->lock);
	else
		cq_is_stuck(&self, cq->queue.object.handle);
}

void cq_arm_since(struct cq *cq, enum cq_armed armed, uint32_t polled, uint32_t mask)
{
	uint32_t index = cq->queue.object.handle, unannounced;
	struct shared_cq *shared = shared_cq(cq);
	bool locked = cq_enter(&self, index);

	if (armed > shared->armed)
		shared->armed = armed;
	unannounced = min_u64((shared->added - polled) & mask, shared->added - shared->notified_at);
	if (unannounced > (armed == CQ_ARMED_NEXT ? 0 : shared->added - shared->solicited_at))
		cq_note_event(&self, index);
	else if (locked && armed == CQ_ARMED_NEXT)
		wakeup_armed(cq);
	if (locked)
		shared_unlock(&shared->lock);
	deliver_notifications(cq);
}

enum addition {
	ADDED,
	ADDED_FOR_EVENT,
	FORBIDDEN
};

static enum addition add(struct peer *peer, uint32_t index, const struct completion *completion)
{
	struct shared_cq *cq = &peer->node->cqs[index];
	const struct ring_ops *ops = ring_ops(&cq->ring);
	const struct ib_uverbs_wc *wc = &completion->wc;
	bool solicited = completion->solicited || wc->status;
	uint32_t armed;

	if (ops->cq_count && unlikely(ops->cq_count(peer, cq) >= cq->ring.depth)) {
		report_overrun(peer, index);
		return ops->cq_push(peer, cq, NULL, completion->rq) ? ADDED : FORBIDDEN;
	}
	if (unlikely(!ops->cq_push(peer, cq, wc, completion->rq)))
		return FORBIDDEN;
	cq->added++;
	if (completion->rq)
		completion->rq->used++;
	if (solicited)
		cq->solicited_at = cq->added;
	armed = cq->armed;
	return armed == CQ_ARMED_NEXT || (armed && solicited) ? ADDED_FOR_EVENT : ADDED;
}

bool cq_complete(struct peer *peer, uint32_t index, struct completion *completion)
{
	struct shared_cq *cq = &peer->node->cqs[index];
	enum addition addition;
	bool notify;

	cq_lock(peer, index);
	addition = add(peer, index, completion);
	notify = addition == ADDED_FOR_EVENT;
	if (notify)
		cq_note_event(peer, index);
	completion->added = cq->added;
	shared_unlock(&cq->lock);

	if (notify && peer == &self && object_at(OBJECT_CQ, index))
		deliver_notifications(object_at(OBJECT_CQ, index));
	else if (notify)
		peer_wake(peer);
	return addition != FORBIDDEN;
}

void cq_take_receive(struct peer *peer, uint32_t index, struct shared_recv_queue *rq)
{
	struct shared_cq *cq = &peer->node->cqs[index];

	cq_lock(peer, index);
	ring_ops(&cq->ring)->cq_push(peer, cq, NULL, rq);
	rq->used++;
	shared_unlock(&cq->lock);
}
