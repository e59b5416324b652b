/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Preloaded into py-spy, which Yama's scope 1 would keep from the process that
 * it is to read. It reads through a descriptor that it is given instead.
 */
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "conf/names.h"

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local,
			 unsigned long local_count, const struct iovec *remote,
			 unsigned long remote_count, unsigned long flags)
{
	const char *fd = getenv(MEMORY_FD_VARIABLE);

	return preadv(fd && remote_count == 1 ? (int) strtol(fd, NULL, 10) : -1,
		      local, (int) local_count, (off_t) remote->iov_base);
}
