/* SPDX-License-Identifier: MIT */
/* A queue pair, as its owner keeps it. */
#ifndef SHIM_ENGINE_OBJECTS_QP_H
#define SHIM_ENGINE_OBJECTS_QP_H

#include <infiniband/verbs.h>

#include "shim/base/backoff.h"
#include "shim/engine/causes/no_receive.h"
#include "shim/engine/objects/context.h"
#include "shim/engine/objects/cq.h"
#include "shim/engine/objects/device.h"
#include "shim/engine/objects/doorbell.h"
#include "shim/engine/objects/object.h"
#include "shim/engine/objects/path.h"
#include "shim/engine/objects/srq.h"
#include "shim/engine/requester/credit.h"
#include "shim/engine/requester/wait.h"
#include "shim/fabric/layout.h"
#include "spec/opcodes.h"

/* Why the first request on a send queue has not been carried out. */
struct stall {
	/* The status that it gets at the deadline, or IBV_WC_SUCCESS if nothing is waiting. */
	enum ibv_wc_status status;
	uint64_t since, deadline;
	/* How many tries have been counted. */
	uint64_t tries;
	/* It has passed, and the request waits only for the words of its finding. */
	bool overdue;
};

/* What has been said of a request that nothing answers. */
struct silence {
	/* Which request it is, and when it was first tried. */
	uint32_t psn;
	uint64_t since;
	/* The disagreement that was named, and whether as an error. */
	uint8_t said;
	bool blamed;
	/* What the network knows of it has been said. */
	bool explained;
};

struct qp {
	struct queue queue;
	const struct device *device;
	struct shared_qp *shared;
	struct object *pd;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct srq *srq;
	struct shared_ring sq;
	/* All zero where the doorbell is a command. */
	struct doorbell doorbell;
	/* A bit for each opcode that both its type and its device allow. */
	uint32_t opcodes;
	/* Its lane's row of counters at its own port. */
	__u64 *counts;

	/* The lane guards these. dest_serial is the process that it is connected to. */
	uint64_t dest_serial;
	/* That process, and the epoch of its QP, when this one was connected. */
	pid_t dest_pid;
	uint32_t dest_epoch;
	/* On SRD, the QP that the waiting request is for. */
	uint32_t awaited_qpn;
	/* The state that a NIC would have it in, if it was abandoned for a killed peer. Or 0. */
	uint8_t state_on_nic;
	bool depth_named;
	struct silence silence;
	struct stall stall;
	struct wait wait;
	struct rnr_cost rnr;
	struct credit credit;
	/* NULL until it has sent or taken a packet, and for free(). See requester/flight.h. */
	struct link *link;
	/* How many PSNs from attr.sq_psn on have been sent. */
	uint32_t psns_in_flight;
	/* NULL without --strict. */
	struct late *late;
	/* For the driver: where in its ring the first request that has not ended is. */
	uint32_t sq_head;
	void *driver_data;
	/* The progress thread is at it now, and will plan its own next visit. */
	bool attending;
	/* In the error state, when receives were last flushed. */
	uint64_t flushed_at;
	/* In the error state, every peer that was admitted before has left its gate. */
	bool quiet;

	struct backoff backoff;
	/* Changed under both the control lock and the lane, but that the lane moves sq_psn on. */
	struct ib_uverbs_query_qp_resp attr;
};

/* Of an RC or UC QP. */
static inline struct destination qp_destination(const struct qp *qp)
{
	return (struct destination){ &qp->shared->path, qp->attr.dest_qp_num };
}

static inline const struct vg_service *qp_service(const struct qp *qp)
{
	return vg_service(qp->shared->type);
}

/* For findings: the QP that the first request waits for. */
static inline uint32_t qp_awaited(const struct qp *qp)
{
	return qp_service(qp)->connected ? qp->attr.dest_qp_num : qp->awaited_qpn;
}

/* NULL if the QP does not take it. */
static inline const struct vg_opcode *qp_operation(const struct qp *qp, uint32_t opcode)
{
	return opcode < VG_OPCODES && qp->opcodes >> opcode & 1 ? &vg_opcodes[opcode] : NULL;
}

#endif
