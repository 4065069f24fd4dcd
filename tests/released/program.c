// SPDX-License-Identifier: MIT
/*
 * program [MIB]: posts a WRITE that ends past its MR, and prints as JSON what that gave. With MIB,
 * it registers that much instead, and prints what that gave, whether huge pages were asked for, and
 * whether the memory has become shared.
 */
// ctest: PROGRAM
#include <stdio.h>

#include "tests/rig/rig.h"

static bool any_mapping_wants_huge_pages(void)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	bool found = false;
	char line[4096];

	assert_non_null(smaps);
	while (fgets(line, sizeof(line), smaps))
		found |= strstr(line, "VmFlags:") && strstr(line, " hg");
	fclose(smaps);
	return found;
}

static bool is_shared(const void *memory)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	bool shared = false;
	char line[4096], mode[5];
	void *start, *end;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps))
		if (sscanf(line, "%p-%p %4s", &start, &end, mode) == 3)
			shared |= start <= memory && memory < end && mode[3] == 's';
	fclose(maps);
	return shared;
}

int main(int argc, char **argv)
{
	struct end *a = open_pair();
	size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) << 20 : 0;
	void *memory = size ? map_pages(size) : NULL;
	int result;

	if (size)
		result = ibv_reg_mr(a->pd, memory, size, ALL_ACCESS) ? 0 : errno;
	else
		result = post_one(a, IBV_WR_RDMA_WRITE, sge_in(a->mr, BUFFER_SIZE - 4, 8));
	printf("{\"id\": \"program\", \"result\": %d, \"huge\": %d, \"shared\": %d}\n", result,
	       any_mapping_wants_huge_pages(), is_shared(memory));
	return 0;
}
