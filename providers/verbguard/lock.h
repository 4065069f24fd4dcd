/* SPDX-License-Identifier: MIT */
/* The lock of one queue: a single exchange when free, as the vendors' own spinlocks are. */
#ifndef VG_LOCK_H
#define VG_LOCK_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "util/compiler.h"

#define VG_SPINS_BEFORE_YIELD 1000

struct vg_lock {
	atomic_int taken;
};

VG_INLINE bool vg_try_lock(struct vg_lock *lock)
{
	return !atomic_exchange_explicit(&lock->taken, 1, memory_order_acquire);
}

static inline void vg_lock(struct vg_lock *lock)
{
	/* The holder may be ringing a doorbell, or may have lost its CPU to us. */
	while (unlikely(!vg_try_lock(lock)))
		for (int spins = 0; atomic_load_explicit(&lock->taken, memory_order_relaxed);)
			if (spins < VG_SPINS_BEFORE_YIELD)
				spins++;
			else
				sched_yield();
}

VG_INLINE void vg_unlock(struct vg_lock *lock)
{
	atomic_store_explicit(&lock->taken, 0, memory_order_release);
}

#define vg_load(object) atomic_load_explicit(object, memory_order_acquire)
#define vg_store(object, value) atomic_store_explicit(object, value, memory_order_release)

#endif
