/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/process.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/descriptor.h"

#define PROCESS_INFO_EXIT (1U << 3)

int process_open(pid_t pid)
{
	return (int) syscall(SYS_pidfd_open, pid, 0);
}

int process_signal(int pidfd, int signal)
{
	return (int) syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

bool process_wait_status(int pidfd, int *wait_status)
{
	/* The first version of struct pidfd_info, which few headers have. */
	struct {
		uint64_t mask, cgroup;
		uint32_t ids[11];
		int32_t wait_status;
	} info = { .mask = PROCESS_INFO_EXIT };

	if (ioctl(pidfd, _IOWR(0xff, 11, info), &info) ||
	    !(info.mask & PROCESS_INFO_EXIT))
		return false;
	*wait_status = info.wait_status;
	return true;
}

bool process_await(pid_t child, int milliseconds)
{
	struct pollfd end = { .fd = process_open(child), .events = POLLIN };
	bool ended =
		end.fd < 0 ?
			errno == ESRCH :
			TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds)) > 0;

	fd_close(&end.fd);
	return ended;
}
