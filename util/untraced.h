/* SPDX-License-Identifier: MIT */
/*
 * A program's ThreadSanitizer sees the copies that we make through libc, but not the atomics,
 * doorbells and completions that order them. Between these two it is told to look away.
 */
#ifndef VG_UNTRACED_H
#define VG_UNTRACED_H

#include <stdbool.h>
#include <stddef.h>

/* Each covers reads and writes alike. */
__attribute__((weak, visibility("default"))) void AnnotateIgnoreWritesBegin(const char *, int);
__attribute__((weak, visibility("default"))) void AnnotateIgnoreWritesEnd(const char *, int);

/* Where verbguard itself is built with it, its threads are what is being checked. */
#ifdef __SANITIZE_THREAD__
#define VG_PROGRAM_IS_TRACED false
#else
#define VG_PROGRAM_IS_TRACED (AnnotateIgnoreWritesBegin != NULL)
#endif

static inline void vg_untraced_begin(void)
{
	if (VG_PROGRAM_IS_TRACED)
		AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
}

static inline void vg_untraced_end(void)
{
	if (VG_PROGRAM_IS_TRACED)
		AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}

#endif
