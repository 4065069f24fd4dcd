// SPDX-License-Identifier: MIT
/* One side of a busy connection is killed, again and again, and the other has to carry on. */
// ctest: ON shim SANDBOX
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "tests/rig/rig.h"
#include "tests/shim/mappings.h"

#include <rdma/rdma_verbs.h>

#define ROUNDS 200
#define RECEIVES 32
#define SLOT_SIZE 16384

/* Each side keeps one request of its own going, and all its receives posted. */
struct side {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct address remote;
	uint64_t random;
	uint64_t receives_posted, receives_done;
	bool sending, failed;
};

static _Alignas(uint64_t) uint8_t buffer[2 * SLOT_SIZE];

static void post_next_receive(struct side *side)
{
	void *number = (void *)(uintptr_t)side->receives_posted++;

	assert_int_equal(rdma_post_recv(side->id, number, buffer, SLOT_SIZE, side->mr), 0);
}

static void prepare(struct side *side, struct rdma_cm_id *id, struct address *own)
{
	side->id = id;
	give_qp(id);
	side->mr = ibv_reg_mr(id->pd, buffer, sizeof(buffer), ALL_ACCESS);
	assert_non_null(side->mr);
	*own = (struct address){ .rkey = side->mr->rkey, .addr = (uintptr_t)buffer + SLOT_SIZE };
	for (int i = 0; i < RECEIVES; i++)
		post_next_receive(side);
}

static void post_next_request(struct side *side)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	uint32_t length = 8 << next_random(&side->random) % 12;
	struct ibv_sge sge = { (uintptr_t)buffer + SLOT_SIZE, length, side->mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	wr.opcode = opcodes[next_random(&side->random) % ARRAY_SIZE(opcodes)];
	wr.wr.rdma.remote_addr = side->remote.addr;
	wr.wr.rdma.rkey = side->remote.rkey;
	if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		sge.length = 8;
		wr.wr.atomic.rkey = side->remote.rkey;
	}
	assert_int_equal(ibv_post_send(side->id->qp, &wr, &bad), 0);
	side->sending = true;
}

/* Every receive must complete once and in order, wherever its sender was cut off. */
static void step(struct side *side, bool may_send)
{
	struct ibv_wc wc;

	if (may_send && !side->sending && !side->failed)
		post_next_request(side);
	if (ibv_poll_cq(side->id->send_cq, 1, &wc) == 1) {
		side->sending = false;
		side->failed |= wc.status != IBV_WC_SUCCESS;
	}
	while (ibv_poll_cq(side->id->recv_cq, 1, &wc) == 1) {
		assert_int_equal(wc.wr_id, side->receives_done++);
		side->failed |= wc.status != IBV_WC_SUCCESS;
		if (!side->failed)
			post_next_receive(side);
	}
}

static struct rdma_conn_param terms(const struct address *own)
{
	return (struct rdma_conn_param){ own, sizeof(*own),	1,
					 1,   .retry_count = 7, .rnr_retry_count = 7 };
}

static void victim(int link, uint64_t seed)
{
	struct side side = { .random = seed };
	struct rdma_conn_param param;
	struct address own;
	in_port_t port;

	receive_all(link, &port, sizeof(port));
	prepare(&side, resolve(NULL, port), &own);
	param = terms(&own);
	assert_int_equal(rdma_connect(side.id, &param), 0);
	memcpy(&side.remote, side.id->event->param.conn.private_data, sizeof(side.remote));
	for (;;)
		step(&side, true);
}

/* A fresh program, since librdmacm in a forked child would use the parent's context. */
static void start_victim(int link, void *round)
{
	char seed[24];

	snprintf(seed, sizeof(seed), "%llu", (unsigned long long)*(uint64_t *)round);
	dup2(link, STDIN_FILENO);
	execl("/proc/self/exe", "victim", seed, NULL);
	abort();
}

static void accept_request(struct side *side, struct rdma_cm_event *event)
{
	struct rdma_conn_param param;
	struct address own;

	memcpy(&side->remote, event->param.conn.private_data, sizeof(side->remote));
	prepare(side, event->id, &own);
	rdma_ack_cm_event(event);
	param = terms(&own);
	assert_return_code(rdma_accept(side->id, &param), errno);
}

/* In odd rounds the survivor only receives, which on a NIC would leave it waiting for ever. */
static void survive(struct side *side, pid_t child, int round)
{
	uint64_t deadline = now_ms() + PATIENCE_MS, wanted = 1 + next_random(&side->random) % 200;
	bool killed = false;

	while (!side->failed || side->sending || side->receives_done < side->receives_posted) {
		assert_true(now_ms() < deadline);
		step(side, round % 2 == 0);
		assert_true(killed || !side->failed);
		if (!killed && side->receives_done >= wanted)
			killed = !kill(child, SIGKILL);
	}
}

static int count_entries(const char *path)
{
	DIR *dir = opendir(path);
	int count = 0;

	if (!dir)
		abort();
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static int count_resources(void)
{
	const char *folder = getenv("VG_SHIM_DIR");

	if (!folder)
		abort();
	return count_entries(folder) + count_entries("/proc/self/fd") + count_mappings("/node-");
}

static void play_round(struct rdma_cm_id *listener, uint64_t round)
{
	in_port_t port = rdma_get_src_port(listener);
	struct side side = { .random = ~round };
	struct ibv_wc wc;
	int link, status;
	pid_t child;

	child = spawn(start_victim, &round, &link);
	send_all(link, &port, sizeof(port));
	accept_request(&side, next_cm_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST));
	await_cm_event(listener->channel, RDMA_CM_EVENT_ESTABLISHED);
	survive(&side, child, round);
	await_cm_event(listener->channel, RDMA_CM_EVENT_DISCONNECTED);
	assert_int_equal(ibv_poll_cq(side.id->recv_cq, 1, &wc), 0);

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(WTERMSIG(status), SIGKILL);
	assert_int_equal(ibv_dereg_mr(side.mr), 0);
	drop_id(side.id);
	close(link);
}

/* Whatever the victim had got to, a connection that was announced has to be seen to end. */
static void see_it_out(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event;
	struct side side = {};
	bool over = false;

	while (!over && readable(channel->fd, side.id ? PATIENCE_MS : 10)) {
		assert_int_equal(rdma_get_cm_event(channel, &event), 0);
		over = event->event == RDMA_CM_EVENT_DISCONNECTED ||
		       event->event == RDMA_CM_EVENT_REJECTED;
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			accept_request(&side, event);
		else
			rdma_ack_cm_event(event);
	}
	if (!side.id)
		return;
	assert_true(over);
	assert_int_equal(ibv_dereg_mr(side.mr), 0);
	drop_id(side.id);
}

static void *kill_later(void *child)
{
	static uint64_t random;

	usleep(next_random(&random) % 12000);
	kill(*(pid_t *)child, SIGKILL);
	return NULL;
}

static void a_peer_may_die_while_it_starts_or_connects(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *listener = start_listening(channel);
	in_port_t port = rdma_get_src_port(listener);

	tolerate("info", "cm-failed");
	tolerate("info", "qp-mismatch");
	for (uint64_t round = 0; round < ROUNDS; round++) {
		pthread_t killer;
		int link;
		pid_t child = spawn(start_victim, &round, &link);

		send_all(link, &port, sizeof(port));
		pthread_create(&killer, NULL, kill_later, &child);
		see_it_out(channel);
		pthread_join(killer, NULL);
		waitpid(child, NULL, 0);
		close(link);
	}
	drop_id(listener);
	rdma_destroy_event_channel(channel);
}

static void the_survivor_never_hangs_and_nothing_piles_up(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *listener = start_listening(channel);
	uint64_t deadline;
	int before;

	tolerate("info", "qp-mismatch");
	/* A listener on loopback has no device, so librdmacm would open it at the first request. */
	rdma_free_devices(rdma_get_devices(NULL));
	/* The first queue splits a mapping, and the progress thread has its own link to accept. */
	open_pair();
	usleep(100000);
	before = count_resources();
	for (uint64_t round = 0; round < ROUNDS; round++)
		play_round(listener, round);
	for (deadline = now_ms() + PATIENCE_MS; count_resources() > before; usleep(1000))
		assert_true(now_ms() < deadline);
	drop_id(listener);
	rdma_destroy_event_channel(channel);
}

/* Whether the survivor's first failure is more than a flush depends on the moment of the kill. */
static void allow_failed_completions(void)
{
	tolerate("info", "wc-error");
	/* A side that loses its processor runs out of receives. */
	tolerate("info", "no-receive");
}

static const struct scenario scenarios[] = {
	SCENARIO(the_survivor_never_hangs_and_nothing_piles_up, .setup = allow_failed_completions),
	SCENARIO(a_peer_may_die_while_it_starts_or_connects, .setup = allow_failed_completions),
};

int main(int argc, char **argv)
{
	if (!strcmp(argv[0], "victim"))
		victim(STDIN_FILENO, strtoull(argv[1], NULL, 10));
	return run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc, argv);
}
