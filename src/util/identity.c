/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/identity.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "util/log.h"

bool identity_assume(uint32_t uid, uint32_t gid, const uint32_t *groups,
		     size_t group_count)
{
	/* A slurmd that is not root runs only its own user's jobs. */
	if ((!geteuid() &&
	     (setgroups(group_count, groups) || setresgid(gid, gid, gid))) ||
	    setresuid(uid, uid, uid) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || chdir("/")) {
		log_error("%s cannot become user %u: %s",
			  program_invocation_short_name, uid, strerror(errno));
		return false;
	}
	return true;
}
