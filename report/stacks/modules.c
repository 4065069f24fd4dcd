// SPDX-License-Identifier: MIT
#include "report/stacks/modules.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

#include "util/loader.h"

struct walk {
	void (*visit)(const struct vg_module *module, void *arg);
	void *arg;
};

/* The loader has no name for the program itself. */
static char program_path[PATH_MAX];

/* Early, since the program may chroot. */
static __attribute__((constructor)) void find_program(void)
{
	int saved_errno = errno;

	if (readlink("/proc/self/exe", program_path, sizeof(program_path) - 1) < 0)
		errno = saved_errno;
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *arg)
{
	const char *program = program_path[0] ? program_path : program_invocation_name;
	struct vg_module module = { info->dlpi_name[0] ? info->dlpi_name : program, info->dlpi_addr,
				    UINTPTR_MAX, 0 };
	const struct walk *walk = arg;

	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &info->dlpi_phdr[i];
		uintptr_t start = module.base + header->p_vaddr;

		if (header->p_type != PT_LOAD)
			continue;
		if (start < module.start)
			module.start = start;
		module.end = start + header->p_memsz;
	}
	walk->visit(&module, walk->arg);
	return 0;
}

void vg_modules_each(void (*visit)(const struct vg_module *module, void *arg), void *arg)
{
	vg_loader_iterate(visit_module, &(struct walk){ visit, arg });
}

struct search {
	uintptr_t address;
	struct vg_module found;
};

static void match_address(const struct vg_module *module, void *arg)
{
	struct search *search = arg;

	if (search->address >= module->start && search->address < module->end)
		search->found = *module;
}

struct vg_module vg_module_at(const void *address)
{
	struct search search = { (uintptr_t)address, { "" } };

	vg_modules_each(match_address, &search);
	return search.found;
}
