/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/process_state.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "util/file.h"

/* Its letter in /proc, or 0. */
static char state_of(pid_t pid)
{
	char path[PATH_MAX], stat[256];
	const char *name_end;

	(void) snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	if (!file_read_start(path, stat, sizeof(stat)) ||
	    !(name_end = strrchr(stat, ')')) || !name_end[1])
		return 0;
	return name_end[2];
}

static bool cgroup_file_has(const char *hierarchy, const char *group,
			    const char *file, const char *word)
{
	char path[PATH_MAX], content[256];

	(void) snprintf(path, sizeof(path), CGROUP_ROOT "%s%s/%s", hierarchy,
			group, file);
	return file_read_start(path, content, sizeof(content)) &&
	       strstr(content, word);
}

static bool is_frozen(pid_t pid)
{
	char group[PATH_MAX / 2];

	if (file_read_cgroup(pid, "freezer", group, sizeof(group)))
		return cgroup_file_has("/freezer", group, "freezer.state",
				       "FROZEN");
	return file_read_cgroup(pid, "", group, sizeof(group)) &&
	       cgroup_file_has("", group, "cgroup.events", "frozen 1");
}

bool process_is_paused(pid_t pid)
{
	char state = state_of(pid);

	return state == 'T' || state == 't' || is_frozen(pid);
}

bool process_is_zombie(pid_t pid)
{
	return state_of(pid) == 'Z';
}
