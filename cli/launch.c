// SPDX-License-Identifier: MIT
#include "cli/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNAL_BASE 128

static void exec_command(char **argv, pid_t launcher)
{
	int status;

	/* Whoever kills the launcher means the command, and SIGKILL cannot be passed on. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != launcher)
		raise(SIGKILL);
	execvp(argv[0], argv);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	usage_error("cannot run '%s': %m", argv[0]);
	_exit(status);
}

static int await_command(pid_t child, const sigset_t *signals)
{
	siginfo_t info;
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		int number = sigwaitinfo(signals, &info);

		/* What the terminal sends has reached the command already. */
		if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
			kill(child, number);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

int launch_command(char **argv)
{
	static const int awaited[] = { SIGCHLD, SIGHUP,	 SIGINT,  SIGQUIT,
				       SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };
	/* An inherited SIG_IGN would have the kernel discard the status. */
	sighandler_t old_handler = signal(SIGCHLD, SIG_DFL);
	pid_t launcher = getpid(), child;
	sigset_t signals, old_mask;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
		sigaddset(&signals, awaited[i]);
	sigprocmask(SIG_BLOCK, &signals, &old_mask);

	child = fork();
	if (child < 0) {
		usage_error("cannot start '%s': %m", argv[0]);
		return EXIT_CANNOT_RUN;
	}
	if (!child) {
		signal(SIGCHLD, old_handler);
		sigprocmask(SIG_SETMASK, &old_mask, NULL);
		exec_command(argv, launcher);
	}
	return await_command(child, &signals);
}
