// SPDX-License-Identifier: MIT
#include "cli/paging/command.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"
#include "cli/paging/listing.h"
#include "cli/paging/number.h"

bool option_value(const char *name, const char *(*parse)(const char *, uint64_t *), uint64_t *value)
{
	const char *problem = parse(optarg, value);

	if (problem)
		usage_error("--%s '%s' %s", name, optarg, problem);
	return !problem;
}

static bool take_base(struct segment_options *input)
{
	input->base = !strcmp(optarg, "16") ? 16 : !strcmp(optarg, "10") ? 10 : 0;
	return input->base || !usage_error("--base '%s' is not 10 or 16", optarg);
}

static bool take_second(struct segment_options *input)
{
	static const char *const pairs[] = {
		[PAIRS_LENGTH] = "length", [PAIRS_END] = "end", [PAIRS_LAST] = "last"
	};

	for (input->pairs = PAIRS_LENGTH; input->pairs <= PAIRS_LAST; input->pairs++)
		if (!strcasecmp(optarg, pairs[input->pairs]))
			return true;
	return !usage_error("--second '%s' is not length, end or last", optarg);
}

static bool take_option(const struct paging_command *command, struct paging_job *job, int option,
			char **argv)
{
	switch (option) {
	case 'o':
		return option_value("offset", parse_number, &job->input.offset);
	case 'P':
		return take_second(&job->input);
	case 'B':
		return take_base(&job->input);
	case 'j':
		job->json = true;
		return true;
	case 'h':
		job->help = true;
		return true;
	case '?':
	case ':':
		return !option_error(option, argv);
	default:
		return command->take_option(job, option);
	}
}

int paging_run(const struct paging_command *command, struct paging_job *job, int argc, char **argv)
{
	int option, status;

	while ((option = getopt_long(argc, argv, ":h", command->options, NULL)) != -1)
		if (!take_option(command, job, option, argv))
			return EXIT_USAGE;
	if (job->help) {
		fputs(command->help, stdout);
		return EXIT_SUCCESS;
	}
	if (!command->check_options(job) || !segments_read(argv + optind, job->input, &job->list))
		return EXIT_USAGE;
	status = command->run(job);
	if (status != EXIT_USAGE)
		listing_warn_of_virtual(&job->list);
	segments_free(&job->list);
	return status;
}
