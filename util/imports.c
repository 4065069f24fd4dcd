// SPDX-License-Identifier: MIT
#include "util/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RELOCATION_SYMBOL(info) (sizeof(long) == 8 ? ELF64_R_SYM((uint64_t)(info)) : (info) >> 8)

struct range {
	uintptr_t start;
	uintptr_t end;
};

struct object {
	struct object *next;
	uintptr_t base;
	struct range code;
	struct range read_only;
	char name[];
};

static bool contains(struct range range, const void *address)
{
	return (uintptr_t)address >= range.start && (uintptr_t)address < range.end;
}

static int list_object(struct dl_phdr_info *info, size_t size, void *arg)
{
	size_t name_size = strlen(info->dlpi_name) + 1;
	struct object **list = arg, *object = calloc(1, sizeof(*object) + name_size);
	uintptr_t page_mask = -(uintptr_t)getpagesize();

	if (!object)
		return 1;
	memcpy(object->name, info->dlpi_name, name_size);
	object->base = info->dlpi_addr;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &info->dlpi_phdr[i];
		uintptr_t start = object->base + header->p_vaddr, end = start + header->p_memsz;

		if (header->p_type == PT_LOAD && header->p_flags & PF_X)
			object->code = (struct range){ start, end };
		if (header->p_type == PT_GNU_RELRO)
			object->read_only = (struct range){ start & page_mask, end & page_mask };
	}
	object->next = *list;
	*list = object;
	return 0;
}

static uintptr_t dynamic_value(const struct link_map *map, int tag)
{
	for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader adds the base in place, but not where the dynamic section is read-only. */
static const void *dynamic_pointer(const struct link_map *map, int tag)
{
	uintptr_t value = dynamic_value(map, tag);

	return (const void *)(value && value < map->l_addr ? value + map->l_addr : value);
}

struct walk {
	const struct object *object;
	const struct link_map *map;
	vg_import_visitor *visit;
	void *arg;
};

static void walk_table(const struct walk *walk, int table_tag, int size_tag, bool with_addends)
{
	const char *table = dynamic_pointer(walk->map, table_tag);
	const char *names = dynamic_pointer(walk->map, DT_STRTAB);
	const ElfW(Sym) *symbols = dynamic_pointer(walk->map, DT_SYMTAB);
	size_t size = table ? dynamic_value(walk->map, size_tag) : 0;
	size_t step = with_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));

	for (size_t at = 0; at < size; at += step) {
		const ElfW(Rel) *relocation = (const void *)(table + at);
		const ElfW(Sym) *symbol = &symbols[RELOCATION_SYMBOL(relocation->r_info)];
		struct vg_import import = {
			.name = names + symbol->st_name,
			.slot = (void **)(walk->map->l_addr + relocation->r_offset),
			.call_only = table_tag == DT_JMPREL,
		};

		if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF)
			continue;
		import.unbound = import.call_only && contains(walk->object->code, *import.slot);
		import.read_only = contains(walk->object->read_only, import.slot);
		walk->visit(&import, walk->arg);
	}
}

static void walk_object(const struct object *object, vg_import_visitor *visit, void *arg)
{
	/* This waits for a load that another thread has under way, and keeps the object loaded. */
	void *handle = dlopen(object->name[0] ? object->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
	struct walk walk = { .object = object, .visit = visit, .arg = arg };

	if (!handle)
		return;
	if (!dlinfo(handle, RTLD_DI_LINKMAP, &walk.map) && walk.map->l_addr == object->base) {
		walk_table(&walk, DT_JMPREL, DT_PLTRELSZ,
			   dynamic_value(walk.map, DT_PLTREL) == DT_RELA);
		walk_table(&walk, DT_RELA, DT_RELASZ, true);
		walk_table(&walk, DT_REL, DT_RELSZ, false);
	}
	dlclose(handle);
}

void vg_imports_walk(vg_import_visitor *visit, void *arg)
{
	struct object *list = NULL;

	dl_iterate_phdr(list_object, &list);
	while (list) {
		struct object *object = list;

		walk_object(object, visit, arg);
		list = object->next;
		free(object);
	}
}

struct rebinding {
	const struct vg_import *import;
	void *function;
};

static int store_slot(struct dl_phdr_info *info, size_t size, void *arg)
{
	const struct rebinding *rebinding = arg;
	const struct vg_import *import = rebinding->import;
	size_t page_size = getpagesize();
	void *page = (void *)((uintptr_t)import->slot & -page_size);

	if (import->read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE))
		return -1;
	__atomic_store_n(import->slot, rebinding->function, __ATOMIC_RELEASE);
	if (import->read_only)
		mprotect(page, page_size, PROT_READ);
	return 1;
}

bool vg_import_rebind(const struct vg_import *import, void *function)
{
	/*
	 * Nobody else may protect the page again between our two calls. dl_iterate_phdr() holds the
	 * one lock that every copy of this code in the process can share.
	 */
	return dl_iterate_phdr(store_slot, &(struct rebinding){ import, function }) > 0;
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *arg)
{
	*(uint64_t *)arg = info->dlpi_adds;
	return 1;
}

uint64_t vg_imports_generation(void)
{
	uint64_t generation = 0;

	dl_iterate_phdr(read_generation, &generation);
	return generation;
}

static int match_name(struct dl_phdr_info *info, size_t size, void *name)
{
	return strstr(info->dlpi_name, name) != NULL;
}

bool vg_imports_has_object(const char *name)
{
	return dl_iterate_phdr(match_name, (void *)name);
}
