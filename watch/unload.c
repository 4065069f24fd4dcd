// SPDX-License-Identifier: MIT
/* Memory that libc releases by itself: that of a library which is closed, and a thread's stack. */
#include <link.h>
#include <pthread.h>

#include "util/loader.h"
#include "watch/change.h"
#include "watch/internal.h"
#include "watch/next.h"

/* The segments of loaded libraries that have watches. */
struct segments {
	struct vg_unmap *list;
	size_t count;
};

static bool segment_of(const struct dl_phdr_info *info, int index, struct vg_unmap *segment)
{
	const ElfW(Phdr) *header = &info->dlpi_phdr[index];
	uintptr_t start = info->dlpi_addr + header->p_vaddr;

	*segment = (struct vg_unmap){ start & -(uintptr_t)getpagesize(),
				      page_up(start + header->p_memsz), "dlclose",
				      .private_memory = header->p_flags & PF_W };
	return header->p_type == PT_LOAD && info->dlpi_name[0];
}

static int add_watched(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct segments *segments = arg;
	struct vg_unmap segment, *list;

	for (int i = 0; i < info->dlpi_phnum; i++) {
		if (!segment_of(info, i, &segment) ||
		    !vg_watch_covers(segment.start, segment.end, UINT64_MAX))
			continue;
		list = reallocarray(segments->list, segments->count + 1, sizeof(*list));
		if (!list)
			return 1;
		segments->list = list;
		list[segments->count++] = segment;
	}
	return 0;
}

static int has_segment(struct dl_phdr_info *info, size_t size, void *arg)
{
	const struct vg_unmap *wanted = arg;
	struct vg_unmap segment;

	for (int i = 0; i < info->dlpi_phnum; i++)
		if (segment_of(info, i, &segment) && segment.start == wanted->start &&
		    segment.end == wanted->end)
			return 1;
	return 0;
}

/*
 * Destructors may still use their MRs, so the device cannot be kept off those during the call. It
 * is told beforehand that touching them may fault.
 */
int hook_dlclose(void *handle)
{
	uint64_t serial = vg_watch_serial();
	struct segments watched = { 0 };
	struct vg_change change;
	int result;

	if (vg_watch_may_overlap(0, UINTPTR_MAX))
		vg_loader_iterate(add_watched, &watched);
	for (size_t i = 0; i < watched.count; i++) {
		change_begin(&change, VG_CHANGE_PROTECT, "dlclose", watched.list[i].start,
			     watched.list[i].end - watched.list[i].start);
		change_end(&change);
	}
	result = NEXT(dlclose)(handle);
	for (size_t i = 0; i < watched.count; i++)
		if (!vg_loader_iterate(has_segment, &watched.list[i]))
			vg_watch_notify(&watched.list[i], serial);
	free(watched.list);
	return result;
}
EXPORT(dlclose);

static pthread_key_t stack_key;
static bool has_stack_key;

/* A stack that the program gave has no guard, and stays the program's. */
static void release_stack(void *unused)
{
	uintptr_t top = (uintptr_t)__builtin_frame_address(0) & -(uintptr_t)getpagesize();
	size_t size = 0, guard = 0;
	struct vg_change change;
	pthread_attr_t attr;
	void *bottom = NULL;

	if (!vg_watch_may_overlap(0, top) || pthread_getattr_np(pthread_self(), &attr))
		return;
	pthread_attr_getstack(&attr, &bottom, &size);
	pthread_attr_getguardsize(&attr, &guard);
	pthread_attr_destroy(&attr);
	if (!guard || top - (uintptr_t)bottom > size)
		return;
	change_begin(&change, VG_CHANGE_DISCARD, "the end of its thread", (uintptr_t)bottom,
		     top - (uintptr_t)bottom);
	change_finish(&change, true);
}

static void make_stack_key(void)
{
	has_stack_key = !pthread_key_create(&stack_key, release_stack);
}

/* glibc keeps a thread's own record at the top of its stack. */
void vg_watch_note_stack(const struct vg_watch *watch)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (watch->start < (uintptr_t)__builtin_frame_address(0) ||
	    watch->start > (uintptr_t)pthread_self())
		return;
	pthread_once(&once, make_stack_key);
	if (has_stack_key)
		pthread_setspecific(stack_key, &stack_key);
}
