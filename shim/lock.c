// SPDX-License-Identifier: MIT
/* The locks that shim.h lists. */
#include "shim.h"

#define LANES 16

static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
/* The control lock guards it. */
static int cancel_state;

static struct {
	_Alignas(VG_CACHE_LINE) pthread_mutex_t mutex;
} lanes[LANES];

/* A system call cannot be cancelled half way, so neither can a command. */
void control_lock(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&control);
	cancel_state = state;
}

void control_unlock(void)
{
	int state = cancel_state;

	pthread_mutex_unlock(&control);
	pthread_setcancelstate(state, NULL);
}

void lanes_init(void)
{
	for (int i = 0; i < LANES; i++)
		pthread_mutex_init(&lanes[i].mutex, NULL);
}

void lane_lock(uint32_t qp_index)
{
	pthread_mutex_lock(&lanes[qp_index % LANES].mutex);
}

void lane_unlock(uint32_t qp_index)
{
	pthread_mutex_unlock(&lanes[qp_index % LANES].mutex);
}

void lanes_drain(void)
{
	for (int i = 0; i < LANES; i++) {
		lane_lock(i);
		lane_unlock(i);
	}
}

void shared_lock_init(struct vg_lock *lock)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&lock->mutex, &attr);
	pthread_mutexattr_destroy(&attr);
	lock->cq = 0;
}

bool shared_lock(struct vg_lock *lock)
{
	if (likely(pthread_mutex_lock(&lock->mutex) != EOWNERDEAD))
		return false;
	pthread_mutex_consistent(&lock->mutex);
	return true;
}

void shared_unlock(struct vg_lock *lock)
{
	pthread_mutex_unlock(&lock->mutex);
}
