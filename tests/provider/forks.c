// SPDX-License-Identifier: MIT
/* glibc leaves the lock of dl_iterate_phdr() taken in the child of a fork. */
// ctest: ON shim
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/rig/rig.h"

static _Thread_local bool dawdles;
static atomic_bool dawdling, stop;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static int dawdle(struct dl_phdr_info *info, size_t size, void *arg)
{
	dawdling = true;
	usleep(5000);
	dawdling = false;
	return 1;
}

/* As if the caller lost its processor while it held the lock. */
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *arg)
{
	static __typeof__(dl_iterate_phdr) *_Atomic next;

	if (!next)
		next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
	if (dawdles)
		next(dawdle, NULL);
	return next(visit, arg);
}
#endif

static void *register_slowly(void *arg)
{
	struct end *end = arg;

	dawdles = true;
	while (!stop) {
		assert_int_equal(ibv_dereg_mr(must_register(end, end->buffer, 64, 0)), 0);
		/* Under the launcher only the first registration walks, and could be missed. */
		assert_int_equal(dlclose(dlopen(NULL, RTLD_NOW)), 0);
	}
	return NULL;
}

static void load_a_library(int link, void *arg)
{
	alarm(PATIENCE_MS / 1000);
	assert_non_null(dlopen("libresolv.so.2", RTLD_NOW));
}

static void child_can_load_a_library_though_a_thread_was_registering(void)
{
	uint64_t deadline = now_ms() + PATIENCE_MS;
	pthread_t thread;
	int link;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	skip_scenario("the sanitizer has its own dl_iterate_phdr()");
#endif
	assert_int_equal(pthread_create(&thread, NULL, register_slowly, open_pair()), 0);
	for (int i = 0; i < 10; i++) {
		while (!dawdling)
			assert_true(now_ms() < deadline);
		await_exit(spawn(load_a_library, NULL, &link));
		close(link);
	}
	stop = true;
	pthread_join(thread, NULL);
}

static const struct scenario scenarios[] = {
	SCENARIO(child_can_load_a_library_though_a_thread_was_registering),
};

SCENARIO_MAIN(scenarios)
