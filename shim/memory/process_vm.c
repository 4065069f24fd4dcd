// SPDX-License-Identifier: MIT
#include "shim/memory/process_vm.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "report/state/launcher.h"
#include "shim/fabric/fabric.h"
#include "shim/memory/pages.h"
#include "util/poison.h"
#include "util/valgrind.h"

#define BUFFER_SIZE (64 << 10)
/* What a realigned move takes at a time by way of the stack. */
#define SPARE_SIZE 256
/* Two places half of this apart lie well with each other, whatever multiple of it is added. */
#define PLACE_SPAN 256

#define CPUID_FAST_SHORT_MOVES (1 << 4)

/* On older x86 processors the kernel copies what is less than 8 bytes one by one. */
static bool tears_half_words;

/*
 * Yama would let only this process's ancestors in, and this adds the rest of its run. Other peers
 * use packets. Without Yama the call fails, harmlessly.
 */
static void admit_peers(void)
{
	pid_t launcher = vg_launcher_pid();

	if (launcher)
		prctl(PR_SET_PTRACER, launcher, 0, 0, 0);
}

void process_vm_init(void)
{
#ifdef __x86_64__
	unsigned int a, b, c, d = 0;

	__get_cpuid_count(7, 0, &a, &b, &c, &d);
	tears_half_words = !(d & CPUID_FAST_SHORT_MOVES) && !RUNNING_ON_VALGRIND;
#endif
	admit_peers();
}

/* The kernel does not say which side faulted, so this side is tried at that byte. */
static VG_COLD enum move_result blame(const struct peer *peer, const struct move *move,
				      size_t moved, int err)
{
	const struct iovec *local = move->local;

	if (err == ESRCH)
		return MOVE_PEER_GONE;
	if (err == EPERM || err == ENOSYS || err == EACCES)
		return MOVE_FORBIDDEN;
	for (; moved >= local->iov_len; local++)
		moved -= local->iov_len;
	if (pages_populate((uintptr_t)local->iov_base + moved, 1, move->direction == FROM_PEER))
		return MOVE_LOCAL_FAULT;
	return MOVE_REMOTE_FAULT;
}

static void mark_defined(const struct iovec *piece, size_t length)
{
	for (; length; length -= min_u64(length, piece++->iov_len))
		(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(piece->iov_base,
							       min_u64(length, piece->iov_len));
}

/* A NIC minds neither bytes that were never set, nor the poison on a READ's target. */
static ssize_t copy(pid_t thread, const struct move *move)
{
	bool writes = move->direction == TO_PEER;

	if (unlikely(vg_can_poison()))
		return vg_unchecked_syscall(writes ? SYS_process_vm_writev : SYS_process_vm_readv,
					    thread, (long)move->local, move->local_count,
					    (long)move->remote, move->remote_count);
	return (writes ? process_vm_writev : process_vm_readv)(
		thread, move->local, move->local_count, move->remote, move->remote_count, 0);
}

/*
 * The call names the peer's progress thread and not its process: exec ends that thread, and the
 * token shows its end before its number can be given to another.
 */
static enum move_result move_at_once(const struct peer *peer, const struct move *move,
				     size_t *moved)
{
	pid_t thread = fabric_holder(peer->id, peer->serial);
	ssize_t size;

	*moved = 0;
	if (unlikely(!thread))
		return MOVE_PEER_GONE;
	atomic_thread_fence(memory_order_release);
	size = copy(thread, move);
	if (size > 0)
		*moved = size;
	if (peer == &self && move->direction == TO_PEER)
		mark_defined(move->remote, *moved);
	if (likely(*moved == move->length))
		return MOVE_DONE;
	return blame(peer, move, *moved, size < 0 ? errno : EFAULT);
}

typedef enum move_result piece_mover(const struct peer *peer, const struct move *piece,
				     size_t *moved);

static enum move_result force_piece(const struct peer *peer, const struct move *piece,
				    size_t *moved)
{
	enum move_result result =
		process_vm_force(peer, piece->direction, (uintptr_t)piece->local->iov_base,
				 (uintptr_t)piece->remote->iov_base, piece->length);

	*moved = result == MOVE_DONE ? piece->length : 0;
	if (peer == &self)
		mark_defined(piece->direction == TO_PEER ? piece->remote : piece->local, *moved);
	return result;
}

/* A write to procfs ends in the kernel's memcpy(), which stores 4 bytes at once. */
static enum move_result write_piece(const struct peer *peer, const struct move *piece,
				    size_t *moved)
{
	if (piece->length == sizeof(uint32_t) && force_piece(peer, piece, moved) == MOVE_DONE)
		return MOVE_DONE;
	return move_at_once(peer, piece, moved);
}

static VG_COLD enum move_result piece_by_piece(piece_mover *move_piece, const struct peer *peer,
					       const struct move *move, size_t *moved)
{
	struct iovec here = {}, there = {};
	const struct iovec *local = move->local, *remote = move->remote;
	enum move_result result = MOVE_DONE;

	for (*moved = 0; result == MOVE_DONE && *moved < move->length;) {
		size_t part;

		here = here.iov_len ? here : *local++;
		there = there.iov_len ? there : *remote++;
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the lists hold the length. */
		part = min_u64(here.iov_len, there.iov_len);
		result = move_piece(peer,
				    &(struct move){ move->direction, 1, 1,
						    &(struct iovec){ here.iov_base, part }, &there,
						    part },
				    &part);
		*moved += part;
		here = (struct iovec){ (char *)here.iov_base + part, here.iov_len - part };
		there = (struct iovec){ (char *)there.iov_base + part, there.iov_len - part };
	}
	return result;
}

/* For a move with one remote piece. */
static bool tears_words(const struct move *move)
{
	uintptr_t there = (uintptr_t)move->remote->iov_base;

	for (unsigned int i = 0; i < move->local_count; there += move->local[i++].iov_len) {
		uintptr_t here = (uintptr_t)move->local[i].iov_base;

		if (move->direction == TO_PEER ?
			    copy_tears_words(there, here, move->local[i].iov_len) :
			    copy_tears_words(here, there, move->local[i].iov_len))
			return true;
	}
	return false;
}

static enum move_result copy_one(const struct peer *peer, enum direction direction, void *local,
				 void *remote, size_t length)
{
	struct iovec here = { local, length }, there = { remote, length };
	size_t moved;

	return move_at_once(peer, &(struct move){ direction, 1, 1, &here, &there, length }, &moved);
}

/* Moves a piece by way of a place in the buffer that lies well with the remote side. */
static enum move_result move_through(const struct peer *peer, enum direction direction,
				     char *buffer, char *here, char *there, size_t length)
{
	char *place = buffer + ((uintptr_t)there + PLACE_SPAN / 2 - (uintptr_t)buffer) % PLACE_SPAN;
	enum move_result result = MOVE_DONE;

	if (direction == FROM_PEER)
		result = copy_one(peer, FROM_PEER, place, there, length);
	if (result != MOVE_DONE)
		return result;
	/* A read needs only process_vm_readv() wherever it lies: a sandbox may allow no more. */
	result = direction == TO_PEER ? copy_one(&self, FROM_PEER, place, here, length) :
					copy_one(&self, FROM_PEER, here, place, length);
	if (result != MOVE_DONE)
		return result == MOVE_REMOTE_FAULT ? MOVE_LOCAL_FAULT : result;
	return direction == TO_PEER ? copy_one(peer, TO_PEER, place, there, length) : MOVE_DONE;
}

/* It must work without the heap: a completion that is not written is not tried again. */
static VG_COLD enum move_result move_realigned(const struct peer *peer, const struct move *move,
					       size_t *moved)
{
	const struct iovec *local = move->local, *end = local + move->local_count;
	size_t size = min_u64(move->length, BUFFER_SIZE);
	char *heap = size > SPARE_SIZE ? malloc(size + PLACE_SPAN) : NULL;
	char spare[SPARE_SIZE + PLACE_SPAN], *buffer = heap ? heap : spare;
	size_t most = heap ? BUFFER_SIZE : SPARE_SIZE;
	enum move_result result = MOVE_DONE;
	struct iovec here = {};

	for (*moved = 0; result == MOVE_DONE && (here.iov_len || local < end);) {
		char *there = (char *)move->remote->iov_base + *moved;
		size_t part;

		here = here.iov_len ? here : *local++;
		part = min_u64(here.iov_len, most - (uintptr_t)there % sizeof(uint64_t));
		result = move_through(peer, move->direction, buffer, here.iov_base, there, part);
		*moved += result == MOVE_DONE ? part : 0;
		here = (struct iovec){ (char *)here.iov_base + part, here.iov_len - part };
	}
	free(heap);
	return result;
}

static enum move_result move_whole_words(const struct peer *peer, const struct move *move,
					 size_t *moved)
{
	if (unlikely(tears_half_words) && move->direction == TO_PEER)
		for (unsigned int i = 0; i < move->local_count; i++)
			if (move->local[i].iov_len == sizeof(uint32_t))
				return piece_by_piece(write_piece, peer, move, moved);
	if (move->remote_count == 1 && unlikely(tears_words(move)))
		return move_realigned(peer, move, moved);
	return move_at_once(peer, move, moved);
}

/* Packets stand in for forbidden copies between processes, but not for those within this one. */
enum move_result process_vm_move(const struct peer *peer, const struct move *move, size_t *moved)
{
	enum move_result result = move_whole_words(peer, move, moved);

	if (unlikely(result == MOVE_FORBIDDEN) && peer == &self)
		return piece_by_piece(force_piece, peer, move, moved);
	return result;
}

enum move_result process_vm_copy(const struct peer *peer, enum direction direction, void *local,
				 uint64_t remote, size_t length)
{
	struct iovec here = { local, length }, there = { to_pointer(remote), length };
	size_t moved;

	return process_vm_move(peer, &(struct move){ direction, 1, 1, &here, &there, length },
			       &moved);
}

/* One side of a forced copy. */
struct forced {
	int fd;
	uint64_t addr;
	enum move_result fault;
};

static int open_memory(const struct peer *peer)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", fabric_holder(peer->id, peer->serial));
	return open(path, O_RDWR | O_CLOEXEC);
}

static enum move_result copy_forced(const struct forced *to, const struct forced *from,
				    size_t length)
{
	char *bytes = malloc(min_u64(length, BUFFER_SIZE));
	enum move_result result = bytes ? MOVE_DONE : MOVE_BLOCKED;

	for (size_t done = 0; result == MOVE_DONE && done < length; done += BUFFER_SIZE) {
		ssize_t part = min_u64(length - done, BUFFER_SIZE);

		if (pread64(from->fd, bytes, part, from->addr + done) != part)
			result = from->fault;
		else if (pwrite64(to->fd, bytes, part, to->addr + done) != part)
			result = to->fault;
	}
	free(bytes);
	return result;
}

enum move_result process_vm_force(const struct peer *peer, enum direction direction, uint64_t local,
				  uint64_t remote, size_t length)
{
	struct forced here = { -1, local, MOVE_LOCAL_FAULT },
		      there = { -1, remote, MOVE_REMOTE_FAULT };
	enum move_result result;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	here.fd = open_memory(&self);
	there.fd = open_memory(peer);
	atomic_thread_fence(memory_order_release);
	result = direction == TO_PEER ? copy_forced(&there, &here, length) :
					copy_forced(&here, &there, length);
	if (here.fd >= 0)
		close(here.fd);
	if (there.fd >= 0)
		close(there.fd);
	pthread_setcancelstate(cancel_state, NULL);
	return result == MOVE_DONE || fabric_holder(peer->id, peer->serial) ? result :
									      MOVE_PEER_GONE;
}
