// SPDX-License-Identifier: MIT
#include "providers/verbguard/track/lock.h"

#include <sched.h>

#define SPINS_BEFORE_YIELD 1000

__thread char vg_thread_mark __attribute__((tls_model("initial-exec")));

bool vg_spin_for_lock(struct vg_lock *lock)
{
	for (int spins = 0; spins < SPINS_BEFORE_YIELD; spins++)
		if (!vg_peek(&lock->taken) && vg_try_lock(lock))
			return true;
	return false;
}

/* The holder may be ringing a doorbell, or may have lost its CPU to us. */
void vg_await_lock(struct vg_lock *lock)
{
	while (!vg_spin_for_lock(lock))
		sched_yield();
}
