// SPDX-License-Identifier: MIT
/* A sender whose copies are hindered: by seccomp, a peer that is not dumpable, or a full heap. */
// ctest: ON shim shim:mlx5 SANDBOX FLAGS --no-checks
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/rig/rig.h"

static void filter_writes(uint32_t action)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void forbid_copies(void)
{
	filter_writes(SECCOMP_RET_ERRNO | EPERM);
}

static void shut_procfs(void)
{
	assert_int_equal(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), 0);
}

static void offer_a_receive(struct end *end, int link)
{
	struct address address = end_address(end);

	send_all(link, &address, sizeof(address));
	receive_all(link, &end->remote, sizeof(end->remote));
	receive_at(end, 0, 1024);
	meet(link);
}

/* A datagram, which EFA has too. */
static struct end *join_by_datagrams(int link)
{
	struct end *end = open_pair(.type = IBV_QPT_UD);

	offer_a_receive(end, link);
	return end;
}

static void send_under_seccomp(int link, void *arg)
{
	struct end *end;

	forbid_copies();
	end = join_by_datagrams(link);
	end->buffer[0] = 'x';
	post_at(end, IBV_WR_SEND, 0, 64);
	await_success(end->send_cq);
}

static void a_forbidden_copy_goes_as_a_packet(void)
{
	int link;
	pid_t child = spawn(send_under_seccomp, NULL, &link);
	struct end *end = join_by_datagrams(link);

	await_exit(child);
	await_success(end->recv_cq);
	assert_int_equal(end->buffer[GRH_SIZE], 'x');
}

static void a_forbidden_copy_goes_as_a_packet_on_efa(void)
{
	setenv("VG_DEVICE", "shim:efa", 1);
	a_forbidden_copy_goes_as_a_packet();
}

/* So many of mlx5's smallest receives fill a page. */
#define PLACES 256

/* How a receive is read depends on where it lies. Only a process's first datagram reads one. */
static void a_forbidden_copy_hides_no_receive(void)
{
	struct end *end = open_pair(.type = IBV_QPT_UD, .depth = PLACES, .max_sge = 1);

	for (int i = 0; i < PLACES; i++) {
		int link;
		pid_t child = spawn(send_under_seccomp, NULL, &link);

		offer_a_receive(end, link);
		await_exit(child);
		await_success(end->recv_cq);
		close(link);
	}
}

static void send_nothing_under_seccomp(int link, void *arg)
{
	bool late = *(bool *)arg;
	struct end end;

	if (!late)
		forbid_copies();
	end_join(&end, link);
	if (late)
		forbid_copies();
	shut_procfs();
	meet(link);
	post_at(&end, IBV_WR_SEND, 0, 0);
	await_success(end.send_cq);
}

/* It has no byte whose copy could be refused, but on mlx5 its completion is a copy. */
static void receive_nothing(bool late)
{
	struct end end;
	int link;
	pid_t child = spawn(send_nothing_under_seccomp, &late, &link);

	end_join(&end, link);
	receive_at(&end, 0, 64);
	meet(link);
	await_exit(child);
	assert_int_equal(await_success(end.recv_cq).byte_len, 0);
	end_close(&end);
}

static void a_forbidden_copy_loses_no_empty_message(void)
{
	receive_nothing(false);
}

static void a_late_sandbox_loses_no_empty_message(void)
{
	receive_nothing(true);
}

static void send_before_and_under_seccomp(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	meet(link);
	post_at(&end, IBV_WR_SEND, 0, 64);
	await_success(end.send_cq);
	forbid_copies();
	shut_procfs();
	post_at(&end, IBV_WR_SEND, 0, 64);
	await_success(end.send_cq);
}

/* The sender maps a sealed memfd, so the bytes need no system call. */
static void a_sandbox_loses_no_message_into_shared_memory(void)
{
	struct end end;
	int link, fd = memfd_create("receives", MFD_ALLOW_SEALING);
	pid_t child = spawn(send_before_and_under_seccomp, NULL, &link);
	struct ibv_mr *mr;
	void *shared;

	assert_int_equal(ftruncate(fd, BUFFER_SIZE), 0);
	assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), 0);
	shared = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	end_join(&end, link);
	mr = must_register(&end, shared, BUFFER_SIZE, IBV_ACCESS_LOCAL_WRITE);
	for (int i = 0; i < 2; i++)
		assert_int_equal(post_receive(&end, i, sge_in(mr, 0, 64)), 0);
	meet(link);
	await_exit(child);
	for (int i = 0; i < 2; i++)
		assert_int_equal(await_success(end.recv_cq).wr_id, i);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	end_close(&end);
}

static void send_too_much_under_seccomp(int link, void *arg)
{
	struct end end;

	forbid_copies();
	end_join(&end, link);
	shut_procfs();
	meet(link);
	post_at(&end, IBV_WR_SEND, 0, 128);
	await_status(end.send_cq, IBV_WC_REM_INV_REQ_ERR);
}

static void a_forbidden_copy_loses_no_error(void)
{
	struct end end;
	int link;
	pid_t child = spawn(send_too_much_under_seccomp, NULL, &link);

	end_join(&end, link);
	receive_at(&end, 0, 64);
	receive_at(&end, 64, 64);
	meet(link);
	await_exit(child);
	await_status(end.recv_cq, IBV_WC_LOC_LEN_ERR);
	await_status(end.recv_cq, IBV_WC_WR_FLUSH_ERR);
	expect("error", "recv-size", "holds 64 bytes");
	end_close(&end);
}

static void read_under_seccomp(int link, void *arg)
{
	struct end end;

	filter_writes(SECCOMP_RET_KILL_PROCESS);
	end_join(&end, link);
	meet(link);
	post_at(&end, IBV_WR_RDMA_READ, 0, 64);
	await_success(end.send_cq);
	assert_int_equal(end.buffer[0], 'x');
}

static void a_reader_is_not_killed_for_a_write(void)
{
	struct end end;
	int link;
	pid_t child = spawn(read_under_seccomp, NULL, &link);

	end_join(&end, link);
	end.buffer[0] = 'x';
	meet(link);
	await_exit(child);
	end_close(&end);
}

static void read_too_far_under_seccomp(int link, void *arg)
{
	struct end end;

	filter_writes(SECCOMP_RET_KILL_PROCESS);
	end_join(&end, link);
	meet(link);
	end.remote.addr += ROOMY_SIZE;
	post_at(&end, IBV_WR_RDMA_READ, 0, 64);
	await_status(end.send_cq, IBV_WC_REM_ACCESS_ERR);
}

static void a_refused_reader_is_not_killed_for_a_flush(void)
{
	struct end end;
	int link;
	pid_t child = spawn(read_too_far_under_seccomp, NULL, &link);

	end_join(&end, link);
	receive_at(&end, 0, 64);
	meet(link);
	await_exit(child);
	await_status(end.recv_cq, IBV_WC_WR_FLUSH_ERR);
	expect("error", "remote-bounds", "64 bytes past the end");
	end_close(&end);
}

static void invalidate_under_seccomp(int link, void *arg)
{
	struct ibv_send_wr wr;
	struct end end;

	forbid_copies();
	end_join(&end, link);
	wr = request(&end, IBV_WR_SEND_WITH_INV, NULL, 0);
	receive_all(link, &wr.invalidate_rkey, sizeof(wr.invalidate_rkey));
	must_post(&end, wr);
	await_success(end.send_cq);
}

/* The message is sent twice, and the second time must still find its window. */
static void a_forbidden_copy_fails_no_invalidation(void)
{
	struct ibv_send_wr bind;
	struct ibv_mr *mr;
	struct ibv_mw *mw;
	struct end end;
	int link;
	pid_t child = spawn(invalidate_under_seccomp, NULL, &link);

	end_join(&end, link);
	mr = must_register(&end, end.buffer, 64, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	mw = ibv_alloc_mw(end.pd, IBV_MW_TYPE_2);
	assert_non_null(mw);
	bind = request(&end, IBV_WR_BIND_MW, NULL, 0);
	bind.bind_mw.mw = mw;
	bind.bind_mw.rkey = ibv_inc_rkey(mw->rkey);
	bind.bind_mw.bind_info =
		(struct ibv_mw_bind_info){ mr, (uintptr_t)end.buffer, 64, IBV_ACCESS_REMOTE_READ };
	must_post(&end, bind);
	await_success(end.send_cq);
	receive_at(&end, 0, 64);
	send_all(link, &bind.bind_mw.rkey, sizeof(bind.bind_mw.rkey));
	await_exit(child);
	assert_int_equal(await_success(end.recv_cq).invalidated_rkey, bind.bind_mw.rkey);
	assert_int_equal(ibv_dealloc_mw(mw), 0);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	end_close(&end);
}

#define STREAM_LENGTH 60

static void send_a_stream(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	meet(link);
	for (int i = 0; i < STREAM_LENGTH; i++) {
		end.buffer[0] = i;
		post_at(&end, IBV_WR_SEND, 0, 1);
		await_success(end.send_cq);
	}
	end_close(&end);
}

static void lock_down_in_a_stream(int unused, void *arg)
{
	struct end end;
	int link;
	pid_t child = spawn(send_a_stream, NULL, &link);

	end_join(&end, link);
	for (int i = 0; i < STREAM_LENGTH; i++)
		receive_at(&end, i, 1);
	meet(link);
	for (int i = 0; i < STREAM_LENGTH; i++) {
		assert_int_equal(await_success(end.recv_cq).wr_id, i);
		assert_int_equal(end.buffer[i], i);
		if (i == *(int *)arg)
			shut_procfs();
	}
	await_exit(child);
	end_close(&end);
}

/* That also ends the right to copy, between any two of the copies that a message takes. */
static void a_receiver_that_stops_being_dumpable_loses_nothing(void)
{
	for (int round = 0; round < 30; round++) {
		int link;

		await_exit(spawn(lock_down_in_a_stream, &round, &link));
		close(link);
	}
}

static void exhaust_heap(void)
{
	static void *volatile block;

	assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){ 1, 1 }), 0);
	for (int i = 0; i < 1 << 16 && (!i || block); i++)
		block = malloc(1024);
	assert_null(block);
}

static void send_without_heap(int link, void *arg)
{
	struct end *end = join_by_datagrams(link);

	for (int i = 0; i < PLACES; i++) {
		post_at(end, IBV_WR_SEND, 0, 64);
		await_success(end->send_cq);
		if (!i)
			exhaust_heap();
	}
}

static void a_sender_out_of_memory_loses_no_datagram(void)
{
	struct end *end;
	pid_t child;
	int link;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	skip_scenario("a sanitizer ends a program whose heap is full");
#endif
	child = spawn(send_without_heap, NULL, &link);
	end = open_pair(.type = IBV_QPT_UD, .depth = PLACES, .recv_cq_size = PLACES, .max_sge = 1);
	for (int i = 1; i < PLACES; i++)
		receive_at(end, 0, 1024);
	offer_a_receive(end, link);
	await_exit(child);
	for (int i = 0; i < PLACES; i++)
		assert_int_equal(await_success(end->recv_cq).byte_len, GRH_SIZE + 64);
}

static const struct scenario scenarios[] = {
	SCENARIO(a_forbidden_copy_goes_as_a_packet),
	SCENARIO(a_forbidden_copy_goes_as_a_packet_on_efa, .options = "device=shim:efa"),
	SCENARIO(a_forbidden_copy_hides_no_receive, .devices = "shim:mlx5"),
	SCENARIO(a_forbidden_copy_loses_no_empty_message),
	SCENARIO(a_late_sandbox_loses_no_empty_message),
	SCENARIO(a_sandbox_loses_no_message_into_shared_memory),
	SCENARIO(a_forbidden_copy_loses_no_error, .devices = "shim:mlx5"),
	SCENARIO(a_reader_is_not_killed_for_a_write),
	SCENARIO(a_refused_reader_is_not_killed_for_a_flush),
	SCENARIO(a_forbidden_copy_fails_no_invalidation),
	SCENARIO(a_receiver_that_stops_being_dumpable_loses_nothing),
	SCENARIO(a_sender_out_of_memory_loses_no_datagram),
};

SCENARIO_MAIN(scenarios)
