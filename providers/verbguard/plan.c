// SPDX-License-Identifier: MIT
#include "providers/verbguard/plan.h"

#include <inttypes.h>
#include <unistd.h>

#include "libmrplan/mrplan.h"
#include "providers/verbguard/mr.h"

void vg_plan_prepare(const struct vg_registration *registration)
{
}

static void trace(const struct vg_context *context, const struct vg_mr *mr)
{
	struct vg_record record;

	if (!vg_record_begin(&record, "mr-plan"))
		return;
	fprintf(record.text, "mr-plan on %s, lkey 0x%x: %" PRIu64 " blocks of %llu bytes\n",
		context->name, mr->info.lkey, mr->plan.block_count, 1ULL << mr->plan.page_shift);
	vg_json_string(&record.json, "device", context->name);
	vg_json_number(&record.json, "page_shift", mr->plan.page_shift);
	vg_json_number(&record.json, "block_count", mr->plan.block_count);
	vg_json_bool(&record.json, "exact", mr->plan.exact);
	vg_record_end(&record, vg_options());
}

void vg_plan_mr(const struct vg_registration *registration, struct vg_mr *mr)
{
	struct vg_context *context = registration->context;
	struct mrplan_request request = {
		.iova = registration->iova,
		.length = registration->length,
		.page_sizes = context->software ? (uint64_t)getpagesize() :
						  vg_device_attr(context)->page_size_cap,
	};
	struct mrplan_plan plan;

	if (mrplan_probe(registration->addr, &request, &plan, sizeof(plan)))
		return;
	mr->plan = (struct vg_plan){ plan.page_shift, plan.block_count, plan.exact };
	if (vg_options()->trace_mr)
		trace(context, mr);
}

void vg_plan_release(struct vg_context *context, const struct vg_mr *mr)
{
}

void vg_plan_summarise(struct vg_record *record)
{
}
