// SPDX-License-Identifier: MIT
/* bench-copy SIZE COUNT: MiB/s of a bare process_vm_readv() loop from a sleeping process. */
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

int main(int argc, char **argv)
{
	struct iovec local, remote;
	size_t size, count;
	int hold[2];
	double start;
	pid_t child;
	char byte;

	if (argc != 3)
		errx(2, "usage: bench-copy SIZE COUNT");
	size = positive(argv[1]);
	count = positive(argv[2]);
	remote = (struct iovec){ touched_pages(size), size };
	must(!pipe(hold));
	child = fork();
	must(child >= 0);
	if (!child) {
		close(hold[1]);
		return read(hold[0], &byte, 1) != 0;
	}
	/* The child is left as the only owner of the pages, as a server would be. */
	munmap(remote.iov_base, size);
	local = (struct iovec){ touched_pages(size), size };

	start = now_ns();
	for (size_t i = 0; i < count; i++)
		must(process_vm_readv(child, &local, 1, &remote, 1, 0) == (ssize_t)size);
	printf("%.1f\n", 1e9 * size * count / (now_ns() - start) / (1 << 20));
	close(hold[1]);
	return waitpid(child, NULL, 0) != child;
}
