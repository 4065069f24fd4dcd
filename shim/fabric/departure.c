// SPDX-License-Identifier: MIT
/* procfs has a process's status until its parent collects it, and a pidfd from then on. */
#include "shim/fabric/departure.h"

#include <link.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "kernel-headers/linux_pidfd.h"
#include "util/loader.h"
#include "util/process.h"

/* A status that wait() never gives. */
#define UNKNOWN (-1)

/* Go's linker leaves a note in that name. The first object is the program. */
static int has_go_note(struct dl_phdr_info *program, size_t size, void *found)
{
	static const char note_type_and_name[] = { 4, 0, 0, 0, 'G', 'o', 0, 0 };

	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &program->dlpi_phdr[i];

		if (header->p_type == PT_NOTE &&
		    memmem(to_pointer(program->dlpi_addr + header->p_vaddr), header->p_memsz,
			   note_type_and_name, sizeof(note_type_and_name)))
			*(bool *)found = true;
	}
	return 1;
}

bool departure_will_be_raw(void)
{
	bool found = false;

	vg_loader_iterate(has_go_note, &found);
	return found;
}

static int status_in_procfs(int link)
{
	struct vg_process_state process;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    !vg_process_read(peer.pid, &process))
		return UNKNOWN;
	/* One that lives on has called exec. */
	return process.exiting ? process.status : W_EXITCODE(0, 0);
}

static int status_in_pidfd(int link)
{
	struct vg_pidfd_info info = { .mask = VG_PIDFD_INFO_EXIT };
	socklen_t size = sizeof(int);
	bool known;
	int pidfd;

	if (getsockopt(link, SOL_SOCKET, VG_SO_PEERPIDFD, &pidfd, &size))
		return UNKNOWN;
	known = !ioctl(pidfd, VG_PIDFD_GET_INFO, &info) && info.mask & VG_PIDFD_INFO_EXIT;
	close(pidfd);
	return known ? info.exit_code : UNKNOWN;
}

bool departure_was_exit(int link, bool guess)
{
	int status = status_in_procfs(link), collected = status_in_pidfd(link);

	if (collected != UNKNOWN)
		status = collected;
	return status == UNKNOWN ? guess : WIFEXITED(status);
}
