// SPDX-License-Identifier: MIT
/* Keeps moves in order, and chooses the mover for each. */
#include "shim/transport/mover.h"

#include "shim/fabric/fabric.h"
#include "shim/fabric/shared_lock.h"
#include "shim/transport/direct.h"
#include "shim/transport/memory.h"
#include "shim/transport/pages.h"
#include "shim/transport/process_vm.h"

/* The kernel stops a copy just short of 2 GiB. */
#define MOST_AT_ONCE (1U << 30)

int mover_init(void)
{
	int err = pages_init();

	if (err)
		return err;
	process_vm_init();
	memory_init();
	return 0;
}

static struct iovec rest_from(const struct iovec *piece, size_t offset)
{
	for (; offset >= piece->iov_len; piece++)
		offset -= piece->iov_len;
	return (struct iovec){ (char *)piece->iov_base + offset, piece->iov_len - offset };
}

static VG_COLD enum move_result move_in_steps(const struct peer *peer, const struct move *move,
					      size_t *moved)
{
	enum move_result result = MOVE_DONE;

	for (*moved = 0; result == MOVE_DONE && *moved < move->length;) {
		struct iovec local = rest_from(move->local, *moved);
		struct iovec remote = rest_from(move->remote, *moved);
		size_t length = min_u64(min_u64(local.iov_len, remote.iov_len), MOST_AT_ONCE), part;

		local.iov_len = remote.iov_len = length;
		result = process_vm_move(
			peer, &(struct move){ move->direction, 1, 1, &local, &remote, length },
			&part);
		*moved += part;
	}
	return result;
}

/* What the one gives up on, the other does again from the start, and finds who is to blame. */
static enum move_result run(const struct peer *peer, const struct move *move, size_t *moved)
{
	if (!direct_move(peer, move))
		return likely(move->length <= MOST_AT_ONCE) ? process_vm_move(peer, move, moved) :
							      move_in_steps(peer, move, moved);
	*moved = move->length;
	return MOVE_DONE;
}

/* Where stores may pass one another, a last local piece of one byte gets a call of its own. */
static enum move_result run_then_last_byte(const struct peer *peer, struct move move, size_t *moved)
{
	const struct iovec *end = &move.remote[move.remote_count - 1];
	struct iovec there = { (char *)end->iov_base + end->iov_len - 1, 1 };
	struct move last = { TO_PEER, 1, 1, &move.local[move.local_count - 1], &there, 1 };
	enum move_result result;
	size_t more = 0;

	move.local_count--;
	move.length--;
	result = run(peer, &move, moved);
	if (result == MOVE_DONE)
		result = run(peer, &last, &more);
	*moved += more;
	return result;
}

enum move_result mover_run(const struct peer *peer, enum direction direction,
			   struct transfer *transfer, size_t length, size_t *moved)
{
	const struct pieces *local = &transfer->local, *remote = &transfer->remote;
	struct move move = {
		direction, local->count, remote->count, local->iov, remote->iov, length
	};

	*moved = 0;
	if (!length)
		return MOVE_DONE;
	if (!MOVER_KEEPS_ORDER && direction == TO_PEER && length > 1 &&
	    local->iov[local->count - 1].iov_len == 1)
		return run_then_last_byte(peer, move, moved);
	return run(peer, &move, moved);
}

/* A share is true only for addresses that are registered. */
enum move_result mover_copy(const struct peer *peer, enum direction direction, void *local,
			    uint64_t remote, size_t length)
{
	struct iovec here = { local, length }, there = { to_pointer(remote), length };
	struct move move = { direction, 1, 1, &here, &there, length };
	size_t moved;

	return peer == &self ? run(peer, &move, &moved) : process_vm_move(peer, &move, &moved);
}

static enum move_result read_and_write(const struct peer *peer, uint64_t addr,
				       const struct atomic_change *change, uint64_t *before)
{
	enum move_result result = mover_copy(peer, FROM_PEER, before, addr, sizeof(*before));
	uint64_t after = change->adds ? *before + change->operand : change->swap;

	if (result != MOVE_DONE || (!change->adds && *before != change->operand))
		return result;
	return mover_copy(peer, TO_PEER, &after, addr, sizeof(after));
}

/* The CPU's own atomics take the lock too, since another requester may have no view. */
enum move_result mover_atomic(const struct peer *peer, uint64_t addr,
			      const struct atomic_change *change, uint64_t *before)
{
	struct shared_lock *lock = &fabric->atomics[addr / sizeof(*before) % FABRIC_ATOMIC_LOCKS];
	enum move_result result;

	if (shared_lock_unless_stopped(lock) == LOCK_STUCK)
		return MOVE_BLOCKED;
	result = direct_atomic(peer, addr, change, before) ?
			 MOVE_DONE :
			 read_and_write(peer, addr, change, before);
	shared_unlock(lock);
	return result;
}
