/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/privilege.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/memory.h"
#include "util/file.h"
#include "util/log.h"
#include "util/mem.h"
#include "util/text.h"

/* A task, its PMI socket and its PMIx connection, and one to spare. */
#define FDS_PER_RANK 4
#define FDS_SPARE 1024

/* Cuts the last name off `path`, if it starts with `prefix`. */
static bool cut_name(char *path, const char *prefix)
{
	char *slash = strrchr(path, '/');

	if (!slash || !text_starts_with(slash + 1, prefix))
		return false;
	*slash = '\0';
	return true;
}

/*
 * Under cgroup v2 we are born in <scope>/<job>/step_N/slurm. Slurm kills what
 * is there before it lets us finish or, from 25.05, drains the node over it.
 */
static bool leave_step_cgroup(void)
{
	char group[PATH_MAX], *path;
	bool moved;

	if (!file_read_cgroup(getpid(), "", group, sizeof(group)) ||
	    !cut_name(group, "slurm") || !cut_name(group, "step_") ||
	    !cut_name(group, ""))
		return true;
	path = mem_printf(CGROUP_ROOT "%s/system/cgroup.procs", group);
	if (!(moved = file_write(path, "0")))
		log_error("the agent cannot leave the step's cgroup for %s: %s",
			  path, strerror(errno));
	free(path);
	return moved;
}

bool privilege_detach(void)
{
	pid_t child;

	if (!leave_step_cgroup())
		return false;
	/* proctrack/linuxproc takes slurmstepd's descendants for tasks. */
	if ((child = fork()) < 0) {
		log_error("the agent cannot fork: %s", strerror(errno));
		return false;
	}
	if (child)
		_exit(EXIT_SUCCESS);
	/*
	 * A session would be a group of its own for the scheduler too. We would
	 * then take a rank's core for each request, not for several at once.
	 */
	setpgid(0, 0);
	return true;
}

/* As far as we may. */
static void raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	wanted = MAX(wanted, limit.rlim_max);
	if (setrlimit(resource, &(struct rlimit){ wanted, wanted }))
		setrlimit(resource,
			  &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

bool privilege_set_limits(const struct step *step)
{
	rlim_t fds = FDS_SPARE + (rlim_t) step->node_count;

	for (uint32_t rank = 0; rank < step->rank_count; rank++)
		fds += step->rank_node[rank] == step->node ? FDS_PER_RANK : 0;
	raise_limit(RLIMIT_NOFILE, fds);
	raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
	file_write("/proc/self/oom_score_adj", "0");
	return memory_cap(step->settings.number[SETTING_MEMORY_LIMIT]);
}
