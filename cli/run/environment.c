// SPDX-License-Identifier: MIT
/* Turns the settings of a run into the environment of its command. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/run/run.h"

/*
 * By its node, since a container sees the host's devices in sysfs without being able to use
 * them.
 */
static bool host_has_device(void)
{
	glob_t nodes;
	bool found = !glob("/dev/infiniband/uverbs*", GLOB_NOSORT, NULL, &nodes);

	globfree(&nodes);
	return found;
}

static void prepend(const char *variable, const char *folder, const char *value)
{
	const char *old = getenv(variable);
	char *joined;

	if (asprintf(&joined, "%s%s%s%s%s", folder, *folder ? "/" : "", value, old ? ":" : "",
		     old ? old : "") < 0)
		abort();
	setenv(variable, joined, 1);
	free(joined);
}

static bool preload_libraries(const struct run *run)
{
	char *found = find_library_folder();
	struct folder_path link = folder_path(&run->folder, "lib");
	const char *folder = found;

	if (!found)
		return false;
	/* LD_PRELOAD has no way to quote its separators. */
	if (strpbrk(folder, " :")) {
		if (symlink(folder, link.text)) {
			usage_error("cannot make the link %s: %m", link.text);
			free(found);
			return false;
		}
		folder = link.text;
	}

	prepend("LD_PRELOAD", folder, "verbguard/libverbguard-watch.so.1");
	if (run->device == DEVICE_SHIM || (run->device == DEVICE_AUTO && !host_has_device()))
		prepend("LD_PRELOAD", folder, "verbguard/libverbguard-shim.so.1");
	/* The layer also tells the models of NICs when a doorbell is rung. */
	if (!run->options.no_checks ||
	    (run->options.device && vg_model_find(run->options.device) > VG_MODEL_RXE))
		prepend("LD_PRELOAD", folder, VG_PROVIDER_FILE);
#ifdef VG_SANITIZER_RUNTIME
	prepend("LD_PRELOAD", "", VG_SANITIZER_RUNTIME);
#endif
	/* A program built with AddressSanitizer would refuse to start behind any preload. */
	prepend("ASAN_OPTIONS", "", "verify_asan_link_order=0");
	/* LeakSanitizer can crash on the thread-local storage of libdw, which is loaded late. */
	prepend("LSAN_OPTIONS", "", "intercept_tls_get_addr=0");
	/* ThreadSanitizer counts the shim's thread, and would end a child that starts its own. */
	prepend("TSAN_OPTIONS", "", "die_after_fork=0");
	free(found);
	return true;
}

bool run_prepare_environment(const struct run *run)
{
	char *settings = vg_options_format(&run->options);
	bool ok = settings && !setenv(VG_OPTIONS_ENV, settings, 1) &&
		  !setenv(VG_FOLDER_ENV, run->folder.inner.text, 1);

	free(settings);
	return ok && preload_libraries(run);
}
