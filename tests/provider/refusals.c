// SPDX-License-Identifier: MIT
/* Calls that the device refuses, each beside the nearest call that it accepts. */
// ctest: ON host shim rxe0 LIBRARIES stand-in
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/vendors/stand_in.h"

#define PAGE ((size_t)getpagesize())
#define MIB (1 << 20)
#define STAND_IN .devices = "host"
#define DEVICES .devices = "shim rxe0"

static void assert_refused(const void *object, int error)
{
	assert_int_equal(errno, error);
	assert_null(object);
}

static void limit_locked_memory(rlim_t bytes)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct capabilities[2];

	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes }), 0);
	assert_int_equal(syscall(SYS_capget, &header, capabilities), 0);
	capabilities[0].effective &= ~(1U << CAP_IPC_LOCK);
	assert_int_equal(syscall(SYS_capset, &header, capabilities), 0);
}

static void registration_over_the_memlock_limit(void)
{
	struct end *a;

	/*
	 * Before the device is opened: the kernel refuses commands once credentials have
	 * changed.
	 */
	limit_locked_memory(MIB);
	a = open_pair();
	must_register(a, map_pages(MIB), MIB / 2, 0);
	expect_nothing();
	assert_refused(ibv_reg_mr(a->pd, map_pages(MIB), MIB / 2, 0), ENOMEM);
	expect("info", "mr-memlock",
	       "needs 512 KiB, and 576 KiB are pinned already: together that is "
	       "over RLIMIT_MEMLOCK of 1024 KiB");
}

static void queue_over_the_memlock_limit(void)
{
	struct end *a = open_pair();

	limit_locked_memory(65536);
	stand_in.refuse_with = ENOMEM;
	assert_refused(ibv_create_cq(a->context, 4096, NULL, NULL, 0), ENOMEM);
	expect("info", "mr-memlock",
	       "LimitMEMLOCK=infinity in a systemd unit, --ulimit memlock=-1");
}

static void range_with_a_hole(void)
{
	struct end *a = open_pair();
	char *memory = map_pages(3 * PAGE);

	assert_int_equal(munmap(memory + PAGE, PAGE), 0);
	must_register(a, memory, PAGE, ALL_ACCESS);
	assert_refused(ibv_reg_mr(a->pd, memory + 8, 2 * PAGE, ALL_ACCESS), EFAULT);
	expect("error", "mr-unmapped", "not mapped at %p, %zu bytes in", memory + PAGE, PAGE - 8);
}

static void addresses_that_may_be_a_gpus_are_info(void)
{
	struct end *a = open_pair();
	char *reserved = map_pages(PAGE);

	assert_int_equal(mprotect(reserved, PAGE, PROT_NONE), 0);
	assert_refused(ibv_reg_mr(a->pd, reserved, PAGE, ALL_ACCESS), EFAULT);
	expect("info", "mr-unmapped", "PROT_NONE");
	assert_refused(ibv_reg_mr(a->pd, NULL, PAGE, ALL_ACCESS), EFAULT);
	expect("info", "mr-unmapped", "not mapped at 0x0");
}

static void write_access_to_read_only_memory(void)
{
	struct end *a = open_pair();
	char *memory = map_pages(2 * PAGE);

	assert_int_equal(mprotect(memory + PAGE, PAGE, PROT_READ), 0);
	must_register(a, memory, 2 * PAGE, IBV_ACCESS_REMOTE_READ);
	assert_refused(ibv_reg_mr(a->pd, memory, 2 * PAGE, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	expect("info", "mr-readonly", "at %p is read-only", memory + PAGE);
}

static void remote_write_without_local_write(void)
{
	struct end *a = open_pair();

	must_register(a, a->buffer, 64, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE);
	assert_refused(ibv_reg_mr(a->pd, a->buffer, 64, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	expect("error", "mr-access", "REMOTE_WRITE, which needs IBV_ACCESS_LOCAL_WRITE");
}

static void probe_for_on_demand_paging_is_info(void)
{
	assert_null(ibv_reg_mr(open_pair()->pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND));
	expect("info", "mr-access", "on-demand paging");
}

static void iova_at_another_page_offset(void)
{
	struct end *a = open_pair();

	assert_non_null(ibv_reg_mr_iova(a->pd, a->buffer + 64, 64, 0x100040, 0));
	assert_refused(ibv_reg_mr_iova(a->pd, a->buffer + 64, 64, 0x100000, 0), EINVAL);
	expect("error", "mr-no-page-size",
	       "iova 0x100000 lies 0x0 into its page, but address %p lies 0x40", a->buffer + 64);
}

static void lengths_that_no_device_takes(void)
{
	struct end *a = open_pair();

	assert_refused(ibv_reg_mr(a->pd, a->buffer, 0, 0), EINVAL);
	expect("info", "mr-limit", "the length is 0");
	assert_refused(ibv_reg_mr(a->pd, a->buffer, -16, 0), EINVAL);
	expect("info", "mr-limit", "the length");
}

static void more_mrs_than_the_device_has(void)
{
	struct end *a;

	stand_in.max_mr = 2;
	a = open_pair();
	must_register(a, a->buffer, 64, 0);
	stand_in.refuse_with = ENOMEM;
	assert_refused(ibv_reg_mr(a->pd, a->buffer, 64, 0), ENOMEM);
	expect("info", "mr-limit", "holds 2 MRs, and the device's max_mr is 2");
	assert_null(ibv_reg_mr(a->pd, a->buffer, 1ULL << 41, 0));
	expect("info", "mr-limit", "over the device's max_mr_size");
}

/* Splits a mapping until no more can be had. */
static void use_up_mappings(void)
{
	FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
	size_t limit = 0, page = 0;
	char *memory;

	assert_int_equal(fscanf(file, "%zu", &limit), 1);
	fclose(file);
	if (limit > 100000)
		skip_scenario("vm.max_map_count is too large to reach");
	memory = mmap(NULL, 2 * limit * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (!mprotect(memory + page * PAGE, PAGE, PROT_READ))
		page += 2;
}

static void fork_protection_runs_out_of_mappings(void)
{
	struct end *a;
	char *memory = map_pages(8 * PAGE);

#ifdef __SANITIZE_ADDRESS__
	skip_scenario("the sanitizer cannot run without new mappings");
#endif
	assert_int_equal(ibv_fork_init(), 0);
	if (ibv_is_fork_initialized() != IBV_FORK_ENABLED)
		skip_scenario("this libibverbs leaves fork protection to the kernel");
	a = open_pair();
	must_register(a, memory + PAGE, PAGE, 0);
	use_up_mappings();
	assert_null(ibv_reg_mr(a->pd, memory + 4 * PAGE, PAGE, 0));
	expect("info", "mr-limit", "vm.max_map_count is");
}

static void translation_budget_runs_out(void)
{
	struct end *a = open_pair();
	char *memory = map_pages(8 * MIB);

	/* Every other page is touched first, so that these do not lie together. */
	assert_int_equal(madvise(memory, 8 * MIB, MADV_NOHUGEPAGE), 0);
	for (size_t page = 0; page < 8 * MIB / PAGE; page += 2)
		memory[page * PAGE] = 1;
	must_register(a, memory, 64 * PAGE, ALL_ACCESS);
	assert_refused(ibv_reg_mr(a->pd, memory, 100 * PAGE, ALL_ACCESS), ENOMEM);
	expect("info", "mr-entries", "needs 100 entries");
}

static void unexplained_enomem_on_a_nic_points_to_entries(void)
{
	struct end *a = open_pair();

	stand_in.refuse_with = ENOMEM;
	assert_refused(ibv_reg_mr(a->pd, a->buffer, 2 * PAGE, 0), ENOMEM);
	expect("info", "mr-entries", "needs up to 2");
}

static struct ibv_qp *create_with(const struct end *a, struct ibv_qp_cap cap)
{
	return ibv_create_qp(a->pd, &(struct ibv_qp_init_attr){ .send_cq = a->send_cq,
								.recv_cq = a->recv_cq,
								.cap = cap,
								.qp_type = IBV_QPT_RC });
}

static void queues_over_the_devices_caps(void)
{
	struct end *a = open_pair();
	struct ibv_device_attr device;

	assert_int_equal(ibv_query_device(a->context, &device), 0);
	assert_non_null(
		create_with(a, (struct ibv_qp_cap){ 1, 1, device.max_sge, device.max_sge, 0 }));
	assert_refused(create_with(a, (struct ibv_qp_cap){ device.max_qp_wr + 1, 1, 1, 1, 0 }),
		       EINVAL);
	expect("info", "qp-cap", "cap.max_send_wr is %d, over the device's max_qp_wr of %d",
	       device.max_qp_wr + 1, device.max_qp_wr);
	assert_refused(create_with(a, (struct ibv_qp_cap){ 1, 1, 1, device.max_sge + 1, 0 }),
		       EINVAL);
	expect("info", "qp-cap", "cap.max_recv_sge");
	assert_refused(create_with(a, (struct ibv_qp_cap){ 1, 1, 1, 1, MIB }), EINVAL);
	expect("info", "qp-cap", "cap.max_inline_data");
	assert_null(ibv_create_cq(a->context, device.max_cqe + 1, NULL, NULL, 0));
	expect("info", "qp-cap", "max_cqe");
	assert_null(ibv_create_srq(a->pd, &(struct ibv_srq_init_attr){ .attr = { 1, 1000, 0 } }));
	expect("info", "qp-cap", "max_srq_sge");
}

static void transition_that_does_not_exist(void)
{
	struct end *a = open_pair(.unconnected = true);

	assert_int_equal(move_to(a, IBV_QPS_RTS), EINVAL);
	expect("error", "qp-modify", "in RESET, and there is no transition from there to RTS");
	connect_pair(a);
}

static void missing_and_extra_attributes(void)
{
	struct end *a = open_pair(.unconnected = true);
	struct ibv_qp_attr attr;
	int mask = attributes_for(a, IBV_QPS_INIT, &attr);

	assert_int_equal(ibv_modify_qp(a->qp, &attr,
				       (mask & ~IBV_QP_PKEY_INDEX) | IBV_QP_SQ_PSN | IBV_QP_QKEY),
			 EINVAL);
	expect("error", "qp-modify",
	       "an RC QP from RESET to INIT\\nmissing: IBV_QP_PKEY_INDEX\\n"
	       "not allowed: IBV_QP_QKEY | IBV_QP_SQ_PSN");
	attr.port_num = 0;
	assert_int_equal(ibv_modify_qp(a->qp, &attr, mask), EINVAL);
	expect("error", "qp-modify", "port_num is 0");
}

static void roce_address_without_a_good_gid(void)
{
	struct end *a = open_pair(.unconnected = true);
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(a->context, 1, &port), 0);
	assert_int_equal(move_to(a, IBV_QPS_INIT), 0);
	a->attr.ah_attr.is_global = 0;
	assert_int_not_equal(move_to(a, IBV_QPS_RTR), 0);
	expect("error", "qp-modify", "RoCE, which needs a GRH");
	a->attr.ah_attr.is_global = 1;
	a->attr.ah_attr.grh.sgid_index = 200;
	assert_int_not_equal(move_to(a, IBV_QPS_RTR), 0);
	expect(port.gid_tbl_len > 200 ? "info" : "error", "qp-modify", "sgid_index is 200");
}

static void range_past_the_end_of_its_file(void)
{
	struct end *a = open_pair();
	int fd = memfd_create("store", 0);
	char *memory;

	assert_int_equal(ftruncate(fd, 5 * PAGE), 0);
	memory = mmap(NULL, 8 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, PAGE);
	close(fd);
	must_register(a, memory + PAGE, 3 * PAGE, ALL_ACCESS);
	assert_refused(ibv_reg_mr(a->pd, memory + PAGE, 6 * PAGE, ALL_ACCESS), EFAULT);
	expect("error", "mr-unmapped",
	       "past the end of /memfd:store (deleted), %zu bytes in: it needs the file to be %zu "
	       "bytes long, but the file ends at or before %zu",
	       3 * PAGE, 8 * PAGE, 5 * PAGE);
}

static void attributes_out_of_range(void)
{
	struct end *a = open_pair(.unconnected = true);

	/* rxe takes any index. */
	if (!on_device("rxe0")) {
		a->attr.pkey_index = 999;
		assert_int_equal(move_to(a, IBV_QPS_INIT), EINVAL);
		expect("error", "qp-modify", "pkey_index is 999");
	}
	a->attr.pkey_index = 0;
	assert_int_equal(move_to(a, IBV_QPS_INIT), 0);
	a->attr.path_mtu = 200;
	assert_int_equal(move_to(a, IBV_QPS_RTR), EINVAL);
	expect("error", "qp-modify", "path_mtu is 200, which is no enum ibv_mtu");
	a->attr.path_mtu = IBV_MTU_1024;
	assert_int_equal(move_to(a, IBV_QPS_RTR), 0);
	a->attr.timeout = 32;
	assert_int_equal(move_to(a, IBV_QPS_RTS), EINVAL);
	expect("error", "qp-modify", "timeout is 32, but it goes up to 31");
	a->attr.timeout = 31;
	assert_int_equal(move_to(a, IBV_QPS_RTS), 0);
}

static void ah_without_a_good_gid(void)
{
	struct end *a = open_pair();
	struct ibv_ah_attr good = own_route(a->context), bad = good;

	assert_non_null(ibv_create_ah(a->pd, &good));
	bad.is_global = 0;
	assert_refused(ibv_create_ah(a->pd, &bad), EINVAL);
	expect("error", "call-refused", "RoCE, which needs a GRH");
	bad = good;
	bad.port_num = 0;
	assert_refused(ibv_create_ah(a->pd, &bad), EINVAL);
	expect("error", "call-refused", "port_num is 0");
}

static void queries_past_the_end_are_info(void)
{
	struct ibv_context *context = open_device();
	struct ibv_port_attr port;
	union ibv_gid gid;
	__be16 pkey;

	assert_int_not_equal(ibv_query_port(context, 0, &port), 0);
	expect("info", "call-refused", "port_num is 0");
	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	assert_int_equal(ibv_query_gid(context, 1, port.gid_tbl_len - 1, &gid), 0);
	assert_int_not_equal(ibv_query_gid(context, 1, port.gid_tbl_len, &gid), 0);
	expect("info", "call-refused", "the GID table of port 1 has %d entries", port.gid_tbl_len);
	assert_int_not_equal(ibv_query_pkey(context, 1, port.pkey_tbl_len, &pkey), 0);
	expect("info", "call-refused", "the P_Key table");
	assert_null(ibv_open_device(NULL));
	expect("error", "call-refused", "the device is NULL");
}

static void cq_that_cannot_be(void)
{
	struct ibv_context *context = open_device();
	int vectors = context->num_comp_vectors;
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, vectors - 1);

	assert_refused(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
	expect("error", "call-refused", "cqe is 0");
	assert_refused(ibv_create_cq(context, 1, NULL, NULL, vectors), EINVAL);
	expect("info", "call-refused", "comp_vector is %d", vectors);
	assert_null(ibv_create_cq(context, 1, NULL, ibv_create_comp_channel(open_device()), 0));
	expect("error", "call-refused", "channel belongs to another context");
	assert_int_equal(ibv_resize_cq(cq, INT32_MAX), EINVAL);
	expect("info", "qp-cap", "max_cqe");
	assert_int_equal(ibv_resize_cq(cq, 64), 0);
}

static void qp_that_cannot_be(void)
{
	struct end *a = open_pair();
	struct ibv_qp_init_attr attr = { .send_cq = a->send_cq, .cap = { 1, 1, 1, 1 } };

	assert_null(ibv_create_qp(a->pd, &attr));
	expect("error", "call-refused", "qp_type is 0");
	attr.qp_type = IBV_QPT_RC;
	assert_null(ibv_create_qp(a->pd, &attr));
	expect("error", "call-refused", "recv_cq is NULL");
	attr.recv_cq = a->recv_cq;
	assert_non_null(ibv_create_qp(a->pd, &attr));
	attr.qp_type = IBV_QPT_RAW_PACKET;
	assert_null(ibv_create_qp(a->pd, &attr));
	expect("info", "call-refused", "ibv_create_qp");
}

static void srq_window_and_group_that_cannot_be(void)
{
	struct end *a = open_pair(.srq = true), *ud = open_pair(.type = IBV_QPT_UD);
	union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } }, single = { .raw = { 0xfe } };

	assert_null(ibv_create_srq(a->pd, &(struct ibv_srq_init_attr){ .attr = { 0, 1 } }));
	expect("error", "call-refused", "attr.max_wr is 0");
	assert_int_equal(ibv_modify_srq(a->srq, &(struct ibv_srq_attr){ 0, 0, 1 }, IBV_SRQ_LIMIT),
			 0);
	assert_int_equal(ibv_modify_srq(a->srq, &(struct ibv_srq_attr){ 0, 0, 999 }, IBV_SRQ_LIMIT),
			 EINVAL);
	expect("error", "call-refused", "srq_limit is 999");
	assert_null(ibv_alloc_mw(a->pd, 3));
	expect("error", "call-refused", "type is 3");
	assert_int_equal(ibv_attach_mcast(a->qp, &group, 0), EINVAL);
	expect("error", "call-refused", "the QP is RC");
	assert_int_equal(ibv_attach_mcast(ud->qp, &single, 0), EINVAL);
	expect("error", "call-refused", "fe00:: is no multicast address");
	assert_int_equal(ibv_attach_mcast(ud->qp, &group, 0), 0);
	assert_int_not_equal(ibv_destroy_qp(ud->qp), 0);
	expect("info", "object-busy", "still attached to 1 multicast group");
	assert_int_equal(ibv_detach_mcast(ud->qp, &group, 0), 0);
	assert_int_equal(ibv_destroy_qp(ud->qp), 0);
}

static void refusal_without_a_known_cause_says_what_its_errno_means(void)
{
	struct end *a = open_pair();

	stand_in.refuse_with = EIO;
	assert_refused(ibv_reg_mr(a->pd, a->buffer, 64, 0), EIO);
	expect("info", "call-refused", "EIO: the device has been removed or reset");
}

static const struct scenario scenarios[] = {
	SCENARIO(registration_over_the_memlock_limit, DEVICES, .options = "shim-memlock=1"),
	SCENARIO(queue_over_the_memlock_limit, STAND_IN),
	SCENARIO(range_with_a_hole, DEVICES),
	SCENARIO(addresses_that_may_be_a_gpus_are_info, DEVICES),
	SCENARIO(write_access_to_read_only_memory, DEVICES),
	SCENARIO(remote_write_without_local_write, DEVICES),
	SCENARIO(probe_for_on_demand_paging_is_info, DEVICES),
	SCENARIO(iova_at_another_page_offset, DEVICES),
	SCENARIO(lengths_that_no_device_takes, DEVICES),
	SCENARIO(more_mrs_than_the_device_has, STAND_IN),
	SCENARIO(fork_protection_runs_out_of_mappings, DEVICES),
	SCENARIO(translation_budget_runs_out, .devices = "shim", .options = "shim-entries=128"),
	SCENARIO(unexplained_enomem_on_a_nic_points_to_entries, STAND_IN),
	SCENARIO(queues_over_the_devices_caps, DEVICES),
	SCENARIO(transition_that_does_not_exist, DEVICES),
	SCENARIO(missing_and_extra_attributes, DEVICES),
	SCENARIO(roce_address_without_a_good_gid, DEVICES),
	SCENARIO(range_past_the_end_of_its_file, DEVICES),
	SCENARIO(attributes_out_of_range, DEVICES),
	SCENARIO(ah_without_a_good_gid, DEVICES),
	SCENARIO(queries_past_the_end_are_info, DEVICES),
	SCENARIO(cq_that_cannot_be, DEVICES),
	SCENARIO(qp_that_cannot_be, DEVICES),
	SCENARIO(srq_window_and_group_that_cannot_be, DEVICES),
	SCENARIO(refusal_without_a_known_cause_says_what_its_errno_means, STAND_IN),
};

SCENARIO_MAIN(scenarios)
