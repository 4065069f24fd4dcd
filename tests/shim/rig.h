/* SPDX-License-Identifier: MIT */
/* What the verbs tests share. They use the first device, or the one that VG_DEVICE names. */
#ifndef TEST_RIG_H
#define TEST_RIG_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>
#include <infiniband/verbs.h>

#include "util/compiler.h"

#define BUFFER_SIZE (1 << 20)
#define QUEUE_DEPTH 63
#define QKEY 0x1234
#define GRH_SIZE 40
/* Both devices have an IPv4 address there. */
#define GID_INDEX 1
#define PATIENCE_MS 20000
#define ALL_ACCESS                                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | \
	 IBV_ACCESS_REMOTE_ATOMIC)

/* What one side tells the other. */
struct address {
	uint32_t qpn;
	uint32_t rkey;
	uint64_t addr;
};

struct end {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint8_t *buffer;
	struct address remote;
	/* For the next end_connect(). */
	uint8_t rnr_retry;
	uint8_t timeout;
	int qp_access;
};

struct pair {
	struct end a, b;
};

/* A request with one scatter entry. */
struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

/* For the differences that verbguard-shim(7) lists. */
bool on_shim(const struct end *end);
struct ibv_context *open_device(void);
void *map_pages(size_t size);
void fill(void *buffer, size_t size, uint32_t seed);
uint32_t next_random(uint64_t *state);
uint64_t now_ms(void);

void end_open(struct end *end);
void end_close(struct end *end);
struct ibv_qp *end_create_qp(struct end *end, enum ibv_qp_type type);
struct address end_address(const struct end *end);
void qp_connect(const struct end *end, struct ibv_qp *qp, uint32_t remote_qpn);
void end_connect(struct end *end, struct address remote);
void qp_move(struct ibv_qp *qp, enum ibv_qp_state state);
enum ibv_qp_state qp_state(struct ibv_qp *qp);

/* cmocka fixtures. After pair_setup() both ends are open, and have no QP. */
int pair_setup(void **state);
int pair_teardown(void **state);
#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, pair_setup, pair_teardown)
/* Gives both ends new QPs, connected to each other. */
struct pair *pair_connect(void **state, enum ibv_qp_type type);

/* Signaled, from `offset` in this end's buffer to the same offset in the other's. */
void request_init(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
		  size_t offset, uint32_t length);
void post(struct end *end, struct ibv_send_wr *wr);
void post_simple(struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length);
void post_receive_list(struct end *end, uint64_t wr_id, struct ibv_sge *list, int count);
/* Its wr_id is the offset. */
void post_receive(struct end *end, size_t offset, uint32_t length);

struct ibv_wc next_completion(struct ibv_cq *cq);
struct ibv_wc expect(struct ibv_cq *cq, enum ibv_wc_status status);
void expect_nothing(struct ibv_cq *cq);
bool readable(int fd, int timeout_ms);
void expect_event(struct end *end, enum ibv_event_type type);

/* Runs `body` in a child, where a failed assertion aborts. *link is a socket to the other side. */
pid_t spawn(void (*body)(int link, void *arg), void *arg, int *link);
/* -1 waits for any child. */
void expect_success(pid_t child);
void send_all(int link, const void *data, size_t size);
void receive_all(int link, void *data, size_t size);
/* Returns once both sides have called it. */
void meet(int link);
/* Opens an end and connects it by RC to the one that does the same across the link. */
void end_join(struct end *end, int link);

#endif
