/* SPDX-License-Identifier: MIT */
#ifndef VG_VERBS_WR_H
#define VG_VERBS_WR_H

#include "providers/verbguard/track/qp.h"

/* Takes over the QP's ibv_wr_*() functions, if it has them. @send_ops are those it was granted. */
void vg_wr_hook(struct vg_qp *qp, uint64_t send_ops);

#endif
