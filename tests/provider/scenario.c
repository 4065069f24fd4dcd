// SPDX-License-Identifier: MIT
#include "scenario.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define EXIT_SKIP 77
#define SECONDS_PER_SCENARIO 240

static char json_path[] = "/tmp/verbguard-scenario.XXXXXX";
/* Its offset is shared with the children, so the parent reads on where they stopped. */
static int json_fd;
/* Keeps every record reachable, for the leak checker. */
static json_t *records;

const char *device_name(void)
{
	const char *name = getenv("VG_DEVICE");

	if (!name)
		errx(2, "VG_DEVICE is not set; run this through ctest");
	return name;
}

bool on_device(const char *name)
{
	return !strcmp(device_name(), name);
}

static json_t *next_record(void)
{
	json_t *record = json_loadfd(json_fd, JSON_DISABLE_EOF_CHECK, NULL);

	json_array_append_new(records, record);
	return record;
}

static const char *text_of(const json_t *record, const char *key)
{
	const char *text = json_string_value(json_object_get(record, key));

	return text ? text : "";
}

static json_t *next_finding(void)
{
	json_t *record;

	while ((record = next_record()) && !*text_of(record, "severity"))
		;
	return record;
}

json_t *expect(const char *severity, const char *id, const char *text, ...)
{
	json_t *finding = next_finding();
	char wanted[256], *dump;
	va_list args;

	va_start(args, text);
	vsnprintf(wanted, sizeof(wanted), text, args);
	va_end(args);
	if (!finding)
		fail_msg("expected %s [%s] \"%s\", but there is no finding", severity, id, wanted);
	dump = json_dumps(finding, 0);
	if (strcmp(text_of(finding, "id"), id) != 0 ||
	    strcmp(text_of(finding, "severity"), severity) != 0 || !strstr(dump, wanted))
		fail_msg("expected %s [%s] \"%s\", but got %s", severity, id, wanted, dump);
	free(dump);
	return finding;
}

void expect_nothing(void)
{
	json_t *finding = next_finding();

	if (finding)
		fail_msg("unexpected finding: %s", json_dumps(finding, 0));
}

static int run_in_child(void (*run)(void), const char *options)
{
	char settings[1024];
	int status;
	pid_t child;

	fflush(NULL);
	child = fork();
	assert_true(child >= 0);
	if (child) {
		assert_int_equal(waitpid(child, &status, 0), child);
		return status;
	}
	if (options) {
		snprintf(settings, sizeof(settings), "%s:json=%s:log=%s:%s",
			 getenv("VERBGUARD_OPTIONS"), json_path,
			 getenv("VG_VERBOSE") ? "/dev/stderr" : "/dev/null", options);
		setenv("VERBGUARD_OPTIONS", settings, 1);
	}
	/* A failure must end the child, not return into its copy of the test runner. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	setvbuf(stdout, NULL, _IONBF, 0);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	for (int number = 1; number < SIGSYS; number++)
		signal(number, SIG_DFL);
	alarm(SECONDS_PER_SCENARIO);
	run();
	exit(EXIT_SUCCESS);
}

json_t *summary_of(void (*run)(void))
{
	json_t *summary;

	assert_int_equal(run_in_child(run, NULL), 0);
	summary = next_record();
	assert_string_equal(text_of(summary, "id"), "summary");
	return summary;
}

void assert_count(const json_t *summary, const char *key, long expected)
{
	const json_t *count = json_object_get(summary, key);

	if (!json_is_integer(count) || json_integer_value(count) != expected)
		fail_msg("expected %s to be %ld in %s", key, expected, json_dumps(summary, 0));
}

void skip_scenario(const char *reason)
{
	printf("skipped: %s\n", reason);
	exit(EXIT_SKIP);
}

static void run_scenario(void **state)
{
	const struct scenario *scenario = *state;
	int status;

	assert_int_equal(ftruncate(json_fd, 0), 0);
	assert_int_equal(lseek(json_fd, 0, SEEK_SET), 0);
	status = run_in_child(scenario->run, scenario->options ? scenario->options : "");
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP)
		skip();
	assert_int_equal(status, scenario->signal);
	expect_nothing();
}

int run_scenarios(const struct scenario *scenarios, size_t count, int argc, char **argv)
{
	const char *device = getenv("VG_DEVICE");
	struct CMUnitTest tests[count];
	size_t chosen = 0;
	int failed;

	if (!device || !getenv("VERBGUARD_OPTIONS")) {
		fputs("Run this through ctest, or tests/provider/checked.\n", stderr);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; i < count; i++)
		if (strstr(scenarios[i].devices ? scenarios[i].devices : "shim rxe0 host",
			   device) &&
		    strstr(scenarios[i].name, argc > 1 ? argv[1] : ""))
			tests[chosen++] =
				(struct CMUnitTest){ .name = scenarios[i].name,
						     .test_func = run_scenario,
						     .initial_state = (void *)&scenarios[i] };
	records = json_array();
	json_fd = mkstemp(json_path);
	/* Some scenarios give up root. */
	if (json_fd < 0 || fchmod(json_fd, 0666) || !chosen)
		return EXIT_FAILURE;
	failed = _cmocka_run_group_tests(argv[0], tests, chosen, NULL, NULL);
	unlink(json_path);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
