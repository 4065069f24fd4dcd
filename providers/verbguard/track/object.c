// SPDX-License-Identifier: MIT
#include "providers/verbguard/track/object.h"

#include <pthread.h>

#include "report/sites.h"

#define MAX_GRAVES 4096
#define MAX_BURIED_BYTES (8 << 20)

struct grave {
	struct vg_object *record;
	struct vg_remains remains;
	size_t size;
};

struct vg_registry vg_objects;

/* Guards the ring of graves. A leak checker has to see it, or it would report the remains. */
static pthread_mutex_t graves_lock = PTHREAD_MUTEX_INITIALIZER;
static struct grave graves[MAX_GRAVES];
static unsigned int oldest, grave_count;
static size_t buried_bytes, byte_limit = MAX_BURIED_BYTES;

void vg_graves_lock(void)
{
	pthread_mutex_lock(&graves_lock);
}

void vg_graves_unlock(void)
{
	pthread_mutex_unlock(&graves_lock);
}

struct vg_object *vg_object_add(struct vg_context *context, const void *object, struct vg_life life)
{
	struct vg_object *record = vg_registry_alloc(&vg_objects, sizeof(*record), context);

	if (!record)
		return NULL;
	record->life = life;
	if (life.made_by && !life.made_at)
		record->life.made_at = vg_site_here();
	vg_registry_add(&vg_objects, &record->node, object);
	return record;
}

struct vg_object *vg_object_of(const void *object)
{
	return object ? vg_registry_find(&vg_objects, object) : NULL;
}

bool vg_object_is_destroyed(const void *object)
{
	const struct vg_object *record = vg_object_of(object);

	return record && record->destroyed;
}

/* The record goes first, since the address may be given out again at once. */
static void release(struct vg_object *record, const struct vg_remains *remains)
{
	if (record) {
		vg_registry_remove(&vg_objects, &record->node);
		vg_registry_recycle(&vg_objects, &record->node);
	}
	vg_remains_free(remains);
}

/* With the lock, which it lets go while it frees: the allocator and the watcher have theirs. */
static void release_oldest(void)
{
	struct grave grave = graves[oldest];

	graves[oldest] = (struct grave){ 0 };
	oldest = (oldest + 1) % MAX_GRAVES;
	grave_count--;
	buried_bytes -= grave.size;
	vg_graves_unlock();
	release(grave.record, &grave.remains);
	vg_graves_lock();
}

static bool is_whole(const struct vg_remains *remains)
{
	for (int i = 0; i < VG_REMAINS_PARTS; i++)
		if (remains->wanted[i] && !remains->blocks[i])
			return false;
	return true;
}

void vg_object_bury(struct vg_object *record, const struct vg_remains *remains, void *site)
{
	struct grave grave = { record, *remains, vg_remains_size(remains) };

	if (!record || !is_whole(remains)) {
		release(record, remains);
		return;
	}
	record->life.destroyed_at = site;
	record->destroyed = true;
	vg_graves_lock();
	while (grave_count == MAX_GRAVES)
		release_oldest();
	graves[(oldest + grave_count++) % MAX_GRAVES] = grave;
	buried_bytes += grave.size;
	while (buried_bytes > byte_limit)
		release_oldest();
	vg_graves_unlock();
}

static bool is_alive(void *record)
{
	return !((const struct vg_object *)record)->destroyed;
}

void vg_object_forget_all(struct vg_context *context)
{
	vg_registry_discard(&vg_objects, context, is_alive);
}

void vg_object_stop_burying(void)
{
	vg_graves_lock();
	byte_limit = 0;
	while (grave_count)
		release_oldest();
	vg_graves_unlock();
}
