// SPDX-License-Identifier: MIT
/* subject STEP...: a program for the launcher's tests, which opens two ends and takes each step. */
// ctest: PROGRAM LIBRARIES stand-in
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/rig/rig.h"

static struct end *a;
static volatile sig_atomic_t in_handler, die_for_libdw;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): glibc's names.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

/* The signal might have come in the middle of malloc(), and then this would be a deadlock. */
void *malloc(size_t size)
{
	if (in_handler)
		raise(SIGABRT);
	return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	if (in_handler)
		raise(SIGABRT);
	return __libc_calloc(count, size);
}

/* Its lock is recursive, but not while it is being taken. */
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *arg)
{
	static __typeof__(dl_iterate_phdr) *next;

	if (in_handler)
		raise(SIGABRT);
	if (!next)
		next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
	return next(visit, arg);
}
#endif

void *dlopen(const char *path, int flags)
{
	__typeof__(dlopen) *next = dlsym(RTLD_NEXT, "dlopen");

	if (die_for_libdw && path && strstr(path, "libdw"))
		raise(SIGKILL);
	return next(path, flags);
}

static void error(void)
{
	post_one(a, IBV_WR_RDMA_WRITE, sge_in(a->mr, BUFFER_SIZE, 8));
}

static void overfill(unsigned int flags)
{
	struct end *end = open_pair();

	for (uint32_t i = 0; i <= end->cap.max_send_wr; i++)
		post_write(end, i, flags);
}

static void warning(void)
{
	overfill(0);
}

static void info(void)
{
	overfill(IBV_SEND_SIGNALED);
}

static void die_reporting(void)
{
	die_for_libdw = true;
	error();
}

static void exit_from_handler(int number)
{
	in_handler = true;
	exit(EXIT_SUCCESS); // NOLINT(bugprone-signal-handler,cert-sig30-c): programs do.
}

static void exit_in_handler(void)
{
	signal(SIGALRM, exit_from_handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1000 + getpid() % 977 },
		  NULL);
	for (;;)
		ibv_dereg_mr(must_register(a, a->buffer, 4096, 0));
}

static void fork_job(void)
{
	pid_t child = fork();

	if (!child) {
		a = open_pair();
		return;
	}
	waitpid(child, NULL, 0);
	exit(EXIT_SUCCESS);
}

static void quick_exit_0(void)
{
	_exit(EXIT_SUCCESS);
}

/* As the runtime of Go does. */
static void raw_exit(void)
{
	syscall(SYS_exit_group, EXIT_SUCCESS);
}

static void crash(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(SIGSEGV, SIG_DFL);
	raise(SIGSEGV);
}

static void data_on(int fd)
{
	close(fd);
	assert_int_equal(open("data", O_WRONLY | O_CREAT | O_TRUNC, 0666), fd);
	assert_int_equal(write(fd, "data\n", 5), 5);
}

static void data_on_1(void)
{
	data_on(STDOUT_FILENO);
}

static void data_on_2(void)
{
	data_on(STDERR_FILENO);
}

static void close_all(void)
{
	for (int fd = STDERR_FILENO + 1; fd < 2048; fd++)
		close(fd);
}

/* Without root, a file that its owner may not write has the same effect. */
static void drop_privileges(void)
{
	assert_int_equal(getuid() ? chmod("records.jsonl", 0444) : setuid(65534), 0);
}

static void enter_jail(void)
{
	assert_int_equal(chroot("jail"), 0);
}

static void no_descriptors(void)
{
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }), 0);
}

/* With no descriptor left, the watcher cannot tell what kind of memory goes. */
static void exit_in_handler_when_blind(void)
{
	struct ibv_mr *mr = must_register(a, map_pages(4096), 4096, 0);

	no_descriptors();
	madvise(mr->addr, mr->length, MADV_DONTNEED);
	signal(SIGALRM, exit_from_handler);
	raise(SIGALRM);
}

static void close_records(void)
{
	struct stat records, file;

	assert_int_equal(stat("records.jsonl", &records), 0);
	for (int fd = STDERR_FILENO + 1; fd < 2048; fd++)
		if (!fstat(fd, &file) && file.st_dev == records.st_dev &&
		    file.st_ino == records.st_ino)
			close(fd);
}

/* As pytest does in its own process. */
static void next_test(void)
{
	static char name[] = "test_0";

	name[5]++;
	setenv("PYTEST_CURRENT_TEST", name, 1);
}

static void ready(void)
{
	FILE *file = fopen("ready.new", "w");

	fprintf(file, "%d\n", getpid());
	fclose(file);
	rename("ready.new", "ready");
}

static void await_go(void)
{
	while (access("go", F_OK))
		usleep(10000);
}

static void send_unreceived(void)
{
	struct ibv_sge sge = sge_in(a->mr, 0, 8);
	struct ibv_send_wr wr = request(a, IBV_WR_SEND, &sge, 1);

	wr.wr_id = 41;
	must_post(a, wr);
}

static void post_receives(void)
{
	for (int i = 0; i < 3; i++)
		assert_int_equal(post_receive(a, 50 + i, sge_in(a->mr, 0, 8)), 0);
}

static void write_unpolled(void)
{
	assert_int_equal(post_write(a, 60, IBV_SEND_SIGNALED), 0);
}

static void poll_for_ever(void)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(a->send_cq, 1, &wc) && !ibv_poll_cq(a->recv_cq, 1, &wc))
		usleep(1000);
}

static void poll_once(void)
{
	struct ibv_wc wc;

	ibv_poll_cq(a->recv_cq, 1, &wc);
}

static void sleep_on_cq(void)
{
	struct ibv_cq *cq;
	void *context;

	assert_int_equal(ibv_req_notify_cq(a->recv_cq, 0), 0);
	ibv_get_cq_event(a->channel, &cq, &context);
}

static void work_until_go(void)
{
	struct ibv_wc wc;

	while (access("go", F_OK)) {
		write_unpolled();
		await_success(a->send_cq);
		ibv_poll_cq(a->recv_cq, 1, &wc);
		usleep(10000);
	}
}

static void ignore_term(void)
{
	signal(SIGTERM, SIG_IGN);
}

static struct ibv_qp *create_qp(uint32_t depth)
{
	struct ibv_qp_init_attr init = { .send_cq = a->send_cq,
					 .recv_cq = a->recv_cq,
					 .cap = { depth, 1, 1, 1 },
					 .qp_type = IBV_QPT_RC };

	return ibv_create_qp(a->pd, &init);
}

static void many_qps(void)
{
	for (int i = 0; i < 1000; i++)
		assert_non_null(create_qp(1 + i % 40));
}

static void churn(void)
{
	for (int i = 0; i < 2000; i++)
		assert_int_equal(ibv_destroy_qp(create_qp(1 + i % 200)), 0);
}

static void child_posts(void)
{
	if (!fork()) {
		for (int i = 0; i < 3; i++)
			post_write(a, 99, IBV_SEND_SIGNALED);
		exit(EXIT_SUCCESS);
	}
	wait(NULL);
}

/* As a wild pointer would, in the first pages of each part of the ledger. SEED says where. */
static void scribble(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	const char *seed = getenv("SEED");
	char line[512];
	uint32_t *start;

	srandom(seed ? strtoul(seed, NULL, 10) : 0);
	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, "verbguard-ledger") || sscanf(line, "%p", (void **)&start) != 1)
			continue;
		for (int i = 0; i < 300; i++)
			start[1 + random() % 3000 + (i % 3 ? 0 : 16384)] =
				random() >> random() % 32;
	}
	raise(SIGKILL);
}

static const struct step {
	const char *name;
	void (*take)(void);
} steps[] = {
	{ "error", error },
	{ "warning", warning },
	{ "info", info },
	{ "die-reporting", die_reporting },
	{ "exit-in-handler", exit_in_handler },
	{ "exit-in-handler-when-blind", exit_in_handler_when_blind },
	{ "fork", fork_job },
	{ "_exit", quick_exit_0 },
	{ "raw-exit", raw_exit },
	{ "crash", crash },
	{ "data-on-1", data_on_1 },
	{ "data-on-2", data_on_2 },
	{ "close-all", close_all },
	{ "drop-privileges", drop_privileges },
	{ "chroot", enter_jail },
	{ "no-descriptors", no_descriptors },
	{ "close-records", close_records },
	{ "next-test", next_test },
	{ "ready", ready },
	{ "await-go", await_go },
	{ "send", send_unreceived },
	{ "receives", post_receives },
	{ "write", write_unpolled },
	{ "poll", poll_for_ever },
	{ "poll-once", poll_once },
	{ "sleep", sleep_on_cq },
	{ "work", work_until_go },
	{ "ignore-term", ignore_term },
	{ "many-qps", many_qps },
	{ "churn", churn },
	{ "child-posts", child_posts },
	{ "scribble", scribble },
	{ NULL, abort },
};

int main(int argc, char **argv)
{
	bool sleeps = !strcmp(argv[argc - 1], "sleep");

	if (argc > 1 && !strcmp(argv[1], "next-test"))
		next_test();
	if (argc > 1 && !strcmp(argv[1], "exit-in-handler-with-no-device")) {
		signal(SIGALRM, exit_from_handler);
		raise(SIGALRM);
	}
	a = open_pair(.channel = sleeps);
	while (*++argv) {
		const struct step *step = steps;

		while (step->name && strcmp(step->name, *argv) != 0)
			step++;
		step->take();
	}
	return EXIT_SUCCESS;
}
