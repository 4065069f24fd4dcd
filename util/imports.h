/* SPDX-License-Identifier: MIT */
/* The functions that the loaded objects import, and a way to bind them to something else. */
#ifndef VG_IMPORTS_H
#define VG_IMPORTS_H

#include <stdbool.h>
#include <stdint.h>

struct vg_import {
	const char *name;
	void **slot;
	/* The slot only serves calls. Other slots also give the function's address to the code. */
	bool call_only;
	/* Lazy binding has not filled the slot yet. */
	bool unbound;
	bool read_only;
};

typedef void vg_import_visitor(const struct vg_import *import, void *arg);

/*
 * Takes the dynamic loader's locks, so the caller should hold none that a constructor may want, and
 * the visitor must not call the loader. An import may be visited more than once.
 */
void vg_imports_walk(vg_import_visitor *visit, void *arg);

/* Only from a visitor. */
bool vg_import_rebind(const struct vg_import *import, void *function);

/* Whether the path of a loaded object contains @name. */
bool vg_imports_has_object(const char *name);

/* Changes whenever an object is loaded. */
uint64_t vg_imports_generation(void);

#endif
