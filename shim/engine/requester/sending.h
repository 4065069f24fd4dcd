/* SPDX-License-Identifier: MIT */
/* One request of any service: the segment that it makes, and the local link. */
#ifndef SHIM_ENGINE_REQUESTER_SENDING_H
#define SHIM_ENGINE_REQUESTER_SENDING_H

#include "shim/engine/objects/qp.h"
#include "shim/engine/requester/requester.h"
#include "shim/engine/responder/responder.h"
#include "shim/wire/envelope.h"

struct sending {
	struct qp *qp;
	const struct request *request;
	/* How many requests may go in the same move. */
	uint32_t most;
	struct destination to;
	/* It goes to a group, so no one delivery completes it. */
	bool multicast;
	struct segment segment;
	struct transfer transfer;
};

/* Checks the request's own fields, and adds its memory to the transfer. */
enum ibv_wc_status segment_make(const struct qp *qp, const struct request *request,
				struct segment *segment, struct transfer *transfer);

/* Addresses the segment and enters the responder. It fails silently if none answers. */
bool sending_enter(struct sending *sending, struct peer *peer, struct responder *responder);
/* The same, but it names the cause where no retry will. `peer` may be NULL. */
bool sending_reach(struct sending *sending, struct peer *peer, struct responder *responder);
/* Completes what succeeds, and leaves the responder. */
enum ibv_wc_status sending_deliver(struct sending *sending, struct responder *responder);
/* For UC, and UD, which gives the envelope: sends it by the packet link, and completes it. */
enum attempt_result sending_as_packets(struct sending *sending, const struct envelope *envelope,
				       struct peer *peer);
/* For a reliable message that the local link has not delivered, and never will. */
VG_COLD void sending_fail(struct sending *sending, enum ibv_wc_status status);
/* The unreliable services never learn what became of a message. */
void sending_finish_unreliable(struct sending *sending, enum ibv_wc_status status, uint32_t length);
/* Counts a message that was taken, and leaves the responder. Fails if it must be sent again. */
bool sending_commit(struct sending *sending, struct responder *responder);
/* As sending_deliver(), for a READ or atomic that is carried out though its lkey is bad. */
VG_COLD enum ibv_wc_status sending_lose_response(struct sending *sending,
						 struct responder *responder);

#endif
