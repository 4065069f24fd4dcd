// SPDX-License-Identifier: MIT
/* The probe inside a process that forks, closes descriptors and runs out of them. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/mrplan/test.h"

#define PAGES 3000

static size_t page;
static char *buffer;

struct tour {
	uint64_t next;
	uint64_t first_phys;
	size_t extents;
	bool in_order;
};

static bool visit(const struct mrplan_extent *extent, void *context)
{
	struct tour *tour = context;

	tour->in_order &= extent->addr == tour->next && extent->length && !(extent->length % page);
	tour->next += extent->length;
	if (!tour->extents++)
		tour->first_phys = extent->phys;
	return true;
}

static struct tour walk(const char *addr, size_t length, enum mrplan_source *source)
{
	struct tour tour = { .next = (uintptr_t)addr & -page, .in_order = true };

	tour.in_order &= !mrplan_layout(addr, length, visit, &tour, source);
	return tour;
}

static struct mrplan_plan probe(const char *addr, size_t length, uint64_t iova)
{
	struct mrplan_request request = { .iova = iova, .length = length, .page_sizes = -page };
	struct mrplan_plan plan;

	assert_int_equal(mrplan_probe(addr, &request, &plan, sizeof(plan)), 0);
	return plan;
}

static void extents_tile_the_range(void **state)
{
	enum mrplan_source source;
	struct tour tour;

	assert_int_equal(madvise(buffer + 100 * page, 10 * page, MADV_DONTNEED), 0);
	tour = walk(buffer + 1, PAGES * page - 2, &source);
	assert_true(tour.in_order);
	assert_int_equal(tour.next, (uintptr_t)buffer + PAGES * page);
}

static void one_page_needs_no_look(void **state)
{
	struct mrplan_plan plan = probe(buffer + 8, page - 8, (uintptr_t)buffer + 8);

	assert_int_equal(plan.source, MRPLAN_SOURCE_REQUEST);
	assert_int_equal(plan.page_size, page);
	assert_true(plan.exact);
	assert_int_equal(probe(buffer + 8, 4 * page, 0).page_size, 0);
}

static void absent_pages_give_a_lower_bound(void **state)
{
	struct mrplan_plan plan;

	assert_int_equal(madvise(buffer + 200 * page, 4 * page, MADV_DONTNEED), 0);
	plan = probe(buffer + 200 * page, 4 * page, 0);
	assert_false(plan.exact);
	assert_int_equal(plan.page_size, page);
	assert_int_equal(plan.limit, MRPLAN_LIMIT_UNKNOWN);
}

static void no_descriptor_is_kept_and_none_is_needed(void **state)
{
	int lowest = dup(STDERR_FILENO);
	struct rlimit usual, none;
	struct mrplan_plan plan;

	close(lowest);
	probe(buffer, PAGES * page, 0);
	assert_int_equal(fcntl(lowest, F_GETFD), -1);

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
	none = (struct rlimit){ lowest, usual.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &none), 0);
	errno = EXDEV;
	plan = probe(buffer, PAGES * page, 0);
	assert_int_equal(errno, EXDEV);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
	assert_int_equal(plan.source, MRPLAN_SOURCE_HOST_PAGE);
	assert_int_equal(plan.block_count, PAGES);
	assert_false(plan.exact);
}

static void a_child_sees_its_own_frames(void **state)
{
	enum mrplan_source source;
	uint64_t parents = walk(buffer, page, &source).first_phys;
	int status;

	if (source != MRPLAN_SOURCE_FRAMES) {
		print_message("frame numbers are not readable without CAP_SYS_ADMIN\n");
		skip();
	}
	if (!fork()) {
		buffer[0]++;
		_exit(walk(buffer, page, &source).first_phys == parents ||
		      source != MRPLAN_SOURCE_FRAMES);
	}
	assert_true(wait(&status) > 0);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(extents_tile_the_range),
		cmocka_unit_test(one_page_needs_no_look),
		cmocka_unit_test(absent_pages_give_a_lower_bound),
		cmocka_unit_test(no_descriptor_is_kept_and_none_is_needed),
		cmocka_unit_test(a_child_sees_its_own_frames),
	};

	page = getpagesize();
	buffer = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0);
	if (buffer == MAP_FAILED)
		return EXIT_FAILURE;
	/* Or the kernel might fill in the holes that the tests make. */
	madvise(buffer, PAGES * page, MADV_NOHUGEPAGE);
	memset(buffer, 1, PAGES * page);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
