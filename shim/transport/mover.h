/* SPDX-License-Identifier: MIT */
/* Moves bytes between this process and a peer. Only this folder touches an MR's memory. */
#ifndef SHIM_TRANSPORT_MOVER_H
#define SHIM_TRANSPORT_MOVER_H

#include "shim/fabric/node.h"
#include "shim/transport/transfer.h"

/*
 * Whether the pieces of one call become visible in order. Where they do not, what has to be
 * ordered goes in separate calls.
 */
#if defined(__x86_64__) || defined(__i386__) || defined(__s390x__)
#define MOVER_KEEPS_ORDER true
#else
#define MOVER_KEEPS_ORDER false
#endif

int mover_init(void);

/*
 * Makes the last byte so far land after all before it. It takes one more local piece: the kernel
 * copies each of those by itself, and pins a remote one once however it is filled.
 */
static inline void mover_order_last_byte(struct transfer *transfer)
{
	struct pieces *local = &transfer->local;
	struct iovec *last = &local->iov[local->count - 1];

	if (last->iov_len == 1)
		return;
	last->iov_len--;
	pieces_add(local, (uintptr_t)last->iov_base + last->iov_len, 1);
}

/* Moves `length` bytes, in order, and stores how many went. It may change the transfer. */
enum move_result mover_run(const struct peer *peer, enum direction direction,
			   struct transfer *transfer, size_t length, size_t *moved);
/* For a few bytes of the shim's own, to or from one place in the peer. */
enum move_result mover_copy(const struct peer *peer, enum direction direction, void *local,
			    uint64_t remote, size_t length);
/* Changes the peer's word at `addr`, atomically as seen by any other such change. In a
 * share, that includes the peer's own CPU. */
enum move_result mover_atomic(const struct peer *peer, uint64_t addr,
			      const struct atomic_change *change, uint64_t *before);

#endif
