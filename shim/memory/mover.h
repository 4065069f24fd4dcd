/* SPDX-License-Identifier: MIT */
/* Moves bytes between this process and a peer. Only this folder touches an MR's memory. */
#ifndef SHIM_MEMORY_MOVER_H
#define SHIM_MEMORY_MOVER_H

#include "shim/fabric/node.h"
#include "shim/memory/transfer.h"

/*
 * Whether the pieces of one call become visible in order. Where they do not, what has to be
 * ordered goes in separate calls.
 */
#if defined(__x86_64__) || defined(__i386__) || defined(__s390x__)
#define MOVER_KEEPS_ORDER true
#else
#define MOVER_KEEPS_ORDER false
#endif

/* See memory_init(). */
int mover_init(void (*await_peers)(void));

/* How many more local pieces mover_order_write() may take. */
#define MOVER_EXTRA_PIECES 2

/*
 * For the WRITE that was added last: keeps each aligned word whole, and makes the last land after
 * all before it. The kernel copies each local piece by itself, and pins a remote one only once.
 */
void mover_order_write(struct transfer *transfer);

/* Moves `length` bytes, in order, and stores how many went. It may change the transfer. */
enum move_result mover_run(const struct peer *peer, enum direction direction,
			   struct transfer *transfer, size_t length, size_t *moved);
/* For a few bytes of the shim's own, to or from one place in the peer. */
enum move_result mover_copy(const struct peer *peer, enum direction direction, void *local,
			    uint64_t remote, size_t length);
/* It tries a copy, for which a sandbox may kill: ask about a write only when one is due. */
bool mover_may_copy(const struct peer *peer, enum direction direction);
/*
 * For a finding: how many bytes from `addr` on lie in pages that allow an access. To try a write it
 * puts a byte of each page back, so the range must be a failed request's to write.
 */
VG_COLD size_t mover_reach(const struct peer *peer, uint64_t addr, size_t length, bool write);
/* Reads this process's own registered memory. It may fail for a while, and says nothing then. */
bool mover_peek(const struct pieces *pieces, void *bytes, size_t length);
/*
 * Changes the remote word, atomically as seen by any other such change, and stores what it was in
 * the local pieces. In a share, that includes the peer's own CPU.
 */
enum move_result mover_atomic(const struct peer *peer, const struct transfer *transfer,
			      const struct atomic_change *change);

#endif
