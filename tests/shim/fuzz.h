/* SPDX-License-Identifier: MIT */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* How many commands the device has accepted and refused, after the fixed opening ones. */
extern unsigned long fuzz_accepted, fuzz_refused;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
