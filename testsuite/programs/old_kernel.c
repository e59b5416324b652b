/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * old_kernel COMMAND...: run it as root, such that every system call that is
 * newer than Linux 4.18 fails with ENOSYS.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* rseq was the last that 4.18 added. */
#define NEWEST_CALL SYS_rseq
#define PIDFD_OPEN_CALL 434

int main(int argc, char **argv)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, NEWEST_CALL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	if (argc > 1 && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) &&
	    syscall(PIDFD_OPEN_CALL, getpid(), 0) < 0 && errno == ENOSYS)
		execvp(argv[1], argv + 1);
	perror("old_kernel");
	return 127;
}
