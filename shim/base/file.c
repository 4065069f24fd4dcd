// SPDX-License-Identifier: MIT
/* The table from descriptors to files. The control lock guards changes to it. */
#include "shim/base/file.h"

#include <fcntl.h>

#include "shim/base/lock.h"

#define CHUNK_SIZE 1024
#define CHUNKS 4096

unsigned int fork_count;

/* Chunks are never freed, so that finding needs no lock. */
static _Atomic(_Atomic(struct file *) *) chunks[CHUNKS];
static atomic_uint table_end;

struct file *file_find(int fd)
{
	_Atomic(struct file *) *chunk;
	unsigned int at = fd;

	if (at >= atomic_load_explicit(&table_end, memory_order_relaxed))
		return NULL;
	chunk = atomic_load_explicit(&chunks[at / CHUNK_SIZE], memory_order_acquire);
	return chunk ? atomic_load_explicit(&chunk[at % CHUNK_SIZE], memory_order_acquire) : NULL;
}

struct file *file_find_own(int fd, const struct file_ops *ops)
{
	struct file *file = file_find(fd);

	return file && file->ops == ops && !file_inherited(file) ? file : NULL;
}

/* Streams write to those numbers without passing the shim, and a kernel would refuse them. */
int file_avoid_stdio(int fd)
{
	int moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

int file_install(struct file *file, const struct file_ops *ops, int fd)
{
	if (fd >= CHUNKS * CHUNK_SIZE)
		return EMFILE;
	if (!chunks[fd / CHUNK_SIZE])
		chunks[fd / CHUNK_SIZE] = calloc(CHUNK_SIZE, sizeof(*chunks[0]));
	if (!chunks[fd / CHUNK_SIZE])
		return ENOMEM;
	*file = (struct file){
		.ops = ops, .id = vg_file_id(fd), .pid = getpid(), .fork_count = fork_count
	};
	chunks[fd / CHUNK_SIZE][fd % CHUNK_SIZE] = file;
	if ((unsigned int)fd >= table_end)
		table_end = fd + 1;
	return 0;
}

static void forget(int fd)
{
	struct file *file = file_find(fd);

	if (!file)
		return;
	/* A child of vfork() closes its own descriptor, but this is its parent's table. */
	if (!file_inherited(file) && file->pid != getpid())
		return;
	/* A signal handler that interrupted the shim leaves the objects to the end of the process.
	 */
	if (file_inherited(file) || shim_entered) {
		chunks[fd / CHUNK_SIZE][fd % CHUNK_SIZE] = NULL;
		return;
	}

	control_lock();
	file = atomic_exchange(&chunks[fd / CHUNK_SIZE][fd % CHUNK_SIZE], NULL);
	if (file)
		file->ops->release(file);
	control_unlock();
}

bool file_was_replaced(int fd)
{
	int saved_errno = errno;
	struct vg_file_id now = vg_file_id(fd);
	const struct file *file = file_find(fd);
	bool replaced = file && (file->id.inode != now.inode || file->id.device != now.device);

	if (replaced)
		forget(fd);
	errno = saved_errno;
	return replaced;
}

void files_closing(unsigned int first, unsigned int last)
{
	int saved_errno = errno;

	for (unsigned int fd = first; fd <= last && fd < table_end; fd++)
		forget(fd);
	errno = saved_errno;
}
