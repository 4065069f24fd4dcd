// SPDX-License-Identifier: MIT
/* Correct programs: every kind of transfer, on any device. */
#include <netinet/ip.h>
#include <pthread.h>
#include <signal.h>

#include "rig.h"

static const uint32_t sizes[] = { 0, 1, 2, 63, 4096, 4097, 100000 };

static void expect_same(const struct pair *pair, size_t offset, size_t length)
{
	assert_memory_equal(pair->a.buffer + offset, pair->b.buffer + offset, length);
}

static void send_arrives_whole(void **state)
{
	for (int type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct pair *pair = pair_connect(state, type);

		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			struct ibv_wc wc;

			memset(pair->b.buffer, 0, BUFFER_SIZE);
			post_receive(&pair->b, 5, 200000);
			post_simple(&pair->a, IBV_WR_SEND, 5, sizes[i]);
			assert_int_equal(expect(pair->a.send_cq, IBV_WC_SUCCESS).opcode,
					 IBV_WC_SEND);
			wc = expect(pair->b.recv_cq, IBV_WC_SUCCESS);
			assert_int_equal(wc.opcode, IBV_WC_RECV);
			assert_int_equal(wc.byte_len, sizes[i]);
			assert_int_equal(wc.qp_num, pair->b.qp->qp_num);
			expect_same(pair, 5, sizes[i]);
			assert_int_equal(pair->b.buffer[5 + sizes[i]], 0);
		}
	}
}

static void write_and_read_move_exactly_their_bytes(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (int read = 0; read < 2; read++) {
			struct end *from = read ? &pair->b : &pair->a;

			memset(pair->b.buffer, 0, BUFFER_SIZE);
			post_simple(from, read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 7, sizes[i]);
			assert_int_equal(expect(from->send_cq, IBV_WC_SUCCESS).opcode,
					 read ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE);
			expect_same(pair, 7, sizes[i]);
			assert_int_equal(pair->b.buffer[6] | pair->b.buffer[7 + sizes[i]], 0);
		}
	}
}

static void lists_are_gathered_and_scattered(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	uintptr_t from = (uintptr_t)pair->a.buffer, to = (uintptr_t)pair->b.buffer;
	uint32_t from_key = pair->a.mr->lkey, to_key = pair->b.mr->lkey;
	struct ibv_sge gather[] = { { from + 900, 10, from_key },
				    { 0, 0, 0 },
				    { from, 20, from_key } };
	struct ibv_sge scatter[] = { { to + 500, 4, to_key }, { to, 100, to_key } };
	struct request request;

	post_receive_list(&pair->b, 1, scatter, 2);
	request_init(&request, &pair->a, IBV_WR_SEND, 0, 0);
	request.wr.sg_list = gather;
	request.wr.num_sge = 3;
	post(&pair->a, &request.wr);
	assert_int_equal(expect(pair->b.recv_cq, IBV_WC_SUCCESS).byte_len, 30);
	assert_memory_equal(pair->b.buffer + 500, pair->a.buffer + 900, 4);
	assert_memory_equal(pair->b.buffer, pair->a.buffer + 904, 6);
	assert_memory_equal(pair->b.buffer + 6, pair->a.buffer, 20);
}

static void a_chain_completes_in_order_and_only_where_signaled(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct request chain[60];

	for (size_t i = 0; i < ARRAY_SIZE(chain); i++) {
		request_init(&chain[i], &pair->a, IBV_WR_RDMA_WRITE, i * 100, 100);
		chain[i].wr.send_flags = i % 3 == 2 ? IBV_SEND_SIGNALED : 0;
		if (i)
			chain[i - 1].wr.next = &chain[i].wr;
	}
	post(&pair->a, &chain[0].wr);
	for (size_t i = 2; i < ARRAY_SIZE(chain); i += 3)
		assert_int_equal(expect(pair->a.send_cq, IBV_WC_SUCCESS).wr_id, i * 100);
	expect_nothing(pair->a.send_cq);
	expect_same(pair, 0, ARRAY_SIZE(chain) * 100);
}

static void immediates_reach_the_receiver(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	for (int write = 0; write < 2; write++) {
		struct request request;
		struct ibv_wc wc;

		request_init(&request, &pair->a,
			     write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM, write * 64,
			     50);
		request.wr.imm_data = 0xabcd + write;
		post_receive(&pair->b, 0, write ? 0 : 50);
		post(&pair->a, &request.wr);
		wc = expect(pair->b.recv_cq, IBV_WC_SUCCESS);
		assert_int_equal(wc.opcode, write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
		assert_true(wc.wc_flags & IBV_WC_WITH_IMM);
		assert_int_equal(wc.imm_data, 0xabcd + write);
		assert_int_equal(wc.byte_len, 50);
		expect_same(pair, write * 64, 50);
	}
}

static void inline_data_is_taken_at_posting_and_waits_for_a_receive(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	char text[] = "not registered";
	struct request request;

	request_init(&request, &pair->a, IBV_WR_SEND, 0, 0);
	request.sge = (struct ibv_sge){ (uintptr_t)text, sizeof(text), 0 };
	request.wr.send_flags |= IBV_SEND_INLINE;
	post(&pair->a, &request.wr);
	memset(text, 0, sizeof(text));
	expect_nothing(pair->a.send_cq);

	post_receive(&pair->b, 0, 64);
	expect(pair->b.recv_cq, IBV_WC_SUCCESS);
	expect(pair->a.send_cq, IBV_WC_SUCCESS);
	assert_string_equal(pair->b.buffer, "not registered");
}

static void a_fence_holds_a_write_behind_a_read(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct request read, write;

	request_init(&read, &pair->b, IBV_WR_RDMA_READ, 0, 60000);
	request_init(&write, &pair->b, IBV_WR_RDMA_WRITE, 0, 60000);
	write.wr.wr.rdma.remote_addr += 60000;
	write.wr.send_flags |= IBV_SEND_FENCE;
	read.wr.next = &write.wr;
	post(&pair->b, &read.wr);
	expect(pair->b.send_cq, IBV_WC_SUCCESS);
	expect(pair->b.send_cq, IBV_WC_SUCCESS);
	assert_memory_equal(pair->a.buffer, pair->a.buffer + 60000, 60000);
}

static uint64_t atomic(struct end *end, enum ibv_wr_opcode opcode, uint64_t operand, uint64_t swap)
{
	struct request request;

	request_init(&request, end, opcode, 0, sizeof(uint64_t));
	request.wr.wr.atomic.compare_add = operand;
	request.wr.wr.atomic.swap = swap;
	post(end, &request.wr);
	expect(end->send_cq, IBV_WC_SUCCESS);
	return *(uint64_t *)end->buffer;
}

static void atomics_return_the_old_value(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);

	assert_int_equal(atomic(&pair->a, IBV_WR_ATOMIC_FETCH_AND_ADD, 40, 0), 0);
	assert_int_equal(atomic(&pair->a, IBV_WR_ATOMIC_CMP_AND_SWP, 41, 7), 40);
	assert_int_equal(atomic(&pair->a, IBV_WR_ATOMIC_CMP_AND_SWP, 40, 9), 40);
	assert_int_equal(*(uint64_t *)pair->b.buffer, 9);
}

#define ADDERS 3
#define ADDITIONS 500

static void *add_ones(void *end)
{
	for (int i = 0; i < ADDITIONS; i++)
		atomic(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0);
	return NULL;
}

static void atomics_from_several_qps_lose_nothing(void **state)
{
	struct end *target = &((struct pair *)*state)->b, adders[ADDERS];
	struct ibv_qp *served[ADDERS];
	pthread_t threads[ADDERS];

	for (int i = 0; i < ADDERS; i++) {
		end_open(&adders[i]);
		adders[i].qp = end_create_qp(&adders[i], IBV_QPT_RC);
		served[i] = target->qp = end_create_qp(target, IBV_QPT_RC);
		end_connect(&adders[i], end_address(target));
		end_connect(target, end_address(&adders[i]));
	}
	for (int i = 0; i < ADDERS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, add_ones, &adders[i]), 0);
	for (int i = 0; i < ADDERS; i++) {
		pthread_join(threads[i], NULL);
		end_close(&adders[i]);
		assert_int_equal(ibv_destroy_qp(served[i]), 0);
	}
	target->qp = NULL;
	assert_int_equal(*(uint64_t *)target->buffer, ADDERS * ADDITIONS);
}

static void a_datagram_can_be_answered_from_its_header(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_UD);
	const struct iphdr *ip = (void *)(pair->b.buffer + GRH_SIZE - sizeof(*ip));
	struct request reply;
	struct ibv_wc wc;

	post_receive(&pair->b, 0, GRH_SIZE + 100);
	post_receive(&pair->a, 4096, GRH_SIZE + 100);
	post_simple(&pair->a, IBV_WR_SEND, 0, 100);
	wc = expect(pair->b.recv_cq, IBV_WC_SUCCESS);
	assert_int_equal(wc.byte_len, GRH_SIZE + 100);
	assert_int_equal(wc.src_qp, pair->a.qp->qp_num);
	assert_true(wc.wc_flags & IBV_WC_GRH);
	assert_int_equal(ip->version, 4);
	assert_int_equal(ntohs(ip->tot_len), 152);
	assert_memory_equal(pair->b.buffer + GRH_SIZE, pair->a.buffer, 100);

	request_init(&reply, &pair->b, IBV_WR_SEND, GRH_SIZE, 100);
	reply.wr.wr.ud.ah = ibv_create_ah_from_wc(pair->b.pd, &wc, (void *)pair->b.buffer, 1);
	assert_non_null(reply.wr.wr.ud.ah);
	post(&pair->b, &reply.wr);
	expect(pair->b.send_cq, IBV_WC_SUCCESS);
	expect(pair->a.recv_cq, IBV_WC_SUCCESS);
	assert_int_equal(ibv_destroy_ah(reply.wr.wr.ud.ah), 0);
}

static void addresses_are_iovas(void **state)
{
	struct pair *pair = pair_connect(state, IBV_QPT_RC);
	struct ibv_mr *source = ibv_reg_mr_iova(pair->a.pd, pair->a.buffer, 1000, 0, 0);
	struct ibv_mr *target =
		ibv_reg_mr_iova(pair->b.pd, pair->b.buffer, 1000, 1ULL << 40, ALL_ACCESS);
	struct request request;

	assert_true(source && target);
	request_init(&request, &pair->a, IBV_WR_RDMA_WRITE, 0, 0);
	request.sge = (struct ibv_sge){ 10, 990, source->lkey };
	request.wr.wr.rdma.remote_addr = (1ULL << 40) + 10;
	request.wr.wr.rdma.rkey = target->rkey;
	post(&pair->a, &request.wr);
	expect(pair->a.send_cq, IBV_WC_SUCCESS);
	expect_same(pair, 10, 990);
	assert_int_equal(ibv_dereg_mr(source) | ibv_dereg_mr(target), 0);
}

static void sleep_until_told(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	meet(link);
	assert_string_equal(end.buffer, "while asleep");
	end_close(&end);
}

static void one_sided_operations_need_nothing_from_the_target(void **state)
{
	struct end end;
	int link;
	pid_t child = spawn(sleep_until_told, NULL, &link);

	end_join(&end, link);
	kill(child, SIGSTOP);
	memcpy(end.buffer, "while asleep", sizeof("while asleep"));
	post_simple(&end, IBV_WR_RDMA_WRITE, 0, 64);
	expect(end.send_cq, IBV_WC_SUCCESS);
	memset(end.buffer, 0, 64);
	post_simple(&end, IBV_WR_RDMA_READ, 0, 64);
	expect(end.send_cq, IBV_WC_SUCCESS);
	assert_string_equal(end.buffer, "while asleep");
	kill(child, SIGCONT);
	meet(link);
	expect_success(child);
	end_close(&end);
	close(link);
}

#define POLLED_ROUNDS 200
#define POLLED_SIZE 3000

static void poll_the_last_byte(int link, void *arg)
{
	struct end end;

	end_join(&end, link);
	for (int round = 1; round <= POLLED_ROUNDS; round++) {
		send_all(link, "", 1);
		while (__atomic_load_n(&end.buffer[POLLED_SIZE - 1], __ATOMIC_ACQUIRE) != round)
			;
		for (int i = POLLED_SIZE; i--;)
			assert_int_equal(end.buffer[i], round);
	}
	meet(link);
	end_close(&end);
}

static void the_last_byte_of_a_write_lands_last(void **state)
{
	struct end end;
	int link;
	pid_t child;
	char byte;

	if (!on_shim(&((struct pair *)*state)->a)) {
		print_message("rxe copies a packet in whatever order memcpy() likes\n");
		skip();
	}
	child = spawn(poll_the_last_byte, NULL, &link);
	end_join(&end, link);
	for (int round = 1; round <= POLLED_ROUNDS; round++) {
		memset(end.buffer, round, POLLED_SIZE);
		receive_all(link, &byte, 1);
		post_simple(&end, IBV_WR_RDMA_WRITE, 0, POLLED_SIZE);
		expect(end.send_cq, IBV_WC_SUCCESS);
	}
	meet(link);
	expect_success(child);
	end_close(&end);
	close(link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PAIR_TEST(send_arrives_whole),
		PAIR_TEST(write_and_read_move_exactly_their_bytes),
		PAIR_TEST(lists_are_gathered_and_scattered),
		PAIR_TEST(a_chain_completes_in_order_and_only_where_signaled),
		PAIR_TEST(immediates_reach_the_receiver),
		PAIR_TEST(inline_data_is_taken_at_posting_and_waits_for_a_receive),
		PAIR_TEST(a_fence_holds_a_write_behind_a_read),
		PAIR_TEST(atomics_return_the_old_value),
		PAIR_TEST(atomics_from_several_qps_lose_nothing),
		PAIR_TEST(a_datagram_can_be_answered_from_its_header),
		PAIR_TEST(addresses_are_iovas),
		PAIR_TEST(one_sided_operations_need_nothing_from_the_target),
		PAIR_TEST(the_last_byte_of_a_write_lands_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
