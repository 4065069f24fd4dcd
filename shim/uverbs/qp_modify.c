// SPDX-License-Identifier: MIT
#include "shim/uverbs/commands.h"

#include "shim/base/capability.h"
#include "shim/base/lock.h"
#include "shim/base/refuse.h"
#include "shim/engine/causes/cause.h"
#include "shim/engine/objects/device.h"
#include "shim/engine/objects/gate.h"
#include "shim/engine/objects/object.h"
#include "shim/engine/objects/qp.h"
#include "shim/engine/objects/rings.h"
#include "shim/engine/objects/seize.h"
#include "shim/engine/requester/complete.h"
#include "shim/engine/requester/flight.h"
#include "shim/engine/requester/schedule.h"
#include "shim/engine/strict/unsent.h"
#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "shim/fabric/peer.h"
#include "shim/memory/mover.h"
#include "spec/access.h"
#include "spec/names.h"
#include "spec/transitions.h"

#define NUMBER_MASK 0xffffff
#define LONGEST_TIMER 31
#define MOST_RETRIES 7
#define PRIVILEGED_QKEY (1U << 31)

#define MIGRATION (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)
#define KNOWN_ATTRIBUTES ((IBV_QP_DEST_QPN << 1) - 1)

static bool transition_allowed(uint32_t type, uint32_t from, uint32_t to, uint32_t mask)
{
	const struct vg_service *service = vg_service(type);
	struct vg_misfit misfit;

	/* A reliable datagram takes what UD does, and one attribute more. */
	if (service->reliable && !service->connected && from == IBV_QPS_RTR && to == IBV_QPS_RTS)
		mask &= ~IBV_QP_RNR_RETRY;
	return vg_transition_check(service->attributes_of, from, to, mask, &misfit) &&
	       !misfit.missing && !misfit.extra && !(mask & ~KNOWN_ATTRIBUTES);
}

static int check_values(const struct device *device, const struct ib_uverbs_modify_qp *req)
{
	const struct device_limits *limits = device->limits;
	uint32_t mask = req->attr_mask;

	if (mask & limits->cannot_modify)
		return model_lacks(
			"the QP attribute IBV_QP_%s",
			vg_qp_attribute_name(__builtin_ctz(mask & limits->cannot_modify)) ?:
				"unknown");
	if (mask & MIGRATION && (mask & IBV_QP_ALT_PATH || req->path_mig_state != IBV_MIG_MIGRATED))
		return model_lacks("alternate paths");
	if ((mask & IBV_QP_PORT && req->port_num != SHIM_PORT) ||
	    (mask & IBV_QP_PKEY_INDEX && req->pkey_index) ||
	    (mask & IBV_QP_PATH_MTU &&
	     (req->path_mtu < IBV_MTU_256 || req->path_mtu > device->port->mtu)) ||
	    (mask & IBV_QP_TIMEOUT && req->timeout > LONGEST_TIMER) ||
	    (mask & IBV_QP_MAX_QP_RD_ATOMIC && req->max_rd_atomic > limits->max_rd_atomic) ||
	    (mask & IBV_QP_MAX_DEST_RD_ATOMIC && req->max_dest_rd_atomic > limits->max_rd_atomic))
		return refused(
			EINVAL,
			"the port, P_Key index, MTU, timeout or a READ depth is out of range");
	if (mask & IBV_QP_QKEY && req->qkey & PRIVILEGED_QKEY && !has_capability(CAP_NET_RAW))
		return refused(EPERM, "qkey is 0x%x, and Q_Keys from 0x80000000 need CAP_NET_RAW",
			       req->qkey);
	if (mask & IBV_QP_AV)
		return device_check_address(device, &req->dest);
	return 0;
}

/* Values are cut to the width that they have on the wire. */
static void store_values(struct ib_uverbs_query_qp_resp *attr,
			 const struct ib_uverbs_modify_qp *req)
{
#define STORE(bit, field, width) \
	(attr->field = req->attr_mask & (bit) ? req->field & (width) : attr->field)
	STORE(IBV_QP_ACCESS_FLAGS, qp_access_flags, UINT32_MAX);
	STORE(IBV_QP_PORT, port_num, UINT8_MAX);
	STORE(IBV_QP_QKEY, qkey, UINT32_MAX);
	STORE(IBV_QP_PATH_MTU, path_mtu, UINT8_MAX);
	STORE(IBV_QP_TIMEOUT, timeout, LONGEST_TIMER);
	STORE(IBV_QP_RETRY_CNT, retry_cnt, MOST_RETRIES);
	STORE(IBV_QP_RNR_RETRY, rnr_retry, MOST_RETRIES);
	STORE(IBV_QP_SQ_PSN, sq_psn, PSN_MASK);
	STORE(IBV_QP_DEST_QPN, dest_qp_num, NUMBER_MASK);
	STORE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, UINT8_MAX);
	STORE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, UINT8_MAX);
	STORE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, LONGEST_TIMER);
#undef STORE
	if (req->attr_mask & IBV_QP_AV)
		attr->dest = req->dest;
}

/* 0 stays, since it means that there are no READs at all. */
static uint8_t round_depth(uint8_t depth)
{
	return depth > 1 ? 2U << (31 - __builtin_clz(depth - 1)) : depth;
}

static void share_values(struct qp *qp, const struct ib_uverbs_modify_qp *req)
{
	if (req->attr_mask & IBV_QP_AV)
		qp->shared->path = path_make(qp->device, &req->dest);
	if (req->attr_mask & IBV_QP_RQ_PSN)
		qp->shared->expected_psn = req->rq_psn & PSN_MASK;
	qp->shared->path_mtu = qp->attr.path_mtu;
	qp->shared->access_ever |= qp->attr.qp_access_flags & VG_ACCESS_REMOTE;
	if (req->attr_mask & IBV_QP_ACCESS_FLAGS)
		qp->shared->access = qp->attr.qp_access_flags;
	qp->shared->dest_qpn = qp->attr.dest_qp_num;
	qp->shared->qkey = qp->attr.qkey;
	qp->shared->sq_psn = qp->attr.sq_psn;
	qp->shared->has_port = qp->attr.port_num != 0;
	qp->shared->min_rnr_timer = qp->attr.min_rnr_timer;
	qp->shared->max_dest_rd_atomic = qp->attr.max_dest_rd_atomic;
}

static void note_site(struct shared_qp *qp, uint32_t mask, uint32_t to, uintptr_t site)
{
	struct qp_story *story = &qp->story;

	if (mask & (IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY))
		story->rights_at = site;
	if (mask & IBV_QP_AV)
		story->rtr_at = site;
	if (mask & IBV_QP_SQ_PSN)
		story->rts_at = site;
	if (to != qp->state)
		story->moved_at = to <= IBV_QPS_INIT || to == IBV_QPS_ERR ? site : 0;
	/* It goes on after a failure, so the next one has a cause of its own. */
	if (to == IBV_QPS_RESET || to == IBV_QPS_RTS)
		story->cause = 0;
}

static void reset(struct qp *qp)
{
	const struct shared_recv_queue *rq = &qp->shared->rq;

	schedule_reset(qp);
	if (!qp->srq)
		ring_ops(&rq->ring)->recv_discard(&self, rq);
	if (qp->dest_serial) {
		qp->shared->reused = true;
		qp->shared->epoch++;
	}
	qp->shared->rq.refused_by = 0;
	qp->shared->owed_status = IBV_WC_SUCCESS;
	qp->shared->established = false;
	qp->shared->access_ever = 0;
	qp->dest_serial = 0;
	qp->depth_named = false;
	qp->silence = (struct silence){};
}

static void announce_drained(struct qp *qp)
{
	if (flights_exist(qp))
		qp->link->flights.owes_drained = true;
	else
		qp_raise(&self, qp->shared, IBV_EVENT_SQ_DRAINED);
}

static bool stops_the_qp(const struct ib_uverbs_modify_qp *req)
{
	return req->attr_mask & IBV_QP_STATE &&
	       (req->qp_state == IBV_QPS_RESET || req->qp_state == IBV_QPS_ERR);
}

static bool takes_access_away(const struct qp *qp, const struct ib_uverbs_modify_qp *req)
{
	if (stops_the_qp(req))
		return true;
	return req->attr_mask & IBV_QP_ACCESS_FLAGS &&
	       qp->attr.qp_access_flags & ~req->qp_access_flags & VG_ACCESS_REMOTE;
}

/*
 * The caller holds the lane. It holds the gate too, unless a stopped peer has that and the change
 * takes no access away.
 */
static int change_state(struct qp *qp, const struct ib_uverbs_modify_qp *req, void *site)
{
	bool abandoned = qp->state_on_nic && !stops_the_qp(req);
	uint32_t from = abandoned ? qp->state_on_nic : qp->shared->state;
	uint32_t to = req->attr_mask & IBV_QP_STATE ? req->qp_state : from;
	uint32_t assumed = req->attr_mask & IBV_QP_CUR_STATE ? req->cur_qp_state : from;

	if (assumed != from)
		return refused(EINVAL, "cur_qp_state is %s, but the QP is in %s",
			       vg_qp_state_name(assumed), vg_qp_state_name(from));
	if (!transition_allowed(qp->shared->type, from, to, req->attr_mask))
		return refused(EINVAL, "attr_mask 0x%x does not take the QP from %s to %s",
			       req->attr_mask, vg_qp_state_name(from), vg_qp_state_name(to));
	store_values(&qp->attr, req);
	if (qp->device->limits->rounds_read_depths) {
		qp->attr.max_rd_atomic = round_depth(qp->attr.max_rd_atomic);
		qp->attr.max_dest_rd_atomic = round_depth(qp->attr.max_dest_rd_atomic);
	}
	share_values(qp, req);
	qp->state_on_nic = abandoned ? to : IBV_QPS_RESET;
	if (!abandoned)
		note_site(qp->shared, req->attr_mask, to, (uintptr_t)site);
	if (to == IBV_QPS_ERR) {
		qp_set_error(&self, qp->shared);
		qp_flush_receives(&self, qp->shared);
		return 0;
	}
	/* An abandoned QP stays failed. So does one that the stopped peer has just failed. */
	atomic_compare_exchange_strong(&qp->shared->state, &from, to);
	if (to == IBV_QPS_RESET)
		reset(qp);
	if (req->attr_mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && req->en_sqd_async_notify)
		announce_drained(qp);
	return 0;
}

/* Meeting the peer now means that its death is noticed even if this QP never sends. */
static void meet_destination(struct qp *qp)
{
	struct peer *peer = path_is_remote(&qp->shared->path) ?
				    NULL :
				    peer_find(qpn_node(qp->attr.dest_qp_num), 0);
	uint32_t index = qpn_index(qp->attr.dest_qp_num);

	if (peer && peer != &self && packet_link && !mover_may_copy(peer, FROM_PEER))
		peer->no_copy = true;
	qp->dest_serial = peer ? peer->serial : UINT64_MAX;
	qp->dest_pid = peer ? process_of(peer).pid : 0;
	qp->dest_epoch = peer && node_has(peer, TABLE_QP, index) ? peer->node->qps[index].epoch : 0;
}

int cmd_modify_qp(struct command *cmd)
{
	const struct ib_uverbs_modify_qp *req = cmd->in;
	struct qp *qp = object_find(OBJECT_QP, cmd->context, req->qp_handle);
	int err = qp ? check_values(cmd->device, req) : ENOENT;
	void *site = vg_site_here();
	bool entered = true;

	if (err)
		return err;
	if (stops_the_qp(req))
		unsent_check(qp, "ibv_modify_qp");
	if (!takes_access_away(qp, req)) {
		lane_lock(req->qp_handle);
		entered = gate_try(req->qp_handle);
	} else if (!qp_seize(qp, "ibv_modify_qp")) {
		return ENOENT;
	}
	err = change_state(qp, req, site);
	if (entered)
		gate_leave(gate_of(&self, req->qp_handle));
	if (!err && req->attr_mask & IBV_QP_DEST_QPN)
		meet_destination(qp);
	if (!err)
		schedule_run(qp);
	lane_unlock(req->qp_handle);
	return err;
}

int cmd_modify_qp_ex(struct command *cmd)
{
	const struct ib_uverbs_ex_modify_qp *req = cmd->in;
	struct ib_uverbs_ex_modify_qp_resp *resp = cmd->out;

	resp->response_length = sizeof(*resp);
	return req->base.attr_mask & IBV_QP_RATE_LIMIT ? model_lacks("rate limits") :
							 cmd_modify_qp(cmd);
}
