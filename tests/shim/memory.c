// SPDX-License-Identifier: MIT
/* Registered memory on the shim. Needs shim-entries=1024 and shim-memlock=1. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "kernel-headers/verbguard_shim.h"
#include "rig.h"

#define BUDGET 1024

static struct verbguard_shim_device query(const struct end *end)
{
	struct verbguard_shim_device device = { .version = VERBGUARD_SHIM_ABI_VERSION };

	assert_int_equal(ioctl(end->context->cmd_fd, VERBGUARD_SHIM_QUERY_DEVICE, &device), 0);
	return device;
}

static void another_version_is_refused(void **state)
{
	struct verbguard_shim_device device = { .version = VERBGUARD_SHIM_ABI_VERSION + 1 };
	int fd = ((struct pair *)*state)->a.context->cmd_fd;

	assert_int_equal(ioctl(fd, VERBGUARD_SHIM_QUERY_DEVICE, &device), -1);
	assert_int_equal(errno, EPROTO);
	assert_int_equal(device.version, VERBGUARD_SHIM_ABI_VERSION);
}

/* One entry each, whatever the memory is made of. Returns how many there was room for. */
static int register_until_refused(struct end *end, struct ibv_mr **mrs)
{
	int count = 0;

	while (count <= BUDGET && (mrs[count] = ibv_reg_mr(end->pd, end->buffer, 64, 0)))
		count++;
	assert_int_equal(errno, ENOMEM);
	return count;
}

static void deregister(struct ibv_mr **mrs, int count)
{
	while (count--)
		assert_int_equal(ibv_dereg_mr(mrs[count]), 0);
}

static void use_up_the_budget(int link, void *arg)
{
	struct ibv_mr *mrs[BUDGET + 1];
	struct end end;

	end_open(&end);
	register_until_refused(&end, mrs);
	meet(link);
	pause();
}

static void the_budget_is_shared_and_comes_back_from_the_dead(void **state)
{
	struct end *end = &((struct pair *)*state)->a;
	uint64_t used = query(end).entries_used;
	struct ibv_mr *mrs[BUDGET + 1];
	int link;
	pid_t child = spawn(use_up_the_budget, NULL, &link);

	meet(link);
	assert_int_equal(register_until_refused(end, mrs), 0);
	assert_int_equal(query(end).entries_limit, BUDGET);
	assert_int_equal(query(end).refused_entries, 1);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(register_until_refused(end, mrs), BUDGET - used);
	deregister(mrs, BUDGET - used);
	assert_int_equal(query(end).entries_used, used);
}

static void an_mr_is_charged_its_blocks(void **state)
{
	struct end *end = &((struct pair *)*state)->a;
	struct verbguard_shim_mr chosen = { .version = VERBGUARD_SHIM_ABI_VERSION };
	uint64_t used = query(end).entries_used;
	struct ibv_mr *mr = ibv_reg_mr(end->pd, end->buffer, 3 * (size_t)getpagesize(), 0);

	chosen.lkey = mr->lkey;
	assert_int_equal(ioctl(end->context->cmd_fd, VERBGUARD_SHIM_QUERY_MR, &chosen), 0);
	assert_in_range(chosen.block_count, 1, 3);
	assert_true(chosen.block_count << chosen.page_shift >= mr->length);
	assert_int_equal(query(end).entries_used, used + chosen.block_count);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	assert_int_equal(ioctl(end->context->cmd_fd, VERBGUARD_SHIM_QUERY_MR, &chosen), -1);
	assert_int_equal(errno, ENOENT);
}

static void memlock_is_enforced_on_request(void **state)
{
	struct end *end = &((struct pair *)*state)->a;
	struct ibv_mr *mrs[BUDGET + 1];
	struct rlimit old, lower;

	getrlimit(RLIMIT_MEMLOCK, &old);
	lower = (struct rlimit){ query(end).pinned_bytes + 5ULL * getpagesize(), old.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &lower), 0);
	assert_int_equal(register_until_refused(end, mrs), 5);
	assert_int_equal(query(end).refused_entries, 0);
	deregister(mrs, 5);
	setrlimit(RLIMIT_MEMLOCK, &old);
}

/* New memory at the same address, which a transfer would reach if nothing stopped it. */
static void replace_second_page(struct end *end, bool discard)
{
	size_t page = getpagesize();

	if (discard)
		assert_int_equal(madvise(end->buffer + page, page, MADV_DONTNEED), 0);
	else
		assert_ptr_equal(mmap(end->buffer + page, page, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
				 end->buffer + page);
}

static void lose_a_page(int link, void *discard)
{
	size_t page = getpagesize();
	struct end end;

	end_join(&end, link);
	replace_second_page(&end, *(int *)discard);
	meet(link);
	meet(link);
	assert_int_equal(end.buffer[0], 1);
	assert_int_equal(end.buffer[page - 1] | end.buffer[page], 0);
	assert_int_equal(end.buffer[2 * page], 1);
	end_close(&end);
}

static void a_write_to_pages_that_went_fails_and_touches_nothing(void **state)
{
	for (int discard = 0; discard < 2; discard++) {
		size_t page = getpagesize();
		struct end end;
		int link;
		pid_t child = spawn(lose_a_page, &discard, &link);

		end_join(&end, link);
		memset(end.buffer, 1, 3 * page);
		meet(link);
		post_simple(&end, IBV_WR_RDMA_WRITE, 0, page - 1);
		post_simple(&end, IBV_WR_RDMA_WRITE, 2 * page, page);
		post_simple(&end, IBV_WR_RDMA_WRITE, page - 1, 2);
		expect(end.send_cq, IBV_WC_SUCCESS);
		expect(end.send_cq, IBV_WC_SUCCESS);
		expect(end.send_cq, IBV_WC_REM_ACCESS_ERR);
		meet(link);
		expect_success(child);
		end_close(&end);
	}
}

static void local_pages_that_went_fail_sends_and_receives(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	size_t page = getpagesize();

	replace_second_page(&pair->b, false);
	post_receive(&pair->b, page, 64);
	post_simple(&pair->a, IBV_WR_SEND, 0, 64);
	expect(pair->b.recv_cq, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(pair->b.buffer[page], 0);

	pair_connect(state, IBV_QPT_RC);
	post_simple(&pair->b, IBV_WR_RDMA_WRITE, page, 64);
	expect(pair->b.send_cq, IBV_WC_LOC_PROT_ERR);
}

static void memory_that_lost_its_rights_fails_without_a_crash(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	assert_int_equal(mprotect(pair->b.buffer, getpagesize(), PROT_READ), 0);
	post_simple(&pair->a, IBV_WR_RDMA_WRITE, 0, 64);
	expect(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);

	pair_connect(state, IBV_QPT_RC);
	post_simple(&pair->b, IBV_WR_RDMA_READ, 0, 64);
	expect(pair->b.send_cq, IBV_WC_LOC_PROT_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(another_version_is_refused),
		PAIR_TEST(the_budget_is_shared_and_comes_back_from_the_dead),
		PAIR_TEST(an_mr_is_charged_its_blocks),
		PAIR_TEST(memlock_is_enforced_on_request),
		cmocka_unit_test(a_write_to_pages_that_went_fails_and_touches_nothing),
		PAIR_TEST(local_pages_that_went_fail_sends_and_receives),
		PAIR_TEST(memory_that_lost_its_rights_fails_without_a_crash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
