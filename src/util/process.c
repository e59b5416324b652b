/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/process.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"

/* Older headers lack it. It is the same on x86-64 and aarch64. */
#define PIDFD_OPEN_CALL 434
#define PROCESS_INFO_EXIT (1U << 3)
#define AWAIT_INTERVAL_MS 2

bool process_signal(pid_t pid, int signal)
{
	return pid > 0 && !kill(pid, signal);
}

bool process_await(pid_t child, int milliseconds)
{
	usec_t deadline = clock_now() + MILLISECONDS(milliseconds);

	for (;;) {
		siginfo_t end = { 0 };

		/* It fails if slurmstepd has reaped the child already. */
		if (waitid(P_PID, (id_t) child, &end,
			   WEXITED | WNOHANG | WNOWAIT) ||
		    end.si_pid)
			return true;
		if (clock_now() >= deadline)
			return false;
		poll(NULL, 0, AWAIT_INTERVAL_MS);
	}
}

int process_status_open(pid_t pid)
{
	return (int) syscall(PIDFD_OPEN_CALL, pid, 0);
}

bool process_status_read(int fd, int *wait_status)
{
	/* The first version of struct pidfd_info, which few headers have. */
	struct {
		uint64_t mask, cgroup;
		uint32_t ids[11];
		int32_t wait_status;
	} info = { .mask = PROCESS_INFO_EXIT };

	if (ioctl(fd, _IOWR(0xff, 11, info), &info) ||
	    !(info.mask & PROCESS_INFO_EXIT))
		return false;
	*wait_status = info.wait_status;
	return true;
}
