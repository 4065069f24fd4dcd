/* SPDX-License-Identifier: MIT */
/* Completions in EFA's form, but for the bit that hands them over. */
#ifndef SHIM_DEVICES_EFA_CQE_H
#define SHIM_DEVICES_EFA_CQE_H

#include <rdma/ib_user_verbs.h>

#include "shim/devices/efa/abi.h"
#include "shim/fabric/node.h"

struct efa_cqe efa_cqe_of_send(const struct ib_uverbs_wc *wc);
/* For a QP of that node and PD. */
struct efa_cqe efa_cqe_of_receive(const struct peer *peer, uint32_t pd,
				  const struct ib_uverbs_wc *wc);

#endif
