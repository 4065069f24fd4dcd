// SPDX-License-Identifier: MIT
/* Page-size selection for real memory. */
#include <unistd.h>

#include "libmrplan/internal.h"

struct probe {
	struct selection selection;
	uint64_t addr;
	uint64_t host_page;
};

/* Memory breaks only between host pages, so it cannot rule out a size up to theirs. */
static bool layout_matters(const struct probe *probe)
{
	return probe->selection.candidates >= 2 * probe->host_page;
}

static bool add_extent(const struct mrplan_extent *extent, void *context)
{
	struct probe *probe = context;
	struct selection *selection = &probe->selection;
	uint64_t addr = extent->addr > probe->addr ? extent->addr : probe->addr;
	uint64_t iova = selection->iova + (addr - probe->addr);

	if (extent->phys != MRPLAN_PHYS_UNKNOWN) {
		selection_add_run(selection, iova, extent->phys + (addr - extent->addr));
		return layout_matters(probe);
	}

	/* Within a page, the physical address has the low bits of the virtual one. */
	selection->plan.exact = false;
	selection_require(selection, extent->page_size, MRPLAN_LIMIT_UNKNOWN, iova, 0);
	selection_require(selection, iova ^ addr, MRPLAN_LIMIT_ALIGNMENT, iova, addr);
	return layout_matters(probe);
}

int mrplan_probe(const void *addr, const struct mrplan_request *request, struct mrplan_plan *plan,
		 size_t plan_size)
{
	struct probe probe = { .addr = (uintptr_t)addr, .host_page = getpagesize() };
	enum mrplan_source source = MRPLAN_SOURCE_REQUEST;
	int err = request_check(request);

	if (err)
		return err;
	selection_start(&probe.selection, request);
	selection_require(&probe.selection, (request->iova ^ probe.addr) & (probe.host_page - 1),
			  MRPLAN_LIMIT_ALIGNMENT, request->iova, probe.addr);
	if (layout_matters(&probe)) {
		err = layout_for_sizes(addr, request->length, &probe.selection.candidates,
				       add_extent, &probe, &source);
		if (err)
			return err;
	}
	probe.selection.plan.source = source;
	selection_finish(&probe.selection, plan, plan_size);
	return 0;
}
