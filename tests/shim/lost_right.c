// SPDX-License-Identifier: MIT
/* The right to copy ends at each step of a message in turn. On mlx5 a message takes many copies. */
// ctest: ON shim:mlx5 SANDBOX FLAGS --no-checks
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "tests/rig/rig.h"

/* More copies than a message takes, and than a refusal does. */
#define MESSAGE_STEPS 10
#define REFUSAL_STEPS 24
#define MESSAGES 24
#define POSTED 4
#define PLACE 128

/* What the sender does, and what happens to its copies once it is `armed`. */
static struct {
	struct end_options options;
	enum {
		ONE_FAILS,
		ALL_FAIL,
		WRITES_FAIL,
		KILLED_BEFORE_BYTE,
		KILLED_AFTER_BYTE
	} fault;
	int first;
} plan;
static _Atomic(bool) armed;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static void need_own_copies(void)
{
	skip_scenario("a sanitizer has its own process_vm_writev()");
}
#else
static void need_own_copies(void)
{
}

static bool fails(long number)
{
	static _Atomic(int) steps;
	int step = steps++;

	if (plan.fault == WRITES_FAIL)
		return number == SYS_process_vm_writev;
	return plan.fault == ONE_FAILS ? step == plan.first :
					 plan.fault == ALL_FAIL && step >= plan.first;
}

/* The only copy of one byte here is the one that hands a CQE over. */
static ssize_t copy(long number, pid_t pid, const struct iovec *local, unsigned long local_count,
		    const struct iovec *remote, unsigned long remote_count)
{
	bool hands_over = armed && number == SYS_process_vm_writev && remote->iov_len == 1;
	ssize_t size;

	if (armed && fails(number)) {
		errno = EPERM;
		return -1;
	}
	if (hands_over && plan.fault == KILLED_BEFORE_BYTE)
		raise(SIGKILL);
	size = syscall(number, pid, local, local_count, remote, remote_count, 0);
	if (hands_over && plan.fault == KILLED_AFTER_BYTE)
		raise(SIGKILL);
	return size;
}

/* The shim's calls come here. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
			 const struct iovec *remote, unsigned long remote_count,
			 unsigned long flags)
{
	return copy(SYS_process_vm_readv, pid, local, local_count, remote, remote_count);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long local_count,
			  const struct iovec *remote, unsigned long remote_count,
			  unsigned long flags)
{
	return copy(SYS_process_vm_writev, pid, local, local_count, remote, remote_count);
}
#endif

static struct address swap_addresses(const struct end *end, int link)
{
	struct address address = end_address(end);

	send_all(link, &address, sizeof(address));
	receive_all(link, &address, sizeof(address));
	return address;
}

static struct end *join(int link)
{
	struct end *end;

	plan.options.unconnected = true;
	end = open_pair_with(plan.options);
	assert_int_equal(move_to(end, IBV_QPS_INIT), 0);
	end_connect(end, swap_addresses(end, link));
	return end;
}

static void at_each_step(int steps, void (*receiver)(int unused, void *arg))
{
	for (plan.fault = ONE_FAILS; plan.fault <= ALL_FAIL; plan.fault++)
		for (plan.first = 0; plan.first < steps; plan.first++) {
			int link;

			await_exit(spawn(receiver, NULL, &link));
			close(link);
		}
}

/* By the time that it is armed, an SRQ's list no longer runs in the order of its entries. */
static void send_messages(int link, void *arg)
{
	struct end *end = join(link);

	for (int i = 0; i < MESSAGES; i++) {
		meet(link);
		armed = i >= MESSAGES - POSTED;
		end->buffer[0] = i + 1;
		post_at(end, IBV_WR_SEND, 0, 64);
		await_success(end->send_cq);
	}
	meet(link);
}

static void receive_messages(int unused, void *arg)
{
	struct ibv_srq_attr attr = { .srq_limit = POSTED - 1 };
	int link;
	pid_t child = spawn(send_messages, NULL, &link);
	struct end *end = join(link);

	for (size_t i = 0; i < POSTED; i++)
		receive_at(end, i * PLACE, PLACE);
	assert_true(!end->srq || !ibv_modify_srq(end->srq, &attr, IBV_SRQ_LIMIT));
	for (size_t i = 0; i < MESSAGES; i++) {
		meet(link);
		assert_int_equal(await_success(end->recv_cq).wr_id, i * PLACE);
		assert_int_equal(end->buffer[i * PLACE], i + 1);
		receive_at(end, (i + POSTED) * PLACE, PLACE);
	}
	meet(link);
	await_exit(child);
	/* It never held fewer than its limit, so that is still armed. */
	assert_true(!end->srq || !ibv_query_srq(end->srq, &attr));
	assert_int_equal(attr.srq_limit, POSTED - 1);
}

static void no_message_is_lost_with_an_srq(void)
{
	plan.options.srq = true;
	at_each_step(MESSAGE_STEPS, receive_messages);
}

static void no_unreliable_message_is_dropped(void)
{
	plan.options.type = IBV_QPT_UC;
	at_each_step(MESSAGE_STEPS, receive_messages);
}

static void send_too_much(int link, void *arg)
{
	struct end *end = join(link);

	meet(link);
	armed = true;
	post_at(end, IBV_WR_SEND, 0, 2 * PLACE);
	await_status(end->send_cq, IBV_WC_REM_INV_REQ_ERR);
}

static void receive_too_much(int unused, void *arg)
{
	int link;
	pid_t child = spawn(send_too_much, NULL, &link);
	struct end *end = join(link);

	receive_at(end, 0, PLACE);
	receive_at(end, PLACE, PLACE);
	meet(link);
	await_exit(child);
	assert_int_equal(await_status(end->recv_cq, IBV_WC_LOC_LEN_ERR).wr_id, 0);
	if (!end->srq)
		await_status(end->recv_cq, IBV_WC_WR_FLUSH_ERR);
	await_finding("error", "recv-size", "holds %d bytes", PLACE);
}

static void an_error_keeps_its_status(void)
{
	at_each_step(REFUSAL_STEPS, receive_too_much);
}

static void an_error_is_not_lost_with_an_srq(void)
{
	plan.options.srq = true;
	at_each_step(REFUSAL_STEPS, receive_too_much);
}

static void send_behind_reads(int link, void *arg)
{
	struct end *end = join(link);

	meet(link);
	armed = true;
	for (int i = 0; i < POSTED; i++) {
		struct ibv_send_wr send = request(end, IBV_WR_SEND, NULL, 0);
		struct request read;

		request_init(&read, end, IBV_WR_RDMA_READ, 0, 64);
		read.wr.next = &send;
		must_post(end, read.wr);
		await_success(end->send_cq);
		await_success(end->send_cq);
	}
}

static void a_send_that_overtakes_a_read_is_not_lost(void)
{
	struct end *end;
	pid_t child;
	int link;

	plan.fault = WRITES_FAIL;
	child = spawn(send_behind_reads, NULL, &link);
	end = join(link);
	for (int i = 0; i < POSTED; i++)
		receive_at(end, 0, PLACE);
	meet(link);
	await_exit(child);
	for (int i = 0; i < POSTED; i++)
		await_success(end->recv_cq);
}

static void send_a_datagram(int link, void *arg)
{
	struct end *end = open_pair(.type = IBV_QPT_UD);

	end->remote = swap_addresses(end, link);
	meet(link);
	armed = true;
	end->buffer[0] = plan.fault;
	post_at(end, IBV_WR_SEND, 0, 64);
	await_success(end->send_cq);
}

static pid_t start_sender(const struct end *end, int fault, int *link)
{
	pid_t child;

	plan.fault = fault;
	child = spawn(send_a_datagram, NULL, link);
	swap_addresses(end, *link);
	return child;
}

/* The next holder of the CQ's lock is to finish the entry of the one that was killed. */
static void follow_a_killed_sender(int fault)
{
	struct end *end = open_pair(.type = IBV_QPT_UD);
	int links[2], status;
	pid_t killed = start_sender(end, fault, &links[0]);
	pid_t next = start_sender(end, WRITES_FAIL, &links[1]);

	receive_at(end, 0, PLACE);
	receive_at(end, PLACE, PLACE);
	meet(links[0]);
	assert_int_equal(waitpid(killed, &status, 0), killed);
	assert_true(WIFSIGNALED(status));
	meet(links[1]);
	await_exit(next);
	assert_int_equal(await_success(end->recv_cq).wr_id, 0);
	assert_int_equal(await_success(end->recv_cq).wr_id, PLACE);
	assert_int_equal(end->buffer[GRH_SIZE], fault);
	assert_int_equal(end->buffer[PLACE + GRH_SIZE], WRITES_FAIL);
}

static void a_killed_sender_hides_no_later_completion(void)
{
	follow_a_killed_sender(KILLED_BEFORE_BYTE);
	follow_a_killed_sender(KILLED_AFTER_BYTE);
}

static const struct scenario scenarios[] = {
	SCENARIO(no_message_is_lost_with_an_srq, .setup = need_own_copies),
	SCENARIO(no_unreliable_message_is_dropped, .setup = need_own_copies),
	SCENARIO(an_error_keeps_its_status, .setup = need_own_copies),
	SCENARIO(an_error_is_not_lost_with_an_srq, .setup = need_own_copies),
	SCENARIO(a_send_that_overtakes_a_read_is_not_lost, .setup = need_own_copies,
		 .options = "strict=1"),
	SCENARIO(a_killed_sender_hides_no_later_completion, .setup = need_own_copies),
};

SCENARIO_MAIN(scenarios)
