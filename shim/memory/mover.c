// SPDX-License-Identifier: MIT
/* Keeps moves in order, and chooses the mover for each. */
#include "shim/memory/mover.h"

#include "shim/fabric/fabric.h"
#include "shim/fabric/shared_lock.h"
#include "shim/memory/careful.h"
#include "shim/memory/direct.h"
#include "shim/memory/memory.h"
#include "shim/memory/moving.h"
#include "shim/memory/pages.h"
#include "shim/memory/process_vm.h"

#define WORD sizeof(uint64_t)
/* The kernel stops a copy just short of 2 GiB. */
#define MOST_AT_ONCE (1U << 30)

int mover_init(void (*await_peers)(void))
{
	int err = pages_init();

	if (err)
		return err;
	process_vm_init();
	memory_init(await_peers);
	return 0;
}

static void cut_piece(struct pieces *pieces, unsigned int index, size_t offset)
{
	for (unsigned int i = pieces->count++; i > index; i--) {
		pieces->iov[i] = pieces->iov[i - 1];
		pieces->mr[i] = pieces->mr[i - 1];
	}
	pieces->iov[index].iov_len = offset;
	pieces->iov[index + 1].iov_base = (char *)pieces->iov[index].iov_base + offset;
	pieces->iov[index + 1].iov_len -= offset;
}

/* A copy goes by words from its first byte on, so it must start at one. */
static void cut_unaligned_head(struct pieces *local, const struct iovec *target)
{
	size_t head = -(uintptr_t)target->iov_base % WORD, rest = target->iov_len;
	unsigned int first = local->count;

	while (rest)
		rest -= local->iov[--first].iov_len;
	if (local->iov[first].iov_len > head)
		cut_piece(local, first, head);
}

void mover_order_write(struct transfer *transfer)
{
	const struct iovec *target = &transfer->remote.iov[transfer->remote.count - 1];
	struct pieces *local = &transfer->local;
	uintptr_t end = ((uintptr_t)target->iov_base + target->iov_len) | WORD;
	size_t last = end & -end, room = local->iov[local->count - 1].iov_len;

	while (last > room)
		last /= 2;
	if (last < room)
		cut_piece(local, local->count - 1, room - last);
	if (unlikely((uintptr_t)target->iov_base % WORD))
		cut_unaligned_head(local, target);
}

VG_INLINE unsigned int disturbance(const struct peer *peer, const struct pieces *pieces)
{
	unsigned int found = 0;

	for (unsigned int i = 0; i < pieces->count; i++)
		if (pieces->mr[i] != NO_MR)
			found |= peer->node->keys[pieces->mr[i]].disturbed;
	return unlikely(found) && peer->node->changing != NODE_CHANGING ? MR_ALTERED : found;
}

VG_INLINE unsigned int enter(const struct peer *peer, const struct transfer *transfer)
{
	moving_enter();
	return disturbance(&self, &transfer->local) | disturbance(peer, &transfer->remote) |
	       (transfer->repeated ? MR_ALTERED : 0);
}

/* What the one gives up on, the other does again from the start, and finds who is to blame. */
static enum move_result run(const struct peer *peer, const struct move *move, size_t *moved)
{
	if (!direct_move(peer, move))
		return process_vm_move(peer, move, moved);
	*moved = move->length;
	return MOVE_DONE;
}

/* Where stores may pass one another, a last local piece of up to a word gets a call of its own. */
static enum move_result run_then_last_word(const struct peer *peer, struct move move, size_t *moved)
{
	const struct iovec *end = &move.remote[move.remote_count - 1];
	const struct iovec *here = &move.local[--move.local_count];
	struct iovec there = { (char *)end->iov_base + end->iov_len - here->iov_len,
			       here->iov_len };
	enum move_result result;
	size_t more = 0;

	move.length -= here->iov_len;
	result = run(peer, &move, moved);
	if (result == MOVE_DONE)
		result = run(peer, &(struct move){ TO_PEER, 1, 1, here, &there, here->iov_len },
			     &more);
	*moved += more;
	return result;
}

static bool ends_in_a_word(const struct move *move)
{
	size_t last = move->local[move->local_count - 1].iov_len;

	return move->direction == TO_PEER && move->local_count > 1 && last <= WORD &&
	       last <= move->remote[move->remote_count - 1].iov_len;
}

/* A NIC gathers a word from its SGEs before it sends it. */
static VG_COLD enum move_result write_gathered(const struct peer *peer,
					       const struct transfer *transfer, size_t length,
					       size_t *moved)
{
	enum move_result result;
	uint64_t word;

	if (careful_copy(&self, FROM_PEER, &word, &transfer->local, length) != MOVE_DONE)
		return MOVE_LOCAL_FAULT;
	result = careful_copy(peer, TO_PEER, &word, &transfer->remote, length);
	*moved = result == MOVE_DONE ? length : 0;
	return result;
}

static bool is_one_scattered_word(const struct move *move)
{
	size_t length = move->length;

	return length <= WORD && move->local_count > 1 && move->direction == TO_PEER &&
	       move->remote_count == 1 && !(length & (length - 1)) &&
	       !((uintptr_t)move->remote->iov_base & (length - 1));
}

enum move_result mover_run(const struct peer *peer, enum direction direction,
			   struct transfer *transfer, size_t length, size_t *moved)
{
	const struct pieces *local = &transfer->local, *remote = &transfer->remote;
	struct move move = {
		direction, local->count, remote->count, local->iov, remote->iov, length
	};
	enum move_result result;
	unsigned int disturbed;

	*moved = 0;
	if (!length)
		return MOVE_DONE;
	disturbed = enter(peer, transfer);
	if (unlikely(disturbed >= MR_CHANGING))
		result = MOVE_BLOCKED;
	else if (unlikely(is_one_scattered_word(&move)))
		result = write_gathered(peer, transfer, length, moved);
	else if (unlikely(disturbed || length > MOST_AT_ONCE))
		result = careful_move(peer, direction, transfer, length, moved);
	else if (!MOVER_KEEPS_ORDER && ends_in_a_word(&move))
		result = run_then_last_word(peer, move, moved);
	else
		result = run(peer, &move, moved);
	moving_leave();
	return result;
}

bool mover_peek(const struct pieces *pieces, void *bytes, size_t length)
{
	struct iovec here = { bytes, length };
	struct move move = { FROM_PEER, 1, pieces->count, &here, pieces->iov, length };
	enum move_result result = MOVE_BLOCKED;
	unsigned int disturbed;
	size_t moved;

	moving_enter();
	disturbed = disturbance(&self, pieces);
	if (!disturbed)
		result = run(&self, &move, &moved);
	else if (disturbed < MR_CHANGING)
		result = careful_copy(&self, FROM_PEER, bytes, pieces, length);
	moving_leave();
	return result == MOVE_DONE;
}

/* A share is true only for addresses that are registered, so no view is used. */
enum move_result mover_copy(const struct peer *peer, enum direction direction, void *local,
			    uint64_t remote, size_t length)
{
	return process_vm_copy(peer, direction, local, remote, length);
}

/* The kernel judges the right before it looks at the address, at which nothing can be mapped. */
bool mover_may_copy(const struct peer *peer, enum direction direction)
{
	char byte = 0;

	return mover_copy(peer, direction, &byte, UINTPTR_MAX, sizeof(byte)) != MOVE_FORBIDDEN;
}

size_t mover_reach(const struct peer *peer, uint64_t addr, size_t length, bool write)
{
	for (size_t done = 0; done < length; done += page_size() - (addr + done) % page_size()) {
		char byte;
		enum move_result result = mover_copy(peer, FROM_PEER, &byte, addr + done, 1);

		if (result == MOVE_DONE && write)
			result = mover_copy(peer, TO_PEER, &byte, addr + done, 1);
		if (result == MOVE_REMOTE_FAULT)
			return done;
	}
	return length;
}

static enum move_result read_and_write(const struct peer *peer, const struct pieces *word,
				       const struct atomic_change *change, uint64_t *before)
{
	enum move_result result = careful_copy(peer, FROM_PEER, before, word, WORD);
	uint64_t after = change->adds ? *before + change->operand : change->swap;

	if (result != MOVE_DONE || (!change->adds && *before != change->operand))
		return result;
	return careful_copy(peer, TO_PEER, &after, word, WORD);
}

static enum move_result give_back(const struct pieces *local, uint64_t before, bool disturbed)
{
	struct iovec word = { &before, WORD };
	struct move move = { FROM_PEER, local->count, 1, local->iov, &word, WORD };

	if ((!disturbed && direct_move(&self, &move)) ||
	    careful_copy(&self, TO_PEER, &before, local, WORD) == MOVE_DONE)
		return MOVE_DONE;
	return MOVE_LOCAL_FAULT;
}

static enum move_result change_word(const struct peer *peer, const struct transfer *transfer,
				    const struct atomic_change *change)
{
	uint64_t addr = (uintptr_t)transfer->remote.iov[0].iov_base, before = 0;
	unsigned int disturbed = enter(peer, transfer);
	enum move_result result = MOVE_DONE;

	if (unlikely(disturbed >= MR_CHANGING))
		result = MOVE_BLOCKED;
	else if (disturbance(peer, &transfer->remote) ||
		 !direct_atomic(peer, addr, change, &before))
		result = read_and_write(peer, &transfer->remote, change, &before);
	if (result == MOVE_DONE)
		result = give_back(&transfer->local, before, disturbed);
	moving_leave();
	return result;
}

/* The CPU's own atomics take the lock too, since another requester may have no view. */
enum move_result mover_atomic(const struct peer *peer, const struct transfer *transfer,
			      const struct atomic_change *change)
{
	uint64_t addr = (uintptr_t)transfer->remote.iov[0].iov_base;
	struct shared_lock *lock = &fabric->atomics[addr / WORD % FABRIC_ATOMIC_LOCKS];
	enum move_result result;

	if (shared_lock_unless_stopped(lock) == LOCK_STUCK)
		return MOVE_BLOCKED;
	result = change_word(peer, transfer, change);
	shared_unlock(lock);
	return result;
}
