/* SPDX-License-Identifier: MIT */
/* The lock of one queue: one atomic instruction when free, as the vendors' own spinlocks are. */
#ifndef VG_TRACK_LOCK_H
#define VG_TRACK_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/compiler.h"

#define vg_load(object) atomic_load_explicit(object, memory_order_acquire)
#define vg_store(object, value) atomic_store_explicit(object, value, memory_order_release)
/* For a word that orders nothing else, and whose old value is as good an answer as its new one. */
#define vg_peek(object) atomic_load_explicit(object, memory_order_relaxed)

/* For the one thread that may change the word. Unlike an atomic read, it can be an operand. */
VG_INLINE uint32_t vg_own(const _Atomic uint32_t *word)
{
	return *(const uint32_t *)word;
}

extern __thread char vg_thread_mark
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Tells living threads apart, as pthread_self() does, but with no call. */
VG_INLINE const void *vg_this_thread(void)
{
	return &vg_thread_mark;
}

struct vg_lock {
	atomic_uint taken;
};

VG_INLINE bool vg_try_lock(struct vg_lock *lock)
{
	return !(atomic_fetch_or_explicit(&lock->taken, 1, memory_order_acquire) & 1);
}

/* Gives up soon, and gives whether it has the lock. */
bool vg_spin_for_lock(struct vg_lock *lock) VG_COLD;
void vg_await_lock(struct vg_lock *lock) VG_COLD;

VG_INLINE void vg_lock(struct vg_lock *lock)
{
	if (unlikely(!vg_try_lock(lock)))
		vg_await_lock(lock);
}

VG_INLINE void vg_unlock(struct vg_lock *lock)
{
	vg_store(&lock->taken, 0);
}

#endif
