/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/job_cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/descriptor.h"
#include "util/file.h"

/* A process closes its descriptors a moment before it leaves its cgroup. */
#define REMOVE_TRIES 50
#define REMOVE_PAUSE_USEC 10000

static bool find_job(struct job_cgroup *cgroup, const stepd_step_rec_t *record,
		     pid_t task)
{
	char group[PATH_MAX], *step;
	bool is_v1 = file_read_cgroup(task, "memory", group, sizeof(group));

	if ((!is_v1 && !file_read_cgroup(task, "", group, sizeof(group))) ||
	    !(step = strstr(group, "/step_")))
		return false;
	*step = '\0';
	cgroup->job = xstrdup_printf(CGROUP_ROOT "%s%s", is_v1 ? "/memory" : "",
				     group);
	/* Under v2, only a group without children can have processes. */
	if (!is_v1)
		cgroup->leaf = xstrdup_printf("%s/pmix_fab_%u", cgroup->job,
					      record->step_id.step_id);
	return true;
}

void job_cgroup_charge(struct job_cgroup *cgroup,
		       const stepd_step_rec_t *record, pid_t agent)
{
	char *procs, pid[sizeof("-2147483648")];
	bool found = false;

	if (cgroup->job || agent <= 0)
		return;
	for (uint32_t i = 0; !found && i < record->node_tasks; i++)
		found = !record->task[i]->exited &&
			find_job(cgroup, record, record->task[i]->pid);
	if (!found)
		return;
	if (cgroup->leaf)
		mkdir(cgroup->leaf,
		      S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
	procs = xstrdup_printf("%s/cgroup.procs",
			       cgroup->leaf ? cgroup->leaf : cgroup->job);
	(void) snprintf(pid, sizeof(pid), "%d", agent);
	if (!file_write(procs, pid))
		info("mpi/pmix_fab: cannot charge the agent's memory to the job: %s: %m",
		     procs);
	xfree(procs);
}

/* It stays if other steps have groups in it. Slurm locks the top one to add
 * any. */
static void remove_job(char *job, bool is_v1)
{
	char *top = xstrdup(job);
	int lock;

	for (int i = 0; i < (is_v1 ? 2 : 1); i++)
		*strrchr(top, '/') = '\0';
	lock = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (lock >= 0 && !flock(lock, LOCK_EX | LOCK_NB) && !rmdir(job) &&
	    is_v1) {
		*strrchr(job, '/') = '\0';
		rmdir(job);
	}
	fd_close(&lock);
	xfree(top);
}

void job_cgroup_remove(struct job_cgroup *cgroup)
{
	if (!cgroup->job)
		return;
	for (int tries = 0; cgroup->leaf && rmdir(cgroup->leaf) &&
			    errno == EBUSY && tries < REMOVE_TRIES;
	     tries++)
		usleep(REMOVE_PAUSE_USEC);
	if (!cgroup->leaf)
		usleep(REMOVE_PAUSE_USEC);
	remove_job(cgroup->job, !cgroup->leaf);
	xfree(cgroup->job);
	xfree(cgroup->leaf);
}
