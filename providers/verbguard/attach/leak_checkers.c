// SPDX-License-Identifier: MIT
#include "providers/verbguard/attach/leak_checkers.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#include "providers/verbguard/track/object.h"
#include "util/threads.h"
#include "util/valgrind.h"

/* Both AddressSanitizer and LeakSanitizer have it. */
__attribute__((weak, visibility("default"))) void __lsan_do_leak_check(void);

void vg_leak_checkers_at_exit(void)
{
	if ((__lsan_do_leak_check || RUNNING_ON_VALGRIND) && !vg_may_be_in_signal_handler())
		vg_object_stop_burying();
}

/* Clang links the sanitizer into the program, where it looks before any library's destructor. */
static void get_ahead_of_a_linked_checker(void)
{
	struct link_map *object;
	Dl_info info;

	if (__lsan_do_leak_check &&
	    dladdr1(__lsan_do_leak_check, &info, (void **)&object, RTLD_DL_LINKMAP) &&
	    !*object->l_name)
		atexit(vg_leak_checkers_at_exit);
}

void vg_leak_checkers_at_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, get_ahead_of_a_linked_checker);
}
