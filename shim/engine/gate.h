/* SPDX-License-Identifier: MIT */
/*
 * The lock on the responder side of each QP, which a requester holds while it copies.
 *
 * A requester may be stopped there, and nobody is to wait for it. Another requester tries again
 * later. The QP's owner evicts it: it goes on without the lock, and the requester, which asks
 * gate_lost() before each step that counts, gives up when it resumes.
 */
#ifndef SHIM_ENGINE_GATE_H
#define SHIM_ENGINE_GATE_H

#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "shim/fabric/shared_lock.h"

static inline struct shared_gate *gate_of(const struct peer *peer, uint32_t qpn)
{
	return &peer->node->gates[qpn_index(qpn)];
}

/* For a requester. The two that take a lock fail if a stopped process is in the way. */

bool gate_enter(struct peer *peer, uint32_t qpn);
/* After the gate. */
bool srq_enter(struct peer *peer, struct shared_srq *srq);

static inline void gate_leave(struct shared_gate *gate)
{
	shared_unlock(&gate->lock);
}

static inline bool gate_lost(const struct shared_gate *gate)
{
	return atomic_load(&gate->evicted);
}

/* Comes before the key is looked up. A count past the list's end stands for every key. */
static inline void gate_note_key(struct shared_gate *gate, uint32_t value)
{
	uint32_t count = gate->key_count;

	if (count > GATE_KEYS || (count && gate->keys[count - 1] == key_index(value)))
		return;
	if (count < GATE_KEYS)
		gate->keys[count] = key_index(value);
	gate->key_count = count + 1;
	atomic_signal_fence(memory_order_seq_cst);
}

/* For the owner. `peer` is this node, and the caller holds the lane of a QP that has one yet. */

void gate_lock(struct peer *peer, uint32_t qpn);
void gate_unlock(struct peer *peer, uint32_t qpn);
/* Waits for whoever has it. */
void srq_lock(struct shared_srq *srq);

/* Finishes what requesters that were killed left half done. */
void gates_recover(void);
/*
 * For a key that grants nothing any more. Waits for the requesters that run, and tells whether one
 * that is stopped may still use it.
 */
bool gates_hold_key(uint32_t index);
/* Between two such looks. */
void gates_pause(void);
/* Keeps all requesters out, and waits even for one that is stopped in a copy. */
void gates_close(void);
void gates_open(void);

#endif
