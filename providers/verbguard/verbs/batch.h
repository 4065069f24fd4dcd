/* SPDX-License-Identifier: MIT */
/* A batch, from ibv_wr_start() to its end, and the send queue's lock that it holds meanwhile. */
#ifndef VG_VERBS_BATCH_H
#define VG_VERBS_BATCH_H

#include "providers/verbguard/track/qp.h"
#include "providers/verbguard/verbs/flight.h"

/* Puts the caller's function of that name in the place of the vendor's, if it has one. */
#define VG_HOOK_WR(saved, live, name)          \
	do {                                   \
		(saved).name = (live)->name;   \
		if ((saved).name)              \
			(live)->name = (name); \
	} while (0)

/* Takes over wr_start, wr_complete and wr_abort. */
void vg_batch_hook(struct vg_qp *qp);

/* Again, after a call in which the vendor may have rewritten wr_complete. */
void vg_batch_hook_again(struct vg_qp *qp);

void vg_await_sends(struct vg_qp *qp) VG_COLD;

/* The way to wait for the send queue's lock, since a batch can end without giving it back. */
VG_INLINE void vg_lock_sends(struct vg_qp *qp)
{
	if (unlikely(!vg_try_lock(&qp->sq.lock)))
		vg_await_sends(qp);
}

/* Admits the pending request, if there is one. Gives whether the vendor may go on. */
VG_INLINE bool vg_batch_admit(struct vg_qp *qp, const struct ibv_sge *sg_list, int count,
			      const char *call)
{
	struct vg_request *request = qp->batch.pending;
	int error;

	if (unlikely(!request))
		return !qp->batch.error;
	qp->batch.pending = NULL;
	error = vg_admit(&(struct vg_check){ &qp->sq, request, sg_list, count, true }, call);
	if (unlikely(error))
		qp->batch.error = error;
	return !error;
}

/* The same, out of line. */
bool vg_batch_admit_list(struct vg_qp *qp, const struct ibv_sge *sg_list, size_t count,
			 const char *call);

#endif
