// SPDX-License-Identifier: MIT
/*
 * register [WORD | KEY=N]...: registers one buffer as told, and prints as JSON what
 * verbguarddv_query_mr() says of it. The buffer's mapping starts on a 2M boundary.
 *
 *   mib=N     its length            head=N   start N bytes late   tail=N  end N bytes late
 *   shift=N   add N to the iova     times=N  register it N times
 *   huge      MADV_HUGEPAGE         small    MADV_NOHUGEPAGE      thp-off PR_SET_THP_DISABLE
 *   touch     fill it first         pin      register a page of it first
 *   user      give up root first    remap    mremap() it afterwards
 *   fork      a child then registers one page, on a context of its own
 */
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "providers/verbguard/verbguarddv.h"

#define HUGE_PAGE (2UL << 20)
#define NOBODY 65534

#define CHECK(condition) check(condition, #condition)

static char **words;

static void check(bool condition, const char *text)
{
	if (condition)
		return;
	fprintf(stderr, "register: %s: %s\n", text, strerror(errno));
	exit(EXIT_FAILURE);
}

/* A word without a value counts as 1. */
static size_t setting(const char *key)
{
	size_t length = strlen(key);

	for (char **word = words; *word; word++)
		if (!strncmp(*word, key, length))
			return (*word)[length] == '=' ? strtoul(*word + length + 1, NULL, 0) : 1;
	return 0;
}

static struct ibv_context *open_device(void)
{
	const char *name = getenv("VG_DEVICE");
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	CHECK(list && name);
	for (size_t i = 0; list[i] && !context; i++)
		if (!strncmp(name, "shim", 4) || !strcmp(name, list[i]->name))
			context = ibv_open_device(list[i]);
	ibv_free_device_list(list);
	CHECK(context);
	return context;
}

static char *map_aligned(size_t length)
{
	char *space =
		mmap(NULL, length + 2 * HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(space != MAP_FAILED);
	space += -(uintptr_t)space % HUGE_PAGE;
	CHECK(!mprotect(space, length, PROT_READ | PROT_WRITE));
	return space;
}

/* Each page differs from the others, so one that is lost or moved shows. */
static void fill(uint64_t *cells, size_t length)
{
	for (size_t i = 0; i < length / sizeof(*cells); i += 61)
		cells[i] = i + 1;
}

static bool holds(const uint64_t *cells, size_t length, bool filled)
{
	for (size_t i = 0; i < length / sizeof(*cells); i += filled ? 1 : 509)
		if (cells[i] != (filled && i % 61 == 0 ? i + 1 : 0))
			return false;
	return true;
}

static void prepare(char *buffer, size_t length)
{
	if (setting("thp-off"))
		CHECK(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	if (setting("huge"))
		CHECK(!madvise(buffer, length, MADV_HUGEPAGE));
	/* Filled under this advice, it is in base pages whatever the host's mode. */
	if (setting("small"))
		CHECK(!madvise(buffer, length, MADV_NOHUGEPAGE));
	if (setting("touch"))
		fill((uint64_t *)buffer, length);
	if (setting("user") && !geteuid())
		CHECK(!setuid(NOBODY) && !prctl(PR_SET_DUMPABLE, 1));
}

static void describe(struct ibv_mr *mr)
{
	struct verbguarddv_mr_attr attr;

	CHECK(verbguarddv_query_mr(mr, &attr, 8) == EINVAL);
	CHECK(!verbguarddv_query_mr(mr, &attr, sizeof(attr)));
	CHECK(attr.page_size == UINT64_C(1) << attr.page_shift);
	printf("{\"id\":\"asked\",\"page_shift\":%u,\"block_count\":%" PRIu64
	       ",\"exact\":%s,\"like\":%s}\n",
	       attr.page_shift, attr.block_count,
	       attr.flags & VERBGUARDDV_MR_ATTR_EXACT ? "true" : "false",
	       attr.flags & VERBGUARDDV_MR_ATTR_LIKE ? "true" : "false");
}

static void register_once(struct ibv_pd *pd, char *addr, size_t length)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr + setting("shift"),
					     IBV_ACCESS_LOCAL_WRITE);

	if (!mr) {
		printf("{\"id\":\"refused\",\"errno\":%d}\n", errno);
		return;
	}
	describe(mr);
	CHECK(!ibv_dereg_mr(mr));
}

static void register_in_child(char *buffer)
{
	struct ibv_context *context;
	struct ibv_pd *pd;
	int status;

	fflush(stdout);
	if (fork()) {
		CHECK(wait(&status) > 0 && !status);
		return;
	}
	context = open_device();
	pd = ibv_alloc_pd(context);
	CHECK(pd);
	register_once(pd, buffer, 1);
	exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	struct ibv_context *context = open_device();
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_mr *pin = NULL;
	size_t length;
	char *buffer;

	words = argv + 1;
	length = (setting("mib") << 20) + setting("tail");
	buffer = map_aligned(length) + setting("head");
	CHECK(pd);
	if (setting("head"))
		CHECK(!munmap(buffer - setting("head"), setting("head")));
	length -= setting("head");
	prepare(buffer, length);
	if (setting("pin"))
		CHECK((pin = ibv_reg_mr(pd, buffer + HUGE_PAGE, 64, IBV_ACCESS_LOCAL_WRITE)));
	for (size_t i = 0; !i || i < setting("times"); i++)
		register_once(pd, buffer, length);
	CHECK(holds((uint64_t *)buffer, length, setting("touch")));
	if (setting("fork"))
		register_in_child(buffer);
	CHECK(!pin || !ibv_dereg_mr(pin));
	if (setting("remap"))
		CHECK(mremap(buffer, length, 2 * length, MREMAP_MAYMOVE) != MAP_FAILED);
	CHECK(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
	return EXIT_SUCCESS;
}
