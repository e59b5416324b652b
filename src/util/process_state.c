/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/process_state.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "util/elf_imports.h"
#include "util/file.h"
#include "util/mem.h"
#include "util/text.h"

char process_state_letter(pid_t pid)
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
	char state = process_state_letter(pid);

	return state == 'T' || state == 't' || is_frozen(pid);
}

bool process_is_zombie(pid_t pid)
{
	return process_state_letter(pid) == 'Z';
}

static FILE *open_file(pid_t pid, const char *name)
{
	char path[PATH_MAX];

	(void) snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "re");
}

static void close_file(FILE *file, char *line)
{
	free(line);
	if (file)
		(void) fclose(file);
}

bool process_dies_of(pid_t pid, int signal)
{
	static const char *const masks[] = { "SigBlk:", "SigIgn:", "SigCgt:" };
	FILE *file = open_file(pid, "status");
	size_t size = 0, clear_count = 0;
	char *line = NULL;

	while (file && getline(&line, &size, file) > 0)
		for (size_t i = 0; i < ARRAY_SIZE(masks); i++)
			clear_count +=
				text_starts_with(line, masks[i]) &&
				!(strtoull(line + strlen(masks[i]), NULL, 16) >>
					  (signal - 1) &
				  1);
	close_file(file, line);
	return clear_count == ARRAY_SIZE(masks);
}

char *process_variable(pid_t pid, const char *name)
{
	FILE *file = open_file(pid, "environ");
	size_t size = 0, len = strlen(name);
	char *entry = NULL, *value = NULL;

	while (file && !value && getdelim(&entry, &size, '\0', file) > 0)
		if (!strncmp(entry, name, len) && entry[len] == '=')
			value = mem_strdup(entry + len + 1);
	close_file(file, entry);
	return value;
}

bool process_has_variable(pid_t pid, const char *name)
{
	char *value = process_variable(pid, name);
	bool found = value;

	free(value);
	return found;
}

bool process_imports(pid_t pid, const char *library, const char *symbol)
{
	FILE *file = open_file(pid, "maps");
	char *line = NULL, *name, path[PATH_MAX];
	bool imports = false;
	size_t size = 0;

	while (file && !imports && getline(&line, &size, file) > 0) {
		if (!strstr(line, " r-xp ") || !(name = strchr(line, '/')))
			continue;
		/* It may be in a container. */
		(void) snprintf(path, sizeof(path), "/proc/%d/root%s", pid,
				text_trim(name));
		imports = elf_imports(path, library, symbol);
	}
	close_file(file, line);
	return imports;
}
