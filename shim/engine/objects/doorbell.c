// SPDX-License-Identifier: MIT
#include "shim/engine/objects/doorbell.h"

#include "shim/base/lock.h"
#include "shim/base/loop.h"
#include "util/untraced.h"

/*
 * A pause is a share of the time since a ring was last likely. The thread sleeps even while it is
 * busy, since the program may be spinning on the only core that there is. There the kernel's timer
 * slack helps: a thread that wakes sooner is refused the core until the spinner's slice ends.
 */
#define QUIET_SHARE 16
#define SHORTEST_PAUSE (5 * USEC)
#define LONGEST_PAUSE (8 * MSEC)
/* A look at one takes up to 20 ns, so when idle all of them take a hundredth of a core. */
#define PAUSE_FOR_EACH (2 * USEC)
/* Long enough for a thread that waits for the control lock to wake and take it. */
#define COURTESY_PAUSE (200 * USEC)

LIST_HEAD(doorbell_list, doorbell);

/* The control lock guards all of these but the last. */

/* Those that nobody has rung yet, that only calls have rung, and that the program has rung itself.
 */
static struct doorbell_list unused, called, direct;
static uint32_t count, direct_count;
/* When a ring was last likely: of a direct one, and of any other. */
static uint64_t last_rung, last_changed;
static atomic_bool abandoned;

static void look(struct timer *timer);
static void sweep(struct timer *timer);
static struct timer next_look = { .expired = look }, next_sweep = { .expired = sweep };

static void ring(struct doorbell *doorbell, uint32_t value)
{
	atomic_store_explicit(&doorbell->seen, value, memory_order_relaxed);
	vg_untraced_begin();
	doorbell->rung(doorbell);
	vg_untraced_end();
}

static bool is_rung(const struct doorbell *doorbell, uint32_t *value)
{
	*value = atomic_load_explicit(doorbell->word, memory_order_acquire);
	return *value != atomic_load_explicit(&doorbell->seen, memory_order_relaxed);
}

void doorbell_call_begins(struct doorbell *doorbell)
{
	atomic_store_explicit(&doorbell->called, true, memory_order_relaxed);
	doorbell->callers++;
}

void doorbell_call_ends(struct doorbell *doorbell)
{
	uint32_t value;

	/* Its queue was destroyed during the call, and another has got the handle. */
	if (unlikely(!doorbell->callers))
		return;
	if (is_rung(doorbell, &value))
		ring(doorbell, value);
	doorbell->callers--;
}

static void move(struct doorbell *doorbell, struct doorbell_list *list)
{
	LIST_REMOVE(doorbell, entry);
	LIST_INSERT_HEAD(list, doorbell, entry);
}

/* Returns true if the program had rung it directly. */
static bool answer(struct doorbell *doorbell)
{
	uint32_t value;
	bool rung;

	if (unlikely(abandoned) || likely(!is_rung(doorbell, &value)))
		return false;
	lane_lock(doorbell->lane);
	rung = !doorbell->callers && is_rung(doorbell, &value);
	if (rung)
		ring(doorbell, value);
	lane_unlock(doorbell->lane);
	/* A provider clears the word when it resets the queue. */
	if (!rung || !value || (doorbell->shared_with_polls && doorbell->called))
		return false;
	if (!doorbell->direct) {
		doorbell->direct = true;
		direct_count++;
		move(doorbell, &direct);
	}
	return true;
}

static void answer_all(struct doorbell_list *list)
{
	struct doorbell *doorbell, *next;
	bool rung = false;

	for (doorbell = LIST_FIRST(list); doorbell; doorbell = next) {
		next = LIST_NEXT(doorbell, entry);
		if (list == &unused && doorbell->called)
			move(doorbell, &called);
		rung |= answer(doorbell);
	}
	if (rung)
		doorbells_expect();
}

void doorbells_answer(void)
{
	answer_all(&direct);
	answer_all(&unused);
}

static uint64_t pause_after(uint64_t quiet, uint32_t watched)
{
	return min_u64(quiet / QUIET_SHARE, max_u64(LONGEST_PAUSE, watched * PAUSE_FOR_EACH));
}

static void look(struct timer *timer)
{
	uint64_t now;

	answer_all(&direct);
	now = clock_now();
	if (direct_count)
		timer_set(timer,
			  now + max_u64(pause_after(now - last_rung, direct_count),
					control_is_wanted() ? COURTESY_PAUSE : SHORTEST_PAUSE));
}

void doorbells_expect(void)
{
	if (!direct_count)
		return;
	last_rung = clock_now();
	if (!next_look.due || next_look.due > last_rung + COURTESY_PAUSE)
		timer_set(&next_look, last_rung + SHORTEST_PAUSE);
}

static uint64_t shortest_sweep_pause(void)
{
	return max_u64(COURTESY_PAUSE, (count - direct_count) * PAUSE_FOR_EACH);
}

/* Finds the first direct ring of each. */
static void sweep(struct timer *timer)
{
	uint64_t now;

	answer_all(&called);
	answer_all(&unused);
	now = clock_now();
	if (count > direct_count)
		timer_set(timer, now + max_u64(pause_after(now - last_changed, 0),
					       shortest_sweep_pause()));
}

static void sweep_soon(void)
{
	uint64_t pause = shortest_sweep_pause();

	last_changed = clock_now();
	if (!next_sweep.due || next_sweep.due > last_changed + 2 * pause)
		timer_set(&next_sweep, last_changed + pause);
}

void doorbell_answer(struct doorbell *doorbell)
{
	if (!doorbell->word)
		return;
	answer(doorbell);
	if (doorbell->direct)
		doorbells_expect();
	else if (!doorbell->called)
		sweep_soon();
}

void doorbell_watch(struct doorbell *doorbell)
{
	LIST_INSERT_HEAD(&unused, doorbell, entry);
	count++;
	sweep_soon();
}

void doorbell_cancel(struct doorbell *doorbell)
{
	if (!doorbell->word)
		return;
	LIST_REMOVE(doorbell, entry);
	count--;
	direct_count -= doorbell->direct;
}

void doorbells_abandon(void)
{
	abandoned = true;
}

void doorbells_forget(void)
{
	LIST_INIT(&unused);
	LIST_INIT(&called);
	LIST_INIT(&direct);
	count = 0;
	direct_count = 0;
	next_look.due = 0;
	next_sweep.due = 0;
}

bool doorbells_exist(void)
{
	return count;
}

void doorbells_answer_at_exit(void)
{
	answer_all(&called);
	doorbells_answer();
}
