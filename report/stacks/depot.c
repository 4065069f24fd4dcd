// SPDX-License-Identifier: MIT
#include "report/stacks/depot.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/imports.h"
#include "util/process.h"
#include "util/untraced.h"

#define BUCKET_BITS 12
#define WORDS (VG_DEPOT_SIZE / sizeof(uintptr_t) - 2)

enum kind {
	/* Its words are return addresses. */
	STACK = 1,
	/* Its words are a struct stored_module. */
	MODULE,
	/* Its words are a line, and then a function and a file, each with a null at its end. */
	SOURCE,
};

struct record {
	uint16_t kind;
	uint16_t length;
	/* The place of the next record in its bucket, plus one. */
	uint32_t next;
	uintptr_t words[];
};

struct stored_module {
	uintptr_t base, start, end;
	char path[];
};

#define HEAD_WORDS (sizeof(struct record) / sizeof(uintptr_t))

struct vg_depot {
	/* Where `words` lies in the process that it belongs to. */
	uintptr_t origin;
	_Atomic uintptr_t used;
	uintptr_t words[WORDS];
};

/* Guards changes to all below. Readers take no lock, and nothing is taken under it. */
static pthread_mutex_t depot_lock = PTHREAD_MUTEX_INITIALIZER;
static struct vg_depot own, *mirror;
static _Atomic uint32_t buckets[1 << BUCKET_BITS];

const struct vg_depot *vg_depot(void)
{
	return &own;
}

static size_t words_used(const struct vg_depot *depot)
{
	size_t used = depot->used;

	return used < WORDS ? used : WORDS;
}

/* NULL unless a whole record lies there. */
static const struct record *record_at(const struct vg_depot *depot, size_t place)
{
	size_t used = words_used(depot);
	const struct record *record;

	if (place >= used || used - place < HEAD_WORDS)
		return NULL;
	record = (const void *)&depot->words[place];
	return record->length <= used - place - HEAD_WORDS ? record : NULL;
}

/* With the lock. What the caller writes there is seen after publish(). */
static struct record *reserve(enum kind kind, size_t length)
{
	struct record *record = (void *)&own.words[own.used];

	if (length > UINT16_MAX || HEAD_WORDS + length > WORDS - own.used)
		return NULL;
	if (!own.origin)
		own.origin = (uintptr_t)own.words;
	*record = (struct record){ kind, length, 0 };
	return record;
}

/* Readers take no lock, so a program's ThreadSanitizer would take this for a race with them. */
static void fill(void *place, const void *bytes, size_t size)
{
	vg_untraced_begin();
	memcpy(place, bytes, size);
	vg_untraced_end();
}

static void update_mirror(size_t from)
{
	if (!mirror)
		return;
	mirror->origin = (uintptr_t)own.words;
	memcpy(&mirror->words[from], &own.words[from], (own.used - from) * sizeof(uintptr_t));
	mirror->used = own.used;
}

static void publish(const struct record *record)
{
	update_mirror(atomic_fetch_add(&own.used, HEAD_WORDS + record->length));
}

static void add_module(const struct vg_module *module, void *arg)
{
	struct vg_module known = vg_depot_module(&own, (void *)module->start);
	size_t size = sizeof(struct stored_module) + strlen(module->path) + 1;
	struct record *record;

	if (known.start == module->start && !strcmp(known.path, module->path))
		return;
	pthread_mutex_lock(&depot_lock);
	record = reserve(MODULE, size / sizeof(uintptr_t) + 1);
	if (record) {
		struct stored_module *stored = (void *)record->words;

		*stored = (struct stored_module){ module->base, module->start, module->end };
		fill(stored->path, module->path, size - sizeof(*stored));
		publish(record);
	}
	pthread_mutex_unlock(&depot_lock);
}

static void add_new_modules(void)
{
	static _Atomic uint64_t seen;
	uint64_t generation = vg_imports_generation();

	if (seen != generation)
		vg_modules_each(add_module, NULL);
	seen = generation;
}

static _Atomic uint32_t *bucket_of(void *const *words, int count)
{
	uint64_t hash = 0;

	for (int i = 0; i < count; i++)
		hash = (hash ^ hash >> 29 ^ (uintptr_t)words[i]) * 0x9e3779b97f4a7c15;
	return &buckets[hash >> (64 - BUCKET_BITS)];
}

static struct record *find_record(uint32_t link, enum kind kind, void *const *words, int count)
{
	while (link) {
		struct record *record = (void *)&own.words[link - 1];

		if (record->kind == kind && record->length == count &&
		    !memcmp(record->words, words, count * sizeof(*words)))
			return record;
		link = record->next;
	}
	return NULL;
}

static struct record *add_record(_Atomic uint32_t *bucket, enum kind kind, void *const *words,
				 int count)
{
	struct record *record = find_record(*bucket, kind, words, count);

	if (record)
		return record;
	record = reserve(kind, count);
	if (!record)
		return NULL;
	fill(record->words, words, count * sizeof(*words));
	record->next = *bucket;
	publish(record);
	*bucket = (uintptr_t *)record - own.words + 1;
	return record;
}

static struct record *find_or_add(enum kind kind, void *const *words, int count)
{
	_Atomic uint32_t *bucket = bucket_of(words, count);
	struct record *record = find_record(*bucket, kind, words, count);

	if (record)
		return record;
	add_new_modules();
	pthread_mutex_lock(&depot_lock);
	record = add_record(bucket, kind, words, count);
	pthread_mutex_unlock(&depot_lock);
	return record;
}

void *vg_depot_add(void *const *addresses, int count)
{
	if (!count)
		return NULL;
	return (void *)find_or_add(STACK, addresses, count) ?: addresses[0];
}

void *vg_depot_add_source(const struct vg_source *source)
{
	void *words[(sizeof(source->function) + sizeof(source->file)) / sizeof(void *) + 2];
	char *end = stpcpy(stpcpy((char *)&words[1], source->function) + 1, source->file);

	words[0] = (void *)(intptr_t)source->line;
	memset(end, 0, sizeof(void *));
	return find_or_add(SOURCE, words, (int)((end - (char *)words) / sizeof(void *)) + 1);
}

void vg_depot_mirror(void *region)
{
	add_new_modules();
	pthread_mutex_lock(&depot_lock);
	mirror = region;
	update_mirror(0);
	pthread_mutex_unlock(&depot_lock);
}

struct vg_depot *vg_depot_fetch(pid_t pid, uint64_t address)
{
	const size_t head = offsetof(struct vg_depot, words);
	struct vg_depot *copy = malloc(sizeof(*copy));

	if (copy && vg_read_memory(pid, address, copy, head) &&
	    vg_read_memory(pid, address + head, copy->words, words_used(copy) * sizeof(uintptr_t)))
		return copy;
	free(copy);
	return NULL;
}

static const struct record *record_of(const struct vg_depot *depot, const void *address)
{
	return record_at(depot, ((uintptr_t)address - depot->origin) / sizeof(uintptr_t));
}

int vg_depot_stack(const struct vg_depot *depot, const void *site, void *addresses[VG_MAX_FRAMES])
{
	const struct record *record = record_of(depot, site);

	if (!record || record->kind == SOURCE) {
		addresses[0] = (void *)site;
		return site != NULL;
	}
	if (record->kind != STACK || record->length > VG_MAX_FRAMES)
		return 0;
	memcpy(addresses, record->words, record->length * sizeof(*addresses));
	return record->length;
}

bool vg_depot_source(const struct vg_depot *depot, const void *address, struct vg_source *source)
{
	const struct record *record = record_of(depot, address);
	int size = record ? (record->length - 1) * (int)sizeof(uintptr_t) : 0;
	const char *function, *end;

	if (size <= 0 || record->kind != SOURCE)
		return false;
	function = (const char *)&record->words[1];
	end = memchr(function, '\0', size);
	if (!end)
		return false;
	source->line = (int)record->words[0];
	snprintf(source->function, sizeof(source->function), "%.*s", size, function);
	snprintf(source->file, sizeof(source->file), "%.*s", (int)(function + size - end) - 1,
		 end + 1);
	return true;
}

static const struct stored_module *as_module(const struct record *record)
{
	const struct stored_module *stored = (const void *)record->words;
	size_t size = record->length * sizeof(uintptr_t);

	if (record->kind != MODULE || size <= sizeof(*stored))
		return NULL;
	return memchr(stored->path, '\0', size - sizeof(*stored)) ? stored : NULL;
}

/* The last one counts, since a library may be loaded where another was. */
struct vg_module vg_depot_module(const struct vg_depot *depot, const void *address)
{
	struct vg_module found = { "" };
	const struct record *record;

	for (size_t at = 0; (record = record_at(depot, at)); at += HEAD_WORDS + record->length) {
		const struct stored_module *stored = as_module(record);

		if (stored && (uintptr_t)address >= stored->start &&
		    (uintptr_t)address < stored->end)
			found = (struct vg_module){ stored->path, stored->base, stored->start,
						    stored->end };
	}
	return found;
}

void vg_depot_forget(void)
{
	pthread_mutex_init(&depot_lock, NULL);
	mirror = NULL;
}
