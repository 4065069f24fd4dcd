/* SPDX-License-Identifier: MIT */
/* EFA's completion queues. The device does not know how far one has been polled. */
#ifndef SHIM_DEVICES_EFA_CQ_H
#define SHIM_DEVICES_EFA_CQ_H

#include "shim/engine/objects/driver.h"

int efa_create_cq(struct cq *cq, uint32_t depth, const struct udata *udata);
void efa_destroy_cq(struct cq *cq);

bool efa_cq_push(const struct peer *peer, struct shared_cq *cq, const struct ib_uverbs_wc *wc,
		 struct shared_recv_queue *rq);
void efa_cq_recover(const struct peer *peer, struct shared_cq *cq);

#endif
