// SPDX-License-Identifier: MIT
/*
 * Gets the layer between libibverbs and the vendor's provider without claiming the device, which
 * would switch direct verbs off. Every provider hands its ops to verbs_set_ops(). Preloaded, the
 * layer takes that name; loaded as a plugin, it rebinds the providers' imports of it.
 *
 * Nothing here links or loads libibverbs: the program may bring its own.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "providers/verbguard/attach/fork.h"
#include "providers/verbguard/attach/imports.h"
#include "providers/verbguard/attach/leak_checkers.h"
#include "providers/verbguard/attach/op_table.h"
#include "providers/verbguard/cm/id.h"
#include "providers/verbguard/rules/lifetime/lifetime.h"
#include "providers/verbguard/rules/mr.h"
#include "providers/verbguard/verbs/context.h"
#include "report/findings/finding.h"
#include "report/findings/summary.h"
#include "util/dlerror.h"
#include "util/imports.h"
#include "util/threads.h"
#include "watch/watch.h"

#define SET_OPS "verbs_set_ops"
#define LIBIBVERBS "libibverbs.so.1"
#define DRIVER_IDS 255

static void VG_PRINTF(1, 2) step_aside(const char *format, ...)
{
	va_list args;

	vg_summary_flag(VG_TALLY_NOT_ATTACHED);
	va_start(args, format);
	vg_report_one_line(VG_NOT_ATTACHED, "ibv_open_device", format, args);
	va_end(args);
}

static const char *file_of(const void *address)
{
	Dl_info info;

	return dladdr(address, &info) ? info.dli_fname : "";
}

static void set_ops_hook(void *verbs_context, const void *table);

/* A process may hold two copies of libibverbs, so ask for the one that the caller needs. */
static vg_set_ops_fn *find_real_set_ops(void *caller_handle)
{
	vg_set_ops_fn *real = caller_handle ? dlsym(caller_handle, SET_OPS) : NULL;

	if (!real || real == set_ops_hook)
		real = dlsym(RTLD_NEXT, SET_OPS);
	return real;
}

static void layer_over(vg_set_ops_fn *real, void *verbs_context, const void *table, void *vendor)
{
	struct vg_op_layout layout;
	struct ibv_context *ibctx;
	struct vg_context *context;

	if (!vg_op_layout_probe(real, &layout)) {
		real(verbs_context, table);
		step_aside("%s has a table of %d private ops, which verbguard " VERBGUARD_VERSION
			   " does not know",
			   file_of(real), layout.slot_count);
		return;
	}

	/* Vendors may set ops several times. */
	ibctx = (void *)((char *)verbs_context + layout.context_offset);
	context = vg_ops_installed(ibctx) ? vg_context_of(ibctx) : vg_context_open(ibctx, vendor);
	vg_ops_set_vendors(real, &layout, ibctx, table);
	if (context)
		vg_ops_install(real, &layout, ibctx, table, &context->vendor);
	else
		step_aside("there is no memory for the state of %s", ibctx->device->name);
}

/* The shim's models need their doorbells wrapped all the same. */
static void pass_unchecked(vg_set_ops_fn *real, void *verbs_context, const void *table)
{
	struct vg_op_layout layout;

	if (vg_op_layout_probe(real, &layout))
		vg_ops_set_vendors(real, &layout,
				   (void *)((char *)verbs_context + layout.context_offset), table);
	else
		real(verbs_context, table);
}

/*
 * NULL for the program's own libibverbs. Opening an object that was only linked moves the list of
 * its dependencies to the heap, which a forked child may lack when exit() reads that list.
 */
static void *open_caller(const char *caller)
{
	void *next = dlsym(RTLD_NEXT, SET_OPS);

	if (next && !strcmp(caller, file_of(next)))
		return NULL;
	return dlopen(caller, RTLD_LAZY | RTLD_NOLOAD);
}

static void set_ops_hook(void *verbs_context, const void *table)
{
	const char *caller = file_of(__builtin_return_address(0));
	int saved_errno = errno;
	void *handle = open_caller(caller);
	vg_set_ops_fn *real = find_real_set_ops(handle);

	/* libibverbs itself calls first, with its defaults. */
	if (!strcmp(caller, file_of(real))) {
		real(verbs_context, table);
	} else if (vg_options()->no_checks) {
		pass_unchecked(real, verbs_context, table);
	} else {
		layer_over(real, verbs_context, table, handle);
		vg_hook_free(real);
		vg_hook_free(__builtin_return_address(0));
		vg_hook_libraries();
		vg_leak_checkers_at_open();
	}
	if (handle)
		dlclose(handle);
	vg_forget_dlerror();
	errno = saved_errno;
}

/* It has no symbol version, so that it serves the imports of every private ABI. */
__attribute__((visibility("default"), alias("set_ops_hook"))) vg_set_ops_fn verbs_set_ops;

static void rebind_import(const struct vg_import *import, void *error)
{
	if (!strcmp(import->name, SET_OPS) && *import->slot != set_ops_hook &&
	    !vg_import_rebind(import, set_ops_hook))
		*(int *)error = errno;
}

static void rebind_set_ops(void)
{
	int error = 0;

	vg_imports_walk(rebind_import, &error);
	if (error)
		step_aside("a provider's import of " SET_OPS " cannot be rebound: %s",
			   strerror(error));
}

/* libibverbs calls this for each new device, after it has loaded the providers. */
static bool decline_device(void *sysfs_dev)
{
	rebind_set_ops();
	return false;
}

static void *find_register_driver(void *libibverbs)
{
	static const int known_abis[] = { 34, 57, 59, 64, 65 };
	void *function = NULL;
	char name[32];

	for (size_t i = 0; i < ARRAY_SIZE(known_abis) && !function; i++) {
		snprintf(name, sizeof(name), "verbs_register_driver_%d", known_abis[i]);
		function = dlsym(libibverbs, name);
	}
	return function;
}

static void join_as_plugin(void *libibverbs)
{
	/* Drivers that list a device's id are asked first, so list them all. */
	static struct vg_match_entry every_id[DRIVER_IDS + 1];
	static const struct vg_driver_ops driver = {
		.name = "verbguard",
		.match_table = every_id,
		.match_device = decline_device,
	};
	void (*register_driver)(const struct vg_driver_ops *) = find_register_driver(libibverbs);

	if (!register_driver) {
		step_aside("%s has a private ABI that verbguard " VERBGUARD_VERSION
			   " does not know",
			   file_of(dlsym(libibverbs, "ibv_get_device_list")));
		return;
	}
	for (int i = 0; i < DRIVER_IDS; i++)
		every_id[i] =
			(struct vg_match_entry){ .driver_id = i + 1, .kind = VG_MATCH_DRIVER_ID };
	register_driver(&driver);
	rebind_set_ops();
}

/* Not by vg_options(), which a program may still set before its first verbs call. */
static bool checks_wanted(void)
{
	const char *text = secure_getenv(VG_OPTIONS_ENV);
	struct vg_options options = { 0 };
	struct vg_options_error error;
	bool wanted;

	vg_options_parse(&options, text ? text : "", &error);
	wanted = !options.no_checks;
	vg_options_free(&options);
	return wanted;
}

static bool preloaded;

static __attribute__((constructor)) void attach(void)
{
	int saved_errno = errno;
	/* Unlike RTLD_DEFAULT, this handle searches the global scope alone. */
	void *global = dlsym(dlopen(NULL, RTLD_LAZY), SET_OPS), *libibverbs;

	vg_handle_forks();
	vg_summary_set_appendix(vg_plan_summarise);
	vg_watch_on_refused_dontfork(vg_explain_fork_protection);
	preloaded = global == set_ops_hook;
	/* A preloaded copy, this one or another, needs no help. */
	if (!global || !strstr(file_of(global), "/libverbguard")) {
		libibverbs = dlopen(LIBIBVERBS, RTLD_LAZY | RTLD_NOLOAD);
		if (libibverbs) {
			join_as_plugin(libibverbs);
			dlclose(libibverbs);
		}
	}
	/* rdma_cm is used before any device is opened. */
	if (preloaded && checks_wanted())
		vg_hook_libraries();
	vg_forget_dlerror();
	errno = saved_errno;
}

static void find_bypass(const struct vg_import *import, void *found)
{
	if (!strcmp(import->name, SET_OPS) && !import->unbound && *import->slot != set_ops_hook)
		*(bool *)found = true;
}

static void say_if_bypassed(void)
{
	bool bypassed = false;

	/* The loader keeps the names of objects in the heap. */
	if (preloaded && !vg_inherited_a_device() && vg_imports_has_object("/libibverbs.so") &&
	    !vg_options()->no_checks)
		vg_imports_walk(find_bypass, &bypassed);
	if (bypassed)
		step_aside("a provider was bound around the layer, as RTLD_DEEPBIND does");
}

static __attribute__((destructor)) void detach(void)
{
	/* The signal may have come while this thread was taking the loader's lock. */
	if (!vg_may_be_in_signal_handler())
		say_if_bypassed();
	vg_summary_blind_spot(vg_watch_blind_spot());
	vg_report_leaks_at_exit();
	vg_cm_report_leaks();
	vg_leak_checkers_at_exit();
}
