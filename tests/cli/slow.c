// SPDX-License-Identifier: MIT
/* slow CASE [ok]: a classic mistake of speed, or its corrected twin. */
// ctest: PROGRAM
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

#include "tests/rig/rig.h"

#define ROUNDS 32
#define BURST 64
#define BULK 32768

static bool ok;

struct work {
	struct ibv_sge sge;
	struct ibv_send_wr wr;
};

static struct work *prepare(struct work *work, struct end *end, int opcode, uint32_t length)
{
	work->sge = (struct ibv_sge){ (uintptr_t)end->buffer, length, end->mr->lkey };
	work->wr = (struct ibv_send_wr){ .sg_list = &work->sge,
					 .num_sge = 1,
					 .opcode = opcode,
					 .send_flags = IBV_SEND_SIGNALED,
					 .wr.rdma = { end->remote.addr, end->remote.rkey } };
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		work->wr.wr.atomic.rkey = end->remote.rkey;
	return work;
}

static __attribute__((noinline)) void wrapper(struct end *end, struct work *work)
{
	struct ibv_send_wr *bad;

	if (ibv_post_send(end->qp, &work->wr, &bad))
		abort();
}

static void drain(struct ibv_cq *cq, int count)
{
	struct ibv_wc wc;

	while (count) {
		int polled = ibv_poll_cq(cq, 1, &wc);

		if (polled && wc.status)
			abort();
		count -= polled;
	}
}

static __attribute__((noinline)) void bursts(struct end *end, int opcode, uint32_t length,
					     int burst, int rounds)
{
	struct work work;

	prepare(&work, end, opcode, length);
	while (rounds--) {
		for (int i = 0; i < burst; i++)
			wrapper(end, &work);
		drain(end->send_cq, burst);
	}
}

static void register_and_use(struct end *end, size_t stride, bool keep)
{
	struct ibv_mr *mrs[400];
	struct work work;

	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++) {
		mrs[i] = must_register(end, end->buffer + i * stride, 64, 0);
		prepare(&work, end, IBV_WR_RDMA_WRITE, 64);
		work.sge = (struct ibv_sge){ (uintptr_t)mrs[i]->addr, 64, mrs[i]->lkey };
		wrapper(end, &work);
		drain(end->send_cq, 1);
		if (!keep)
			ibv_dereg_mr(mrs[i]);
	}
	for (size_t i = 0; keep && i < ARRAY_SIZE(mrs); i++)
		ibv_dereg_mr(mrs[i]);
}

static void same_buffer(void)
{
	if (ok)
		bursts(open_pair(), IBV_WR_RDMA_WRITE, 64, 1, 400);
	else
		register_and_use(open_pair(), 0, false);
}

static void many_buffers(void)
{
	struct end *end = open_pair();

	for (int i = 0; i < 2000; i++)
		assert_int_equal(ibv_dereg_mr(must_register(end, end->buffer + i % 1000, 64, 0)),
				 0);
}

/* The twin is a program's start. */
static void one_use(void)
{
	register_and_use(open_pair(), 64, ok);
}

static void read_depth(void)
{
	struct end *end = open_pair(.depth = BURST, .unconnected = true);

	end->attr.max_rd_atomic = ok ? 16 : 1;
	end->peer->attr.max_dest_rd_atomic = 16;
	connect_pair(end);
	bursts(end, IBV_WR_RDMA_READ, 4096, BURST, ROUNDS);
}

static struct end *open_with_mtu(bool least)
{
	struct end *end = open_pair(.unconnected = true);
	struct ibv_port_attr port;

	assert_int_equal(ibv_query_port(end->context, 1, &port), 0);
	end->attr.path_mtu = end->peer->attr.path_mtu = least ? IBV_MTU_256 : port.active_mtu;
	connect_pair(end);
	return end;
}

static void one_in_flight(void)
{
	bursts(open_with_mtu(false), IBV_WR_RDMA_WRITE, BULK, ok ? 8 : 1, 1000);
}

static void small_mtu(void)
{
	bursts(open_with_mtu(!ok), IBV_WR_RDMA_WRITE, BULK, 8, ROUNDS);
}

static void small_posts(void)
{
	struct end *end = open_pair(.depth = BURST);
	struct work chain[8];

	for (int i = 0; i < 8; i++) {
		prepare(&chain[i], end, IBV_WR_RDMA_WRITE, 32);
		chain[i].wr.send_flags = IBV_SEND_INLINE | (i == 7 ? IBV_SEND_SIGNALED : 0);
		chain[i].wr.next = i == 7 ? NULL : &chain[i + 1].wr;
	}
	if (!ok)
		bursts(end, IBV_WR_RDMA_WRITE, 32, BURST, ROUNDS);
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < BURST / 8; i++)
			wrapper(end, chain);
		drain(end->send_cq, BURST / 8);
	}
}

/* Each message is a WRITE and a SEND, and few are signaled, so that many are in flight. */
static void ping_pong(void)
{
	struct end *end = open_pair(.depth = BURST);
	struct work work;

	for (int i = 0; i < 4096; i++, end = end->peer) {
		receive_at(end->peer, 1024, 64);
		prepare(&work, end, IBV_WR_RDMA_WRITE, 32)->wr.send_flags = 0;
		wrapper(end, &work);
		prepare(&work, end, IBV_WR_SEND, 8)->wr.send_flags =
			i % 32 < 30 ? 0 : IBV_SEND_SIGNALED;
		wrapper(end, &work);
		drain(end->peer->recv_cq, 1);
		drain(end->send_cq, i % 32 >= 30);
	}
}

/* The last of each eight is signaled, from a line of its own. */
static void last_signaled(void)
{
	struct end *end = open_pair(.depth = BURST);
	struct work quiet, last;

	prepare(&quiet, end, IBV_WR_RDMA_WRITE, 32)->wr.send_flags = 0;
	prepare(&last, end, IBV_WR_RDMA_WRITE, 32);
	for (int round = 0; round < 400; round++) {
		for (int i = 0; i < 7; i++)
			wrapper(end, &quiet);
		wrapper(end, &last);
		drain(end->send_cq, 1);
	}
}

/* It waits for each READ, while a few requests lie unsignaled on another QP. */
static void pointer_chase(void)
{
	struct end *end = open_pair();
	struct work work;

	prepare(&work, end->peer, IBV_WR_RDMA_WRITE, 8)->wr.send_flags = 0;
	for (int i = 0; i < 4; i++)
		wrapper(end->peer, &work);
	bursts(end, IBV_WR_RDMA_READ, 8, 1, 1000);
}

static void *return_ball(void *argument)
{
	struct end *end = argument;
	bool serves = end < end->peer;
	volatile uint32_t *words = (void *)end->buffer, *in = &words[64 + serves];
	struct work work;

	prepare(&work, end, IBV_WR_RDMA_WRITE, 4);
	work.sge.addr = (uintptr_t)&words[serves];
	work.wr.wr.rdma.remote_addr = (uintptr_t)&words[64 + !serves];
	for (uint32_t i = 1; i <= 2048; i++) {
		while (*in != i - serves)
			sched_yield();
		words[serves] = i;
		work.wr.send_flags = i % 32 ? 0 : IBV_SEND_SIGNALED;
		wrapper(end, &work);
		drain(end->send_cq, i % 32 == 0);
	}
	return NULL;
}

/* Two threads wait by reading memory, and seldom signal. */
static void memory_ping_pong(void)
{
	struct end *end = open_pair(.depth = BURST);
	pthread_t thread;

	memset(end->buffer, 0, 512);
	pthread_create(&thread, NULL, return_ball, end->peer);
	return_ball(end);
	pthread_join(thread, NULL);
}

/* On the shim, the reply may have come by the time that a post returns, so that no end pauses. */
static void prompt_ping_pong(void)
{
	struct end *end = open_pair(.depth = BURST), *ends[] = { end, end->peer };
	struct work work[2];

	for (int side = 0; side < 2; side++)
		prepare(&work[side], ends[side], IBV_WR_RDMA_WRITE, 4);
	for (int i = 0; i < 4096; i++) {
		bool signaled = i / 2 % 32 == 31;

		work[i % 2].wr.send_flags = signaled ? IBV_SEND_SIGNALED : 0;
		wrapper(ends[i % 2], &work[i % 2]);
		drain(ends[i % 2]->send_cq, signaled);
	}
}

#define CALLS 4096

static void answer_calls(int link, void *arg)
{
	struct ibv_cq *cq;
	struct end end;
	void *context;

	end_join(&end, link);
	receive_at(&end, 64, 4);
	ibv_req_notify_cq(end.recv_cq, 0);
	meet(link);
	for (uint32_t i = 1; i <= CALLS; i++) {
		assert_int_equal(ibv_get_cq_event(end.channel, &cq, &context), 0);
		ibv_ack_cq_events(cq, 1);
		ibv_req_notify_cq(cq, 0);
		drain(cq, 1);
		receive_at(&end, 64, 4);
		memcpy(end.buffer, &i, sizeof(i));
		post_at(&end, IBV_WR_RDMA_WRITE, 0, sizeof(i));
		drain(end.send_cq, 1);
	}
	meet(link);
	end_close(&end);
}

/* The same between processes: on one core, the server that a post wakes runs at once. */
static void remote_calls(void)
{
	struct work work;
	struct end end;
	cpu_set_t one;
	pid_t child;
	int link;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	child = spawn(answer_calls, NULL, &link);
	end_join(&end, link);
	memset(end.buffer, 0, 4);
	prepare(&work, &end, IBV_WR_SEND, 4)->sge.addr += 64;
	meet(link);
	for (uint32_t i = 1; i <= CALLS; i++) {
		work.wr.send_flags = i % 32 ? 0 : IBV_SEND_SIGNALED;
		wrapper(&end, &work);
		while (*(volatile uint32_t *)end.buffer != i)
			sched_yield();
		drain(end.send_cq, i % 32 == 0);
	}
	meet(link);
	await_exit(child);
	end_close(&end);
}

/* Each call has a WRITE and a READ, which get a row each. */
static void mixed_chain(void)
{
	struct end *end = open_pair(.depth = BURST);
	struct work write, read;

	prepare(&write, end, IBV_WR_RDMA_WRITE, 256)->wr.send_flags = 0;
	write.wr.next = &prepare(&read, end, IBV_WR_RDMA_READ, 256)->wr;
	for (int round = 0; round < 100; round++) {
		for (int i = 0; i < 16; i++) {
			read.wr.send_flags = i == 15 ? IBV_SEND_SIGNALED : 0;
			wrapper(end, &write);
		}
		drain(end->send_cq, 1);
	}
}

/* Nine batches of ten are given up. */
static void aborted(void)
{
	struct end *end = open_pair(.depth = BURST, .wr_api = true);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	qp->wr_flags = IBV_SEND_SIGNALED;
	for (int round = 0; round < 100; round++) {
		ibv_wr_start(qp);
		for (int i = 0; i < 4; i++) {
			ibv_wr_rdma_write(qp, end->remote.rkey, end->remote.addr);
			ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)end->buffer, 32);
		}
		if (round % 10)
			ibv_wr_abort(qp);
		else if (!ibv_wr_complete(qp))
			drain(end->send_cq, 4);
	}
}

/* As a macro or an unrolled loop gives: several calls with one line number. */
#define THRICE(call) (call, call, call)

static void one_counter(void)
{
	struct end *end = open_pair();
	struct work work;

	prepare(&work, end, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	for (int i = 0; i < 200; i++)
		THRICE((wrapper(end, &work), drain(end->send_cq, 1)));
}

static void one_line(void)
{
	struct end *end = open_pair();
	struct work work;

	for (int i = 0; i < 1024; i++, end = end->peer) {
		prepare(&work, end, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
		work.wr.wr.atomic.remote_addr += i % 2 * (ok ? 64 : 8);
		wrapper(end, &work);
		drain(end->send_cq, 1);
	}
}

static void many_qps(void)
{
	static struct ibv_qp *qps[1200];
	size_t count = ok ? 16 : ARRAY_SIZE(qps);
	struct end *end = open_pair();

	for (size_t i = 0; i < count; i++) {
		qps[i] = end_create_qp(end, IBV_QPT_RC);
		end_connect(end, end_address(end));
	}
	for (size_t i = 0; i < 3 * ARRAY_SIZE(qps); i++) {
		end->qp = qps[i % count];
		bursts(end, IBV_WR_RDMA_WRITE, 64, 1, 1);
	}
}

static sem_t go, done;

static void *post_when_told(void *end)
{
	struct work work;

	for (int i = 0; i < 600; i++) {
		sem_wait(&go);
		sem_post(&done);
		wrapper(end, prepare(&work, end, IBV_WR_RDMA_WRITE, 64));
		sem_post(&done);
	}
	return NULL;
}

/* An open batch holds the QP for as long as it takes, so that one core is enough. */
static void shared_qp(void)
{
	struct end *end = open_pair(.wr_api = true), *other = ok ? end->peer : end;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	pthread_t thread;

	sem_init(&go, 0, 0);
	sem_init(&done, 0, 0);
	pthread_create(&thread, NULL, post_when_told, other);
	for (int i = 0; i < 600; i++) {
		ibv_wr_start(qp);
		sem_post(&go);
		sem_wait(&done);
		usleep(200);
		ibv_wr_abort(qp);
		sem_wait(&done);
		drain(other->send_cq, 1);
	}
	pthread_join(thread, NULL);
}

static void killed(void)
{
	read_depth();
	raise(SIGKILL);
}

#define CASE(function)              \
	{                           \
#function, function \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { CASE(same_buffer),      CASE(many_buffers),
		      CASE(one_use),	      CASE(read_depth),
		      CASE(one_in_flight),    CASE(small_mtu),
		      CASE(small_posts),      CASE(ping_pong),
		      CASE(last_signaled),    CASE(pointer_chase),
		      CASE(memory_ping_pong), CASE(prompt_ping_pong),
		      CASE(mixed_chain),      CASE(aborted),
		      CASE(one_counter),      CASE(one_line),
		      CASE(many_qps),	      CASE(shared_qp),
		      CASE(remote_calls),     CASE(killed) };

	ok = argc > 2;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (!strcmp(argv[1], cases[i].name))
			cases[i].run();
	return 0;
}
