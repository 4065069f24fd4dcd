/* SPDX-License-Identifier: MIT */
/* mlx5's completion queues. */
#ifndef SHIM_DEVICES_MLX5_CQ_H
#define SHIM_DEVICES_MLX5_CQ_H

#include "shim/engine/objects/driver.h"

int mlx5_create_cq(struct cq *cq, uint32_t depth, const struct udata *udata);
int mlx5_resize_cq(struct cq *cq, uint32_t depth, const struct udata *udata);
void mlx5_destroy_cq(struct cq *cq);

uint32_t mlx5_cq_count(const struct peer *peer, const struct shared_cq *cq);
bool mlx5_cq_push(const struct peer *peer, struct shared_cq *cq, const struct ib_uverbs_wc *wc,
		  struct shared_recv_queue *rq);
void mlx5_cq_recover(const struct peer *peer, struct shared_cq *cq);

#endif
