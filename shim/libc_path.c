// SPDX-License-Identifier: MIT
/* The libc calls through which a program finds and opens the device. */
#include "libc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define REDIRECT_SIZE 256

/* What the device's nodes look like: a character device that every user may open. */
#define STAND_IN "/dev/null"

/* What programs that were built against glibc before 2.33 call. */
int __xstat(int version, const char *path, struct stat *st);
int __xstat64(int version, const char *path, struct stat64 *st);
int __fxstat(int version, int fd, struct stat *st);
int __fxstat64(int version, int fd, struct stat64 *st);

DECLARE_NEXT(fopen)
DECLARE_NEXT(fopen64)
DECLARE_NEXT(fstat)
DECLARE_NEXT(fstat64)
DECLARE_NEXT(open)
DECLARE_NEXT(open64)
DECLARE_NEXT(openat)
DECLARE_NEXT(openat64)
DECLARE_NEXT(opendir)
DECLARE_NEXT(stat)
DECLARE_NEXT(stat64)

typedef int open_device_fn(void);

/* libc promises the compiler that paths are not NULL, but answers EFAULT to programs that lie. */
static bool is_null(const char *path)
{
	const char *volatile unknown = path;

	return !unknown;
}

static open_device_fn *find_device(const char *path)
{
	if (is_null(path))
		return NULL;
	if (!strcmp(path, "/dev/infiniband/uverbs0"))
		return uverbs_open;
	return strcmp(path, "/dev/infiniband/rdma_cm") ? NULL : cm_open;
}

/* Points *path at what should be used in its place. Sets errno if it returns false. */
static bool redirect(const char **path, char buffer[REDIRECT_SIZE])
{
	int err;

	if (find_device(*path))
		*path = STAND_IN;
	if (is_null(*path) || !sysfs_owns(*path))
		return true;
	err = sysfs_redirect(*path, buffer, REDIRECT_SIZE);
	if (err)
		errno = err;
	*path = buffer;
	return !err;
}

static int open_device(open_device_fn *device, int flags)
{
	int fd = device();

	if (fd >= 0 && flags & O_NONBLOCK)
		fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
	return libc_result(fd);
}

/* The body of each kind of open(). The arguments are what comes before the flags. */
#define OPEN(next, ...)                                                  \
	do {                                                             \
		open_device_fn *device = find_device(path);              \
		char buffer[REDIRECT_SIZE];                              \
		mode_t mode = 0;                                         \
		va_list args;                                            \
                                                                         \
		if (device)                                              \
			return open_device(device, flags);               \
		va_start(args, flags);                                   \
		if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE) \
			mode = va_arg(args, mode_t);                     \
		va_end(args);                                            \
		if (!redirect(&path, buffer))                            \
			return -1;                                       \
		return next()(__VA_ARGS__, flags, mode);                 \
	} while (0)

int open(const char *path, int flags, ...)
{
	OPEN(next_open, path);
}

int open64(const char *path, int flags, ...)
{
	OPEN(next_open64, path);
}

int openat(int dir_fd, const char *path, int flags, ...)
{
	OPEN(next_openat, dir_fd, path);
}

int openat64(int dir_fd, const char *path, int flags, ...)
{
	OPEN(next_openat64, dir_fd, path);
}

FILE *fopen(const char *path, const char *mode)
{
	char buffer[REDIRECT_SIZE];

	return redirect(&path, buffer) ? next_fopen()(path, mode) : NULL;
}

FILE *fopen64(const char *path, const char *mode)
{
	char buffer[REDIRECT_SIZE];

	return redirect(&path, buffer) ? next_fopen64()(path, mode) : NULL;
}

DIR *opendir(const char *path)
{
	char buffer[REDIRECT_SIZE];

	return redirect(&path, buffer) ? next_opendir()(path) : NULL;
}

int stat(const char *path, struct stat *st)
{
	char buffer[REDIRECT_SIZE];

	return redirect(&path, buffer) ? next_stat()(path, st) : -1;
}

int stat64(const char *path, struct stat64 *st)
{
	char buffer[REDIRECT_SIZE];

	return redirect(&path, buffer) ? next_stat64()(path, st) : -1;
}

static bool is_device(int fd)
{
	struct file *file = file_find(fd);

	return file && file->ops->write;
}

int fstat(int fd, struct stat *st)
{
	return is_device(fd) ? next_stat()(STAND_IN, st) : next_fstat()(fd, st);
}

int fstat64(int fd, struct stat64 *st)
{
	return is_device(fd) ? next_stat64()(STAND_IN, st) : next_fstat64()(fd, st);
}

int __xstat(int version, const char *path, struct stat *st)
{
	return stat(path, st);
}

int __xstat64(int version, const char *path, struct stat64 *st)
{
	return stat64(path, st);
}

int __fxstat(int version, int fd, struct stat *st)
{
	return fstat(fd, st);
}

int __fxstat64(int version, int fd, struct stat64 *st)
{
	return fstat64(fd, st);
}
