// SPDX-License-Identifier: MIT
/* `verbguard map`: how much of a scatter list one fast-registration MR can hold. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/paging/command.h"
#include "cli/paging/listing.h"
#include "cli/paging/number.h"
#include "util/size.h"

static const char help[] =
	"Usage: verbguard map --page-size N [OPTION...] [SEGMENT...]\n"
	"Map segments at a fixed page size, as the kernel's fast registration does, and\n"
	"say where one MR ends and the next must resume.\n\n"
	"  --page-size N            a power of two\n"
	"  --max-pages N            the length of the MR's page list (default: no limit)\n"
	"  --offset N               where to start in the first segment (default 0)\n" PAGING_HELP
	"\nStopping early is a result, not an error. The exit status is 2 for bad input.\n";

struct map_job {
	struct paging_job common;
	uint64_t page_size, max_pages;
	struct mrplan_mapping mapping;
};

static bool take_option(struct paging_job *common, int option)
{
	struct map_job *job = container_of(common, struct map_job, common);

	if (option == 'p')
		return option_value("page-size", parse_page_size, &job->page_size);
	return option_value("max-pages", parse_number, &job->max_pages);
}

static bool check_options(struct paging_job *common)
{
	const struct map_job *job = container_of(common, struct map_job, common);

	if (!job->page_size)
		return !usage_error("--page-size is missing; see --help");
	return job->max_pages || !usage_error("--max-pages is 0, which leaves room for nothing");
}

/* What was mapped is an MR like any other, and its pages are that MR's blocks. */
static void list_pages(const struct map_job *job, struct vg_json *json)
{
	const struct mrplan_request mr = {
		/* The list may wrap past 2^64, so keep only what decides the blocks. */
		.iova = job->mapping.iova % job->page_size,
		.length = job->mapping.length,
		.offset = job->common.input.offset,
	};

	listing_print(json, "pages", &mr, &job->common.list, job->page_size);
}

static int print_json(const struct map_job *job)
{
	static const char *const stops[] = {
		[MRPLAN_STOP_END] = "end",
		[MRPLAN_STOP_GAP] = "gap",
		[MRPLAN_STOP_FULL] = "full",
	};
	const struct mrplan_mapping *mapping = &job->mapping;
	struct vg_json json = { .out = stdout };

	if (!listing_fits_json(mapping->page_count, "pages"))
		return EXIT_USAGE;
	vg_json_open(&json, NULL, '{');
	vg_json_hex(&json, "iova", mapping->iova);
	vg_json_number(&json, "length", mapping->length);
	vg_json_number(&json, "segment_count", job->common.list.dma_count);
	vg_json_number(&json, "segments_mapped", mapping->dma_consumed);
	vg_json_number(&json, "resume_offset", mapping->resume_offset);
	vg_json_string(&json, "stop", stops[mapping->stop]);
	vg_json_number(&json, "page_count", mapping->page_count);
	list_pages(job, &json);
	listing_print_segments(&json, &job->common.list);
	vg_json_close(&json, '}');
	putchar('\n');
	return EXIT_SUCCESS;
}

static void print_stop(const struct map_job *job)
{
	const struct mrplan_segment *next = &job->common.list.segments[job->mapping.dma_consumed];

	if (job->mapping.stop == MRPLAN_STOP_FULL)
		puts("The page list is full.");
	else
		printf("There is a gap inside a page: one segment ends at %#" PRIx64 ",\n"
		       "and the next starts at %#" PRIx64 ".\n",
		       next[-1].addr + next[-1].length, next->addr);
	printf("Resume with segment %" PRIu64 " (%#" PRIx64 "+%s) and --offset %" PRIu64 ".\n",
	       job->mapping.dma_consumed + 1, next->addr, vg_size(next->length).text,
	       job->mapping.resume_offset);
}

static int print_text(const struct map_job *job)
{
	const struct mrplan_mapping *mapping = &job->mapping;

	printf("Mapped %" PRIu64 " of %zu segment%s: %s at iova %#" PRIx64 ", in %" PRIu64
	       " page%s of %s.\n",
	       mapping->dma_consumed, job->common.list.dma_count,
	       job->common.list.dma_count == 1 ? "" : "s", vg_size(mapping->length).text,
	       mapping->iova, mapping->page_count, mapping->page_count == 1 ? "" : "s",
	       vg_size(job->page_size).text);
	if (mapping->stop != MRPLAN_STOP_END)
		print_stop(job);
	list_pages(job, NULL);
	listing_print_segments(NULL, &job->common.list);
	return EXIT_SUCCESS;
}

static int run_job(struct paging_job *common)
{
	struct map_job *job = container_of(common, struct map_job, common);

	/* The list and the options have been checked for everything else. */
	if (mrplan_map(&common->list, common->input.offset, job->page_size, NULL, job->max_pages,
		       &job->mapping, sizeof(job->mapping)) ||
	    job->mapping.length - 1 > UINT64_MAX - job->mapping.iova % job->page_size)
		return usage_error("the segments' total length overflows 64 bits");
	return job->common.json ? print_json(job) : print_text(job);
}

int cmd_map(int argc, char **argv)
{
	static const struct option options[] = {
		{ "page-size", required_argument, NULL, 'p' },
		{ "max-pages", required_argument, NULL, 'm' },
		PAGING_OPTIONS,
		{},
	};
	static const struct paging_command command = { help, options, take_option, check_options,
						       run_job };
	struct map_job job = { .max_pages = UINT64_MAX };

	return paging_run(&command, &job.common, argc, argv);
}
