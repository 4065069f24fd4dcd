/* SPDX-License-Identifier: MIT */
/* Completion queues. Any process may add to one; only its owner delivers its events. */
#ifndef SHIM_ENGINE_OBJECTS_CQ_H
#define SHIM_ENGINE_OBJECTS_CQ_H

#include <infiniband/verbs.h>

#include "kernel-headers/verbguard_shim.h"
#include "shim/base/events.h"
#include "shim/engine/causes/wakeup.h"
#include "shim/engine/objects/context.h"
#include "shim/engine/objects/doorbell.h"
#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "shim/fabric/shared_lock.h"

/* In `flags`: the oldest command made it, and that cannot say whether timestamps are wanted. */
#define CQ_FLAGS_UNTOLD (1U << 31)

struct cq {
	struct queue queue;
	struct event_queue *channel;
	/* enum ib_uverbs_ex_create_cq_flags */
	uint32_t flags;
	uint32_t reported;
	struct vg_live_cq_gauge *gauge;
	struct doorbell doorbell;
	void (*rung)(struct cq *cq, uint32_t value);
	struct wakeup_watch wakeup;
	/* See struct verbguard_shim_hold. All zero unless a delay has been injected. */
	struct {
		__u64 (*_Atomic next_due)(void *holder, __u32 added);
		void *_Atomic holder;
		atomic_bool left_one;
		struct timer timer;
	} hold;
};

static inline struct shared_cq *shared_cq(const struct cq *cq)
{
	return &self.node->cqs[cq->queue.object.handle];
}

/* For a CQ whose ring has been made, has been replaced, and is about to go. */
void cq_start(struct cq *cq);
void cq_resized(struct cq *cq);
void cq_stop(struct cq *cq);
/* For a new CQ that is armed by a store to `word`. It lasts until cq_stop(). */
void cq_watch_doorbell(struct cq *cq, _Atomic(uint32_t) *word,
		       void (*rung)(struct cq *cq, uint32_t value));

struct completion {
	struct ib_uverbs_wc wc;
	bool solicited;
	/* For a receive, the queue whose first entry is consumed in the same step. */
	struct shared_recv_queue *rq;
	/* Set by cq_complete(): how many completions the CQ has been given, with this one. */
	uint32_t added;
};

/* Takes the CQ's lock, and waits for any holder. */
void cq_lock(struct peer *peer, uint32_t index);
/* Takes the lock too, but gives false if its holder is a stopped process. */
bool cq_enter(struct peer *peer, uint32_t index);
/* Takes and drops the lock, which finishes what a killed holder has left half done. */
bool cq_pass(struct peer *peer, uint32_t index);

/* With the lock: disarms it, and leaves an event for its owner to deliver. */
void cq_note_event(struct peer *peer, uint32_t index);

/* Whether a stopped process has the lock. If so, work that ends on the CQ is left for later. */
static inline bool cq_is_stuck(struct peer *peer, uint32_t index)
{
	return unlikely(shared_lock_is_taken(&peer->node->cqs[index].lock)) &&
	       !cq_pass(peer, index);
}

/* Fails, and changes nothing, if this process may not write to another's CQ. */
bool cq_complete(struct peer *peer, uint32_t index, struct completion *completion);
/* Consumes the first receive of `rq`, whose completion then comes with no `rq`. */
void cq_take_receive(struct peer *peer, uint32_t index, struct shared_recv_queue *rq);
/* How many completions the program has polled, or may have. The caller holds the lock. */
uint32_t cq_polled(const struct peer *peer, const struct shared_cq *cq);
void cq_arm(struct cq *cq, enum cq_armed armed);
/*
 * For an arming that is noticed late. The program had polled `polled` completions by then, counted
 * within `mask`. Any since raises the event now, unless an event has been raised since it came.
 */
void cq_arm_since(struct cq *cq, enum cq_armed armed, uint32_t polled, uint32_t mask);
/* It needs no lock. */
void cq_hold(struct cq *cq, struct verbguard_shim_hold *hold);
/* Delivers the events of one of this node's CQs. */
void cq_attend(uint32_t index);

#endif
