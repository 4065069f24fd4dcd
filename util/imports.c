// SPDX-License-Identifier: MIT
#include "util/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/loader.h"

#define MAX_WALKS 16
#define RELOCATION_SYMBOL(info) (sizeof(long) == 8 ? ELF64_R_SYM((uint64_t)(info)) : (info) >> 8)

struct range {
	uintptr_t start;
	uintptr_t end;
};

struct object {
	uintptr_t base;
	const ElfW(Dyn) * dynamic;
	struct range code;
	struct range read_only;
};

struct walk {
	vg_import_visitor *visit;
	void *arg;
	/* How many objects there were before the wait, and how many had been unloaded by then. */
	unsigned long long count;
	unsigned long long unloaded;
	unsigned long long visited;
	/* An unloading since then may have hidden an object. */
	bool disturbed;
};

static bool contains(struct range range, const void *address)
{
	return (uintptr_t)address >= range.start && (uintptr_t)address < range.end;
}

static struct object describe_object(const struct dl_phdr_info *info)
{
	struct object object = { .base = info->dlpi_addr };
	uintptr_t page_mask = -(uintptr_t)getpagesize();

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &info->dlpi_phdr[i];
		uintptr_t start = object.base + header->p_vaddr, end = start + header->p_memsz;

		if (header->p_type == PT_DYNAMIC)
			object.dynamic = (const void *)start;
		if (header->p_type == PT_LOAD && header->p_flags & PF_X)
			object.code = (struct range){ start, end };
		if (header->p_type == PT_GNU_RELRO)
			object.read_only = (struct range){ start & page_mask, end & page_mask };
	}
	return object;
}

static uintptr_t dynamic_value(const struct object *object, int tag)
{
	for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader adds the base in place, but not where the dynamic section is read-only. */
static const void *dynamic_pointer(const struct object *object, int tag)
{
	uintptr_t value = dynamic_value(object, tag);

	return (const void *)(value && value < object->base ? value + object->base : value);
}

static void walk_table(const struct walk *walk, const struct object *object, int table_tag,
		       int size_tag, bool with_addends)
{
	const char *table = dynamic_pointer(object, table_tag);
	const char *names = dynamic_pointer(object, DT_STRTAB);
	const ElfW(Sym) *symbols = dynamic_pointer(object, DT_SYMTAB);
	size_t size = table ? dynamic_value(object, size_tag) : 0;
	size_t step = with_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));

	for (size_t at = 0; at < size; at += step) {
		const ElfW(Rel) *relocation = (const void *)(table + at);
		const ElfW(Sym) *symbol = &symbols[RELOCATION_SYMBOL(relocation->r_info)];
		struct vg_import import = {
			.name = names + symbol->st_name,
			.slot = (void **)(object->base + relocation->r_offset),
			.call_only = table_tag == DT_JMPREL,
		};

		if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF)
			continue;
		import.unbound = import.call_only && contains(object->code, *import.slot);
		import.read_only = contains(object->read_only, import.slot);
		walk->visit(&import, walk->arg);
	}
}

static int count_object(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct walk *walk = arg;

	walk->count++;
	walk->unloaded = info->dlpi_subs;
	return 0;
}

/* New objects join at the end, and each unloading may have moved one of them up. */
static int walk_object(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct object object = describe_object(info);
	struct walk *walk = arg;

	walk->disturbed = info->dlpi_subs != walk->unloaded;
	if (walk->visited++ + (info->dlpi_subs - walk->unloaded) >= walk->count)
		return 1;
	walk_table(walk, &object, DT_JMPREL, DT_PLTRELSZ,
		   dynamic_value(&object, DT_PLTREL) == DT_RELA);
	walk_table(walk, &object, DT_RELA, DT_RELASZ, true);
	walk_table(walk, &object, DT_REL, DT_RELSZ, false);
	return 0;
}

/*
 * An object is listed before it is relocated, so only those count that were there before a wait for
 * the loader, which dladdr() does. dlopen() would wait too, but it runs the constructors of an
 * object that has not had them yet, or has had its destructors.
 */
void vg_imports_walk(vg_import_visitor *visit, void *arg)
{
	for (int tries = 0; tries < MAX_WALKS; tries++) {
		struct walk walk = { .visit = visit, .arg = arg };

		vg_loader_iterate(count_object, &walk);
		dladdr(vg_imports_walk, &(Dl_info){ 0 });
		vg_loader_iterate(walk_object, &walk);
		if (!walk.disturbed)
			return;
	}
}

/*
 * Nobody else may protect the page again between our two calls. The walk holds the lock of
 * dl_iterate_phdr(), which every copy of this code in the process shares.
 */
bool vg_import_rebind(const struct vg_import *import, void *function)
{
	size_t page_size = getpagesize();
	void *page = (void *)((uintptr_t)import->slot & -page_size);

	if (import->read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE))
		return false;
	__atomic_store_n(import->slot, function, __ATOMIC_RELEASE);
	if (import->read_only)
		mprotect(page, page_size, PROT_READ);
	return true;
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *arg)
{
	*(uint64_t *)arg = info->dlpi_adds;
	return 1;
}

uint64_t vg_imports_generation(void)
{
	uint64_t generation = 0;

	vg_loader_iterate(read_generation, &generation);
	return generation;
}

static int match_name(struct dl_phdr_info *info, size_t size, void *name)
{
	return strstr(info->dlpi_name, name) != NULL;
}

bool vg_imports_has_object(const char *name)
{
	return vg_loader_iterate(match_name, (void *)name);
}
