/* SPDX-License-Identifier: MIT */
/* The translation entries that the MRs of all processes share. */
#ifndef SHIM_FABRIC_BUDGET_H
#define SHIM_FABRIC_BUDGET_H

#include "shim/base/base.h"

/* The user's setting, or else the device's own limit, which may be 0. */
uint64_t budget_limit(uint64_t of_device);
uint64_t budget_used(void);
bool budget_exchange(uint32_t id, uint64_t give_back, uint64_t take, uint64_t limit);

#endif
