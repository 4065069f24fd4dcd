// SPDX-License-Identifier: MIT
/*
 * Not a thread, which would deadlock when a library's constructor makes the call, and would change
 * the program's malloc() for good.
 */
#include "util/stack.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "util/compiler.h"
#include "util/untraced.h"
#include "util/valgrind.h"

#define STACK_SIZE (1 << 20)

struct large_stack {
	/* Its first page is a guard. */
	char bytes[STACK_SIZE];
	ucontext_t there, back;
	void (*run)(void *arg);
	void *arg;
};

/* Ready from the start, so that a process which has run out of mappings can still be told so. */
static struct large_stack *_Atomic spare;

static struct large_stack *take_stack(void)
{
	struct large_stack *stack = atomic_exchange(&spare, NULL);

	if (stack)
		return stack;
	stack = mmap(NULL, sizeof(*stack), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
	if (stack == MAP_FAILED)
		return NULL;
	mprotect(stack, getpagesize(), PROT_NONE);
	return stack;
}

static void return_stack(struct large_stack *stack)
{
	stack = atomic_exchange(&spare, stack);
	if (stack)
		munmap(stack, sizeof(*stack));
}

static __attribute__((constructor)) void map_spare(void)
{
	return_stack(take_stack());
}

/* makecontext() passes only ints. */
static void enter(unsigned int high, unsigned int low)
{
	struct large_stack *stack = (void *)(uintptr_t)((uint64_t)high << 32 | low);

	stack->run(stack->arg);
}

/* Not swapcontext(), of which AddressSanitizer warns in the program's own output. */
static __attribute__((noinline)) void switch_to(struct large_stack *stack)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGTRAP };
	volatile bool returned = false;

	getcontext(&stack->there);
	stack->there.uc_stack = (stack_t){ .ss_sp = stack->bytes, .ss_size = STACK_SIZE };
	stack->there.uc_link = &stack->back;
	sigfillset(&stack->there.uc_sigmask);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&stack->there.uc_sigmask, faults[i]);
	makecontext(&stack->there, (void (*)(void))enter, 2,
		    (unsigned int)((uint64_t)(uintptr_t)stack >> 32),
		    (unsigned int)(uintptr_t)stack);
	getcontext(&stack->back);
	if (returned)
		return;
	returned = true;
	setcontext(&stack->there);
}

static void run_on(struct large_stack *stack)
{
	unsigned int valgrind_id = VALGRIND_STACK_REGISTER(stack->bytes, stack->bytes + STACK_SIZE);
	sigset_t all, old;
	int cancel_state;

	/* setcontext() sets the mask before the stack, so a handler would find the wrong one. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	/* The stack passes between threads by an atomic. */
	vg_untraced_begin();
	switch_to(stack);
	vg_untraced_end();
	VALGRIND_STACK_DEREGISTER(valgrind_id);
	return_stack(stack);
	pthread_setcancelstate(cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

bool vg_on_large_stack(void (*run)(void *arg), void *arg)
{
	int saved_errno = errno;
	struct large_stack *stack = take_stack();

	if (stack) {
		stack->run = run;
		stack->arg = arg;
		run_on(stack);
	}
	errno = saved_errno;
	return stack;
}
