// SPDX-License-Identifier: MIT
#include "report/findings/summary.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "report/findings/filter.h"
#include "report/rules.h"
#include "report/state/kept.h"
#include "report/state/launcher.h"
#include "report/state/ledger.h"
#include "util/abandon.h"
#include "util/stack.h"

struct vg_tally *vg_tally;

/* Guards the tally's strings. No other lock of the layer is taken under it. */
static pthread_mutex_t summary_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool started;
static const char *_Atomic noted_blind_spot;
static void (*_Atomic appendix)(struct vg_record *record);

#define STREAM_SIZE (16 << 10)

/*
 * Made ready early, because a signal handler that calls exit() may have interrupted malloc(). They
 * are not from fmemopen(), whose streams libc lists, and then visits in the child of a fork().
 */
static struct stream {
	FILE *file;
	char *data;
	size_t size;
} text, json;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;

/* The seek grows its buffer. */
static void open_stream(struct stream *stream)
{
	stream->file = open_memstream(&stream->data, &stream->size);
	if (stream->file)
		fseek(stream->file, STREAM_SIZE, SEEK_SET);
}

static void prepare(void)
{
	int saved_errno = errno;

	open_stream(&text);
	open_stream(&json);
	vg_hold_json(vg_options());
	vg_filters_read();
	vg_record_set_rescue(vg_keep_record);
	errno = saved_errno;
}

bool vg_summary_start(void)
{
	struct vg_ledger *ledger;

	if (started)
		return true;
	ledger = vg_ledger_open();
	if (!ledger)
		return false;
	pthread_once(&prepared, prepare);
	pthread_mutex_lock(&summary_lock);
	if (!vg_tally)
		vg_tally = &ledger->tally;
	vg_tally->flags |= VG_TALLY_STARTED;
	started = true;
	pthread_mutex_unlock(&summary_lock);
	return true;
}

bool vg_summary_restart(void)
{
	return !started && vg_summary_start();
}

void vg_summary_flag(enum vg_tally_flag flag)
{
	if (vg_summary_start())
		vg_tally->flags |= flag;
}

void vg_summary_add_device(const char *name)
{
	pthread_mutex_lock(&summary_lock);
	for (int i = 0; i < VG_TALLY_DEVICES && strcmp(vg_tally->devices[i], name) != 0; i++) {
		if (!vg_tally->devices[i][0]) {
			snprintf(vg_tally->devices[i], sizeof(vg_tally->devices[i]), "%s", name);
			break;
		}
	}
	pthread_mutex_unlock(&summary_lock);
}

void vg_summary_blind_spot(const char *sentence)
{
	if (sentence == noted_blind_spot || !started || !vg_tally->mrs)
		return;
	/* exit() in a signal handler may have interrupted the holder. The next call tries again. */
	if (pthread_mutex_trylock(&summary_lock))
		return;
	snprintf(vg_tally->blind_spot, sizeof(vg_tally->blind_spot), "%s", sentence);
	noted_blind_spot = sentence;
	pthread_mutex_unlock(&summary_lock);
}

void vg_summary_add_mr(void)
{
	vg_tally->mrs++;
}

struct vg_tally_line *vg_summary_next_line(void)
{
	static atomic_uint next;

	return &vg_tally->lines[next++ % VG_TALLY_LINES];
}

void vg_summary_set_appendix(void (*write)(struct vg_record *record))
{
	appendix = write;
}

static size_t length_of(struct stream *stream)
{
	fflush(stream->file);
	return ftell(stream->file);
}

/* Translation entries get lines of text only for someone who has shown or been given a reason. */
static bool entries_matter(void)
{
	const struct vg_options *options = vg_options();
	bool raised = false;

	for (int severity = 0; severity < VG_SEVERITIES; severity++)
		raised |= vg_rule_set_has(&vg_tally->rules[severity], VG_MR_SMALL_PAGES) ||
			  vg_rule_set_has(&vg_tally->rules[severity], VG_MR_ENTRIES);
	return options->trace_mr || options->trace_segments || options->huge_pages ||
	       options->shim_entries || raised;
}

/* The launcher makes the record again from the tally, so that nothing is allocated here. */
static bool leave_to_launcher(const char *data, size_t size)
{
	vg_tally->flags |= VG_TALLY_OWES_SUMMARY;
	return vg_launcher_has_ledger();
}

static void write_summary(void *unused)
{
	struct vg_record record;
	size_t text_size, json_size;

	if (!vg_summary_start() || !text.file || !json.file)
		return;
	/* The layer may have been loaded during one test of many. */
	if (strncmp(vg_tally->identity.test, vg_current_test(), VG_TEST_NAME_SIZE - 1) != 0)
		vg_tally->identity.test[0] = '\0';
	rewind(text.file);
	rewind(json.file);
	vg_record_begin_in(&record, "summary", text.file, json.file);
	vg_tally_summarise(vg_tally, (struct vg_ending){ VG_EXITED }, &record);
	text_size = length_of(&text);
	if (appendix)
		appendix(&record);
	if (entries_matter())
		text_size = length_of(&text);
	fputs("}\n", json.file);
	/* Only a flush says where the data lies now. */
	fflush(text.file);
	json_size = length_of(&json);
	/* A summary has to follow its process's other records. */
	if (vg_tally->flags & VG_TALLY_OWES_RECORDS)
		vg_tally->flags |= VG_TALLY_OWES_SUMMARY;
	else
		vg_write_json(vg_options(), json.data, json_size, leave_to_launcher);
	vg_write_text(vg_options(), text.data, text_size);
	vg_tally->flags |= VG_TALLY_SUMMARISED;
}

void vg_summary_note_exit(void)
{
	if (started)
		vg_tally->flags |= VG_TALLY_CALLED_EXIT;
}

static bool summary_wanted(void)
{
	/* A child may have done no more than post to its parent's queues. */
	return started ? vg_tally->identity.pid == (uint32_t)getpid() :
			 vg_tally && vg_tally_requests(vg_tally);
}

static __attribute__((destructor)) void write_at_exit(void)
{
	if (!summary_wanted())
		return;
	/* As exit() is about to, so that the summary comes after the program's last line. */
	if (!ftrylockfile(stdout)) {
		fflush_unlocked(stdout);
		funlockfile(stdout);
	}
	vg_on_large_stack(write_summary, NULL);
}

void vg_summary_forget(void)
{
	pthread_mutex_init(&summary_lock, NULL);
	vg_abandon(text.file);
	vg_abandon(json.file);
	text = json = (struct stream){ 0 };
	prepared = (pthread_once_t)PTHREAD_ONCE_INIT;
	started = false;
	noted_blind_spot = NULL;
}
