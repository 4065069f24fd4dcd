/* SPDX-License-Identifier: MIT */
/* Which queues direct verbs reach out of the layer's sight, and the limits that only they tell. */
#ifndef VG_TRACK_DIRECT_H
#define VG_TRACK_DIRECT_H

#include "providers/verbguard/track/queue.h"

/* As the device is opened: rebinds the imports of the calls that say what they reach. */
void vg_direct_hook(struct vg_context *context, void *vendor_library);

/* Looks for imports of such calls that were not rebound. Those may reach anything. */
void vg_direct_find_unhooked(struct vg_context *context);

/* The longest READ or WRITE on SRD, or 0 if the provider does not tell. */
uint32_t vg_direct_max_rdma_size(const struct vg_context *context);

/* Whether its requests may be posted, or their completions polled, out of sight. */
bool vg_queue_is_exposed(const struct vg_queue *queue);

#endif
