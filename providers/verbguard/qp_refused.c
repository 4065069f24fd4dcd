// SPDX-License-Identifier: MIT
/* qp-modify: why the device refused ibv_modify_qp(). */
#include <errno.h>

#include "providers/verbguard/qp.h"

enum {
	RC,
	UC,
	UD,
	TYPES
};

#define INIT_CONNECTED (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define INIT_UD (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY)
#define PATH (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define RTR_OPTIONS (IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX)
#define RTS_UC (IBV_QP_CUR_STATE | IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE)
#define RTS_OPTIONS                                                                   \
	{                                                                             \
		RTS_UC | IBV_QP_MIN_RNR_TIMER, RTS_UC, IBV_QP_CUR_STATE | IBV_QP_QKEY \
	}
#define DRAINED (IBV_QP_AV | RTR_OPTIONS | IBV_QP_PATH_MIG_STATE)
#define NOTIFY IBV_QP_EN_SQD_ASYNC_NOTIFY

/* Besides these, any state may go to RESET, and any but RESET to ERR, with no attribute. */
static const struct transition {
	enum ibv_qp_state from;
	enum ibv_qp_state to;
	int required[TYPES];
	int optional[TYPES];
} transitions[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, { INIT_CONNECTED, INIT_CONNECTED, INIT_UD } },
	{ IBV_QPS_INIT, IBV_QPS_INIT, { 0 }, { INIT_CONNECTED, INIT_CONNECTED, INIT_UD } },
	{ IBV_QPS_INIT,
	  IBV_QPS_RTR,
	  { PATH | RESPONDER, PATH, 0 },
	  { RTR_OPTIONS, RTR_OPTIONS, IBV_QP_PKEY_INDEX | IBV_QP_QKEY } },
	{ IBV_QPS_RTR,
	  IBV_QPS_RTS,
	  { IBV_QP_SQ_PSN | REQUESTER, IBV_QP_SQ_PSN, IBV_QP_SQ_PSN },
	  RTS_OPTIONS },
	{ IBV_QPS_RTS, IBV_QPS_RTS, { 0 }, RTS_OPTIONS },
	{ IBV_QPS_RTS, IBV_QPS_SQD, { 0 }, { NOTIFY, NOTIFY, NOTIFY } },
	{ IBV_QPS_SQD, IBV_QPS_RTS, { 0 }, RTS_OPTIONS },
	{ IBV_QPS_SQD,
	  IBV_QPS_SQD,
	  { 0 },
	  { DRAINED | IBV_QP_PORT | REQUESTER | RESPONDER, DRAINED,
	    IBV_QP_PKEY_INDEX | IBV_QP_QKEY } },
	{ IBV_QPS_SQE,
	  IBV_QPS_RTS,
	  { 0 },
	  { 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS, IBV_QP_CUR_STATE | IBV_QP_QKEY } },
};

static const char *const attribute_names[] = {
	"STATE",
	"CUR_STATE",
	"EN_SQD_ASYNC_NOTIFY",
	"ACCESS_FLAGS",
	"PKEY_INDEX",
	"PORT",
	"QKEY",
	"AV",
	"PATH_MTU",
	"TIMEOUT",
	"RETRY_CNT",
	"RNR_RETRY",
	"RQ_PSN",
	"MAX_QP_RD_ATOMIC",
	"ALT_PATH",
	"MIN_RNR_TIMER",
	"SQ_PSN",
	"MAX_DEST_RD_ATOMIC",
	"PATH_MIG_STATE",
	"CAP",
	"DEST_QPN",
};

#define NAMED_ATTRIBUTES ((1 << ARRAY_SIZE(attribute_names)) - 1)

struct refusal {
	struct vg_qp *qp;
	struct vg_context *context;
	const struct ibv_qp_attr *attr;
	int mask;
	int error;
	struct vg_call call;
};

static const struct transition *find_transition(enum ibv_qp_state from, enum ibv_qp_state to)
{
	static const struct transition plain;

	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		return &plain;
	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return &transitions[i];
	return NULL;
}

static void print_attributes(struct vg_finding *finding, const char *label, int mask)
{
	const char *separator = label;

	for (size_t bit = 0; bit < ARRAY_SIZE(attribute_names); bit++) {
		if (mask & 1 << bit) {
			vg_finding_print(finding, "%sIBV_QP_%s", separator, attribute_names[bit]);
			separator = " | ";
		}
	}
	if (mask)
		vg_finding_print(finding, "\n");
}

static bool explain_mask(const struct refusal *refusal, const struct transition *transition,
			 enum ibv_qp_state from, enum ibv_qp_state to)
{
	static const char *const type_names[TYPES] = { "an RC", "a UC", "a UD" };
	int type = refusal->qp->type - IBV_QPT_RC, missing, extra;
	struct vg_finding finding;

	if (type < 0 || type >= TYPES)
		return false;
	missing = transition->required[type] & ~refusal->mask;
	extra = refusal->mask & NAMED_ATTRIBUTES &
		~(IBV_QP_STATE | transition->required[type] | transition->optional[type]);
	if (!missing && !extra)
		return false;
	vg_finding_begin(&finding, &refusal->call, VG_QP_MODIFY, VG_ERROR);
	vg_finding_print(&finding, "attr_mask 0x%x does not fit taking %s QP from %s to %s\n",
			 refusal->mask, type_names[type], vg_qp_state_name(from),
			 vg_qp_state_name(to));
	print_attributes(&finding, "missing: ", missing);
	print_attributes(&finding, "not allowed: ", extra);
	vg_finding_end(&finding);
	return true;
}

static bool explain_transition(const struct refusal *refusal)
{
	enum ibv_qp_state believed = refusal->qp->state, from, to;
	const struct transition *transition;

	if (refusal->context->iwarp || !vg_qp_query_state(refusal->qp))
		return false;
	from = refusal->mask & IBV_QP_CUR_STATE ? refusal->attr->cur_qp_state : refusal->qp->state;
	to = refusal->mask & IBV_QP_STATE ? refusal->attr->qp_state : from;
	transition = find_transition(from, to);
	if (transition)
		return explain_mask(refusal, transition, from, to);
	/* Teardown code moves to ERR whatever the state, and a peer can fail a QP at any time. */
	vg_report(&refusal->call, VG_QP_MODIFY,
		  to == IBV_QPS_ERR || believed != refusal->qp->state ? VG_INFO : VG_ERROR,
		  "the QP is in %s, and there is no transition from there to %s",
		  vg_qp_state_name(from), vg_qp_state_name(to));
	return true;
}

static bool explain_port(const struct refusal *refusal, const char *field, uint8_t port)
{
	uint8_t count = vg_device_attr(refusal->context)->phys_port_cnt;

	return count && (!port || port > count) &&
	       vg_blame(&refusal->call, VG_QP_MODIFY, VG_ERROR, "Ports are numbered from 1.",
			"%s is %u, but the device's ports are 1 to %u", field, port, count);
}

static bool gid_is_empty(const struct vg_context *context, const struct ibv_ah_attr *ah)
{
	union ibv_gid gid;

	return context->query_gid &&
	       (context->query_gid(context->ibctx, ah->port_num, ah->grh.sgid_index, &gid) ||
		(!gid.global.subnet_prefix && !gid.global.interface_id));
}

static bool explain_address(const struct refusal *refusal)
{
	static const char pick_gid[] = "Pick a GID index that 'ibv_devinfo -v' lists.";
	const struct ibv_ah_attr *ah = &refusal->attr->ah_attr;
	struct ibv_port_attr port;

	if (explain_port(refusal, "ah_attr.port_num", ah->port_num))
		return true;
	if (!vg_port_attr(refusal->context, ah->port_num, &port))
		return false;
	if (!ah->is_global)
		return port.link_layer == IBV_LINK_LAYER_ETHERNET &&
		       vg_blame(
			       &refusal->call, VG_QP_MODIFY, VG_ERROR,
			       "Set is_global, grh.dgid and grh.sgid_index; most tools take a GID index.",
			       "ah_attr.is_global is 0, but port %u is RoCE, which needs a GRH",
			       ah->port_num);
	if (ah->grh.sgid_index >= port.gid_tbl_len)
		return vg_blame(&refusal->call, VG_QP_MODIFY, VG_ERROR, pick_gid,
				"grh.sgid_index is %u, but the GID table of port %u has %d entries",
				ah->grh.sgid_index, ah->port_num, port.gid_tbl_len);
	if (gid_is_empty(refusal->context, ah))
		return vg_blame(&refusal->call, VG_QP_MODIFY, VG_INFO, pick_gid,
				"grh.sgid_index is %u, and that GID entry of port %u is empty",
				ah->grh.sgid_index, ah->port_num);
	return (refusal->error == ETIMEDOUT || refusal->error == ENETUNREACH ||
		refusal->error == EHOSTUNREACH) &&
	       vg_blame(&refusal->call, VG_QP_MODIFY, VG_INFO,
			"Check the route, and that both ends use GIDs of one subnet.",
			"grh.dgid cannot be reached from GID %u of port %u: %s", ah->grh.sgid_index,
			ah->port_num, strerror(refusal->error));
}

static bool explain_depth(const struct refusal *refusal, int bit, const char *field, int value,
			  int limit)
{
	return refusal->mask & bit && value > limit &&
	       vg_blame(&refusal->call, VG_QP_MODIFY, VG_INFO, vg_rules[VG_QP_CAP].remedy,
			"%s is %d, over the device's limit of %d", field, value, limit);
}

void vg_qp_explain_modify(struct vg_qp *qp, const struct ibv_qp_attr *attr, int mask, int error)
{
	struct vg_context *context = qp->node.context;
	const struct ibv_device_attr *device = vg_device_attr(context);
	const struct refusal refusal = { qp,	context,
					 attr,	mask,
					 error, { "ibv_modify_qp", context, NULL, qp->qp_num } };

	if (error == EOPNOTSUPP || (error == EINVAL && explain_transition(&refusal)))
		return;
	if (mask & IBV_QP_PORT && explain_port(&refusal, "port_num", attr->port_num))
		return;
	if (mask & IBV_QP_AV && !context->iwarp && explain_address(&refusal))
		return;
	if (!explain_depth(&refusal, IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic,
			   device->max_qp_init_rd_atom))
		explain_depth(&refusal, IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic",
			      attr->max_dest_rd_atomic, device->max_qp_rd_atom);
}
