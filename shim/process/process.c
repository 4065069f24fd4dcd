// SPDX-License-Identifier: MIT
#include "shim/process/process.h"

#include <semaphore.h>

#include "shim/base/events.h"
#include "shim/base/file.h"
#include "shim/base/lock.h"
#include "shim/base/loop.h"
#include "shim/base/own_fd.h"
#include "shim/base/say.h"
#include "shim/devices/devices.h"
#include "shim/devices/sysfs.h"
#include "shim/engine/link/link.h"
#include "shim/engine/objects/doorbell.h"
#include "shim/engine/objects/gate.h"
#include "shim/engine/objects/gid_table.h"
#include "shim/engine/objects/object.h"
#include "shim/engine/objects/region.h"
#include "shim/engine/objects/window.h"
#include "shim/engine/progress.h"
#include "shim/engine/strict/strict.h"
#include "shim/engine/strict/unsent.h"
#include "shim/fabric/attach.h"
#include "shim/fabric/counters.h"
#include "shim/fabric/fabric.h"
#include "shim/fabric/heap.h"
#include "shim/fabric/network.h"
#include "shim/fabric/node.h"
#include "shim/fabric/peer.h"
#include "shim/memory/memory.h"
#include "shim/memory/mover.h"
#include "shim/memory/views.h"
#include "shim/process/last_thread.h"
#include "shim/process/leak_check.h"
#include "shim/process/streams.h"
#include "shim/wire/wire.h"
#include "util/files.h"
#include "util/threads.h"
#include "util/untraced.h"

struct startup {
	sem_t done;
	int err;
};

/* How long an exit may take before other threads go on without the device's sysfs. */
#define EXIT_PATIENCE (2 * SEC)

/* The control lock guards it. */
static bool started;
static void (*say_farewell)(void);
static _Atomic(pid_t) exiting_thread;
static _Atomic(uint64_t) exit_deadline;

static void forget_node(void)
{
	wire_forget();
	peers_forget();
	loop_forget();
	progress_forget();
	gid_tables_forget();
	objects_forget();
	regions_forget();
	memory_forget();
	mws_forget();
	node_forget();
	started = false;
}

void process_will_clone(void)
{
	if (!memory_is_pooled() || shim_entered)
		return;
	control_lock();
	regions_make_private();
	control_unlock();
}

static void before_fork(void)
{
	streams_pass_on();
	control_lock();
	regions_make_private();
	leak_check_before_fork();
	steady_lock(&peers_lock);
	steady_lock(&events_lock);
	steady_lock(&own_fds_lock);
	own_fds_before_fork();
}

static void after_fork(void)
{
	steady_unlock(&own_fds_lock);
	steady_unlock(&events_lock);
	steady_unlock(&peers_lock);
	control_unlock();
}

/* The child starts with no device, and must not keep its parent's sockets open. */
static void after_fork_in_child(void)
{
	leak_check_in_child();
	files_inherit();
	control_forget();
	own_fds_forget();
	forget_node();
	fabric_forget();
	after_fork();
}

static void prepare_once(void)
{
	devices_init();
	progress_listen();
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static int check_model(void)
{
	static bool said;
	struct vg_options_error error;

	if (vg_options_fit_model(vg_options(), &error))
		return 0;
	if (!said)
		shim_say("%s", error.text);
	said = true;
	return ENODEV;
}

int process_attach(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int err;

	pthread_once(&once, prepare_once);
	err = check_model() ?: fabric_attach(sysfs_remove);
	if (!err)
		devices_plug_in();
	return err;
}

static void wake_self(void)
{
	peer_wake(&self);
}

static int set_up(void)
{
	int err = node_create();

	lanes_init();
	heap_init();
	if (!err)
		err = sheet_take(fabric_fd(), self.id, self.serial);
	if (!err)
		err = loop_init(wake_self);
	if (!err)
		err = peers_start();
	link_start();
	peer_handlers.inject = outage_inject;
	return err ?: wire_start();
}

static void attend(void)
{
	progress_attend();
	views_attend();
	wire_attend();
}

/* Setting up happens here because the token belongs to a thread, and only this one lasts. */
static void *progress_thread(void *arg)
{
	struct startup *startup = arg;
	int err = set_up();

	startup->err = err;
	sem_post(&startup->done);
	vg_untraced_begin();
	if (!err)
		loop_run(attend);
	vg_untraced_end();
	return NULL;
}

static int start_thread(void)
{
	struct startup startup;
	pthread_t thread;
	int err;

	sem_init(&startup.done, 0, 0);
	err = vg_thread_start(&thread, "verbguard-shim", progress_thread, &startup);
	if (!err) {
		while (sem_wait(&startup.done))
			;
		err = startup.err;
		if (err)
			pthread_join(thread, NULL);
		else
			leak_check_prepare(thread);
	}
	sem_destroy(&startup.done);
	return err;
}

static void interface_changed(void)
{
	if (network)
		device_follow_interface(device_at(0));
}

int process_start(void)
{
	int err;

	if (started)
		return 0;
	err = process_attach() ?: mover_init(gates_await_changing) ?: wire_load();
	if (err)
		return err;

	err = start_thread();
	if (err) {
		shim_say("cannot add this process to the device: %s", vg_file_error(err));
		node_unmap(&self);
		forget_node();
		return err;
	}
	started = true;
	gid_tables_watch(interface_changed);
	last_thread_matters();
	return 0;
}

/*
 * Only names are removed, since other threads may still use the device.
 * It takes none of this process's locks and does not allocate: a signal handler may call _exit().
 */
void process_exiting(void)
{
	int cancel_state;

	if (attached_pid != getpid())
		return;
	/* Or the process would live on, and keep all others out of the state folder. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	wire_linger();
	exit_deadline = clock_now() + EXIT_PATIENCE;
	exiting_thread = gettid();
	attached_pid = 0;
	node_exiting();
	fabric_detach();
	pthread_setcancelstate(cancel_state, NULL);
}

void process_yield_to_exit(void)
{
	int saved_errno = errno;

	while (exiting_thread && exiting_thread != gettid() && clock_now() < exit_deadline)
		usleep(10000);
	errno = saved_errno;
}

void process_say_farewell_by(void (*say)(void))
{
	say_farewell = say;
}

static void after_destructors(int status, void *arg)
{
	if (attached_pid == getpid() && !shim_entered && network && say_farewell) {
		control_lock();
		say_farewell();
		control_unlock();
	}
	process_exiting();
}

/* A child that no fork handler ran for has its parent's queues, and perhaps a lock that is held. */
static __attribute__((destructor)) void exit_in_order(void)
{
	if (attached_pid == getpid() && !shim_entered && (strict || doorbells_exist())) {
		control_lock();
		doorbells_answer_at_exit();
		unsent_check_at_exit();
		control_unlock();
	}
	/* Peers learn of the exit now, since a leak checker may end the process without a word. */
	if (attached_pid == getpid())
		node_exiting();
	/* Later destructors may read sysfs. A handler that is added now runs after them all. */
	on_exit(after_destructors, NULL);
}
