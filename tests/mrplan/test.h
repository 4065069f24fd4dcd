/* SPDX-License-Identifier: MIT */
/* What the tests of page sizes share. */
#ifndef TESTS_MRPLAN_TEST_H
#define TESTS_MRPLAN_TEST_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "libmrplan/mrplan.h"
#include "util/compiler.h"

#define K(n) ((uint64_t)(n) << 10)
#define M(n) ((uint64_t)(n) << 20)
#define G(n) ((uint64_t)(n) << 30)
#define SIZES_4K_TO_2G UINT64_C(0xfffff000)

#define DMA_LIST(array) (&(struct mrplan_dma_list){ array, ARRAY_SIZE(array) })

/* splitmix64: the same numbers from a seed with any libc. */
static inline uint64_t next_random(uint64_t *seed)
{
	uint64_t z = (*seed += UINT64_C(0x9e3779b97f4a7c15));

	z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
	return z ^ (z >> 31);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	return next_random(seed) % bound;
}

static inline struct mrplan_plan must_select(const struct mrplan_request *request,
					     const struct mrplan_dma_list *list)
{
	struct mrplan_plan plan;

	assert_int_equal(mrplan_select(request, list, &plan, sizeof(plan)), 0);
	return plan;
}

static inline void assert_blocks(const struct mrplan_request *request,
				 const struct mrplan_dma_list *list, uint64_t page_size,
				 const uint64_t *expected, size_t count)
{
	struct mrplan_iter iter;
	uint64_t block = 0;

	assert_int_equal(mrplan_iter_init(&iter, request, list, page_size), 0);
	for (size_t i = 0; i < count; i++) {
		assert_true(mrplan_iter_next(&iter, &block));
		assert_int_equal(block, expected[i]);
	}
	assert_false(mrplan_iter_next(&iter, &block));
}

#endif
