// SPDX-License-Identifier: MIT
#include "shim/fabric/shared_lock.h"

#include <time.h>

#include "shim/base/thread.h"

/* How long to wait for a holder before each look at its state. */
#define FIRST_WAIT (100 * USEC)
#define LONGEST_WAIT (10 * MSEC)

void shared_lock_init(struct shared_lock *lock)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&lock->mutex, &attr);
	pthread_mutexattr_destroy(&attr);
	lock->cq = 0;
}

bool shared_lock(struct shared_lock *lock)
{
	if (likely(pthread_mutex_lock(&lock->mutex) != EOWNERDEAD))
		return false;
	pthread_mutex_consistent(&lock->mutex);
	return true;
}

static int lock_within(struct shared_lock *lock, uint64_t wait)
{
	struct timespec limit;

	clock_gettime(CLOCK_REALTIME, &limit);
	wait += limit.tv_nsec;
	limit.tv_sec += wait / SEC;
	limit.tv_nsec = wait % SEC;
	return pthread_mutex_timedlock(&lock->mutex, &limit);
}

static int lock_contended(struct shared_lock *lock)
{
	for (uint64_t wait = FIRST_WAIT;; wait = min_u64(wait * 2, LONGEST_WAIT)) {
		int err = lock_within(lock, wait);
		pid_t holder = shared_lock_holder(lock);

		if (err != ETIMEDOUT ||
		    (holder && thread_is_stopped(holder) && shared_lock_holder(lock) == holder))
			return err;
	}
}

enum lock_result shared_lock_after_trying(struct shared_lock *lock, int err)
{
	if (err == EBUSY)
		err = lock_contended(lock);
	if (err != EOWNERDEAD)
		return err == ETIMEDOUT ? LOCK_STUCK : LOCK_TAKEN;
	pthread_mutex_consistent(&lock->mutex);
	return LOCK_INHERITED;
}
