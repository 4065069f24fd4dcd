// SPDX-License-Identifier: MIT
/* The shim inside someone else's process: fork, exec, exit and descriptors. */
// ctest: ON shim shim:mlx5 SANDBOX FLAGS --no-checks
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/rig/rig.h"

static void exec_when_told(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	meet(link);
	execl("/bin/sleep", "sleep", "60", NULL);
	abort();
}

/* The pid lives on, as it would if another process had taken it over. */
static void a_peer_that_execs_is_never_written_to(void)
{
	struct end end;
	int link;
	pid_t child = spawn(exec_when_told, NULL, &link);
	char byte;

	end_join(&end, link);
	meet(link);
	assert_int_equal(read(link, &byte, 1), 0);
	post_at(&end, IBV_WR_RDMA_WRITE, 0, 64);
	await_status(end.send_cq, IBV_WC_RETRY_EXC_ERR);
	expect("info", "qp-mismatch", "pid %d", child);
	assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	end_close(&end);
}

static void exec_what_is_killed(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	meet(link);
	execle("/bin/sh", "sh", "-c", "kill -$SIGNAL $$", NULL, (char *[]){ "SIGNAL=9", NULL });
	abort();
}

static void a_peer_that_execs_leaves_receives_alone(void)
{
	struct end end;
	int link, status;
	pid_t child = spawn(exec_what_is_killed, NULL, &link);

	end_join(&end, link);
	receive_at(&end, 0, 64);
	meet(link);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, W_EXITCODE(0, SIGKILL));
	assert_no_completion(end.recv_cq);
	post_at(&end, IBV_WR_SEND, 0, 64);
	await_status(end.send_cq, IBV_WC_RETRY_EXC_ERR);
	expect("info", "qp-mismatch", "has ended");
	end_close(&end);
}

static void die_after_failed_exec(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	meet(link);
	assert_int_equal(execlp("/no/such/program", "program", NULL), -1);
	assert_int_equal(errno, ENOENT);
	raise(SIGKILL);
}

static void a_failed_exec_hides_no_kill(void)
{
	struct end end;
	int link;
	pid_t child = spawn(die_after_failed_exec, NULL, &link);

	end_join(&end, link);
	receive_at(&end, 0, 64);
	meet(link);
	await_status(end.recv_cq, IBV_WC_WR_FLUSH_ERR);
	expect("info", "qp-mismatch", "was killed");
	waitpid(child, NULL, 0);
	end_close(&end);
}

static void join_and_wait(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	pause();
}

/* On a NIC it would still be in RTR, so rdma_accept(), say, does not fail half way. */
static void a_qp_goes_on_to_rts_though_its_peer_was_killed(void)
{
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	struct end end;
	int link;
	pid_t child = spawn(join_and_wait, NULL, &link);

	end_join(&end, link);
	qp_move(end.qp, IBV_QPS_RESET);
	assert_int_equal(move_to(&end, IBV_QPS_INIT), 0);
	assert_int_equal(move_to(&end, IBV_QPS_RTR), 0);
	receive_at(&end, 0, 64);
	kill(child, SIGKILL);
	await_status(end.recv_cq, IBV_WC_WR_FLUSH_ERR);
	expect("info", "qp-mismatch", "was killed");
	assert_int_equal(move_to(&end, IBV_QPS_RTS), 0);
	receive_at(&end, 0, 64);
	await_status(end.recv_cq, IBV_WC_WR_FLUSH_ERR);
	await_event(&end, IBV_EVENT_QP_FATAL);
	assert_int_equal(ibv_modify_qp(end.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
			 0);
	await_event(&end, IBV_EVENT_SQ_DRAINED);
	waitpid(child, NULL, 0);
	end_close(&end);
}

static void leave_without_closing(int link, void *arg)
{
	static struct end end;

	end_join(&end, link);
}

static void a_peer_that_exits_leaves_receives_alone(void)
{
	struct end end;
	int link;
	pid_t child = spawn(leave_without_closing, NULL, &link);

	end_join(&end, link);
	receive_at(&end, 0, 64);
	await_exit(child);
	assert_no_completion(end.recv_cq);
	post_at(&end, IBV_WR_SEND, 0, 64);
	await_status(end.send_cq, IBV_WC_RETRY_EXC_ERR);
	expect("info", "qp-mismatch", "has ended");
	end_close(&end);
}

static void grow_and_receive(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	assert_int_equal(ibv_resize_cq(end.recv_cq, 100000), 0);
	receive_at(&end, 0, 64);
	meet(link);
	await_success(end.recv_cq);
	end_close(&end);
}

static void a_peers_new_queues_are_reached(void)
{
	struct end end;
	int link;
	pid_t child = spawn(grow_and_receive, NULL, &link);

	end_join(&end, link);
	meet(link);
	post_at(&end, IBV_WR_SEND, 0, 64);
	await_success(end.send_cq);
	await_exit(child);
	end_close(&end);
}

static void use_inherited_context(int link, void *end)
{
	assert_null(ibv_alloc_pd(((struct end *)end)->context));
	assert_int_equal(errno, EACCES);
	ibv_close_device(((struct end *)end)->context);
}

static void expect_working(struct end *a, struct end *b)
{
	receive_at(b, 0, 64);
	post_at(a, IBV_WR_SEND, 0, 64);
	await_success(a->send_cq);
	await_success(b->recv_cq);
}

static void children_cannot_harm_the_parents_context(struct end *a, struct end *b)
{
	int link;
	pid_t child;

	connect_ends(a, b, IBV_QPT_RC);
	await_exit(spawn(use_inherited_context, a, &link));
	/* As Python's subprocess does. NOLINTBEGIN(clang-analyzer-*) */
	child = vfork();
	if (!child) {
		close_range(3, ~0U, 0);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-*) */
	await_exit(child);
	expect_working(a, b);
}

static void a_replaced_descriptor_is_an_ordinary_one(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct stat st;
	int fds[2];
	char byte;

	assert_int_equal(pipe(fds), 0);
	assert_int_equal(fstat(channel->fd, &st), 0);
	assert_true(S_ISCHR(st.st_mode));
	assert_int_equal(dup2(fds[1], channel->fd), channel->fd);
	assert_int_equal(fstat(channel->fd, &st), 0);
	assert_true(S_ISFIFO(st.st_mode));
	assert_int_equal(write(channel->fd, "x", 1), 1);
	assert_int_equal(read(fds[0], &byte, 1), 1);
	assert_int_equal(byte, 'x');
	rdma_destroy_event_channel(channel);
}

static void *wait_for_cm_event(void *channel)
{
	struct rdma_cm_event *event;

	rdma_get_cm_event(channel, &event);
	return NULL;
}

static void closing_a_channel_does_not_wake_its_reader(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel(), copy = *channel;
	pthread_t thread;

	pthread_create(&thread, NULL, wait_for_cm_event, &copy);
	await_asleep(thread);
	rdma_destroy_event_channel(channel);
	await_asleep(thread);
	assert_int_equal(pthread_tryjoin_np(thread, NULL), EBUSY);
	pthread_detach(thread);
}

static void other_hosts_are_unreachable(struct end *a, struct end *b)
{
	struct ibv_ah_attr route = { .grh = { .dgid.raw = { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 } },
				     .is_global = 1,
				     .port_num = 1 };
	struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
	struct rdma_cm_id *id;

	assert_null(ibv_create_ah(a->pd, &route));
	assert_int_equal(errno, ENETUNREACH);
	memcpy(&address.sin6_addr, &route.grh.dgid, sizeof(address.sin6_addr));
	assert_int_equal(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_bind_addr(id, (struct sockaddr *)&address), -1);
	assert_int_equal(errno, EADDRNOTAVAIL);
	assert_int_equal(rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 1000), -1);
	assert_int_equal(errno, EHOSTUNREACH);
	drop_id(id);
}

#define BURST 1500

/* More than the socket between two processes holds at once. */
static void a_burst_of_connections_loses_none(void)
{
	struct rdma_event_channel *server = rdma_create_event_channel();
	struct rdma_event_channel *client = rdma_create_event_channel();
	struct rdma_cm_id *ids[BURST];
	/* More than one backlog holds, too. */
	struct rdma_cm_id *listeners[] = { start_listening(server), start_listening(server) };

	for (int i = 0; i < BURST; i++)
		ids[i] = resolve(client, rdma_get_src_port(listeners[i % 2]));
	for (int i = 0; i < BURST; i++)
		assert_int_equal(rdma_connect(ids[i], &(struct rdma_conn_param){ .qp_num = 2 }), 0);
	usleep(100000);
	drop_id(listeners[0]);
	drop_id(listeners[1]);
	for (int i = 0; i < BURST; i++)
		await_cm_event(client, RDMA_CM_EVENT_REJECTED);
	expect("info", "cm-failed", "destroyed its listener");
	for (int i = 0; i < BURST; i++)
		drop_id(ids[i]);
	rdma_destroy_event_channel(server);
	rdma_destroy_event_channel(client);
}

static const struct scenario scenarios[] = {
	SCENARIO(a_peer_that_execs_is_never_written_to),
	SCENARIO(a_peer_that_execs_leaves_receives_alone),
	SCENARIO(a_failed_exec_hides_no_kill),
	SCENARIO(a_qp_goes_on_to_rts_though_its_peer_was_killed),
	SCENARIO(a_peer_that_exits_leaves_receives_alone),
	SCENARIO(a_peers_new_queues_are_reached),
	ENDS_SCENARIO(children_cannot_harm_the_parents_context),
	SCENARIO(a_replaced_descriptor_is_an_ordinary_one),
	ENDS_SCENARIO(other_hosts_are_unreachable),
	SCENARIO(a_burst_of_connections_loses_none),
	SCENARIO(closing_a_channel_does_not_wake_its_reader),
};

SCENARIO_MAIN(scenarios)
