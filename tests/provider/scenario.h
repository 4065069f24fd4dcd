/* SPDX-License-Identifier: MIT */
/*
 * A scenario is a small program that runs in a process of its own, under `verbguard run`, and
 * names each finding that it expects. Any other finding fails it.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <jansson.h>

#include "util/compiler.h"

struct scenario {
	const char *name;
	void (*run)(void);
	/* For VERBGUARD_OPTIONS. */
	const char *options;
	/* The values of VG_DEVICE that it is for. NULL stands for "shim rxe0 host". */
	const char *devices;
	/* The signal that is to end it. */
	int signal;
};

#define SCENARIO(function, ...)                                 \
	{                                                       \
		.name = #function, .run = function, __VA_ARGS__ \
	}

/* An argument runs only the scenarios whose names contain it. */
int run_scenarios(const struct scenario *scenarios, size_t count, int argc, char **argv);

#define SCENARIO_MAIN(scenarios)                                                    \
	int main(int argc, char **argv)                                             \
	{                                                                           \
		return run_scenarios(scenarios, ARRAY_SIZE(scenarios), argc, argv); \
	}

/* The value of VG_DEVICE. */
const char *device_name(void);
bool on_device(const char *name);

/* Takes the next finding. @text is part of its JSON, formatted as by printf. */
json_t *expect(const char *severity, const char *id, const char *text, ...) VG_PRINTF(3, 4);
void expect_nothing(void);

/* Runs @run in a child, and gives that child's summary. */
json_t *summary_of(void (*run)(void));
void assert_count(const json_t *summary, const char *key, long expected);

_Noreturn void skip_scenario(const char *reason);

#endif
