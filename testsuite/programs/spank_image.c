/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A SPANK plugin that does to a task what pyxis does, as far as that concerns
 * us. With --test-hide=DIR, after the MPI plugin's turn, the task moves to
 * where that directory is empty, and gets the PMI and PMIx variables of its
 * node's first task but for its rank.
 */
#include <sched.h>
#include <slurm/spank.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "program.h"

SPANK_PLUGIN(spank_image, 1)

static char *hidden;
static struct {
	atomic_bool claimed, written;
	char variables[65536];
} * first;

static int take_option(int number, const char *value, int remote)
{
	free(hidden);
	hidden = strdup(value);
	return 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	static struct spank_option option = {
		.name = (char *) "test-hide",
		.arginfo = (char *) "DIR",
		.usage = (char *) "hide it from the tasks",
		.has_arg = 1,
		.cb = take_option
	};

	first = mmap(NULL, sizeof(*first), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return first == MAP_FAILED ?
		       -1 :
		       (int) spank_option_register(spank, &option);
}

static void share_variables(spank_t spank)
{
	char **env, *next = first->variables;

	if (!atomic_exchange(&first->claimed, true)) {
		spank_get_item(spank, S_JOB_ENV, &env);
		for (; *env; env++)
			if (!strncmp(*env, "PMI", 3) &&
			    strncmp(*env, "PMIX_RANK=", 10) != 0)
				next = stpcpy(next, *env) + 1;
		first->written = true;
		return;
	}
	for (int i = 0; !first->written; i++) {
		REQUIRE(i < 3000, "the first task never came");
		sleep_ms(10);
	}
	for (; *next; next += strlen(next) + 1) {
		char *value = strdup(next), *name = strsep(&value, "=");

		spank_setenv(spank, name, value, true);
		free(name);
	}
}

static void write_to(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	REQUIRE(write(fd, text, strlen(text)) > 0, "%s: %s", path,
		strerror(errno));
	close(fd);
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
	char users[32], groups[32];

	if (!hidden)
		return 0;
	share_variables(spank);
	snprintf(users, sizeof(users), "%u %u 1", getuid(), getuid());
	snprintf(groups, sizeof(groups), "%u %u 1", getgid(), getgid());
	prctl(PR_SET_DUMPABLE, 1);
	REQUIRE(!unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare: %s",
		strerror(errno));
	write_to("/proc/self/setgroups", "deny");
	write_to("/proc/self/uid_map", users);
	write_to("/proc/self/gid_map", groups);
	REQUIRE(!mount("image", hidden, "tmpfs", 0, NULL), "mount: %s",
		strerror(errno));
	return 0;
}
