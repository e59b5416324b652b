/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether Slurm can load the plugin, and has. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/check.h"
#include "cli/slurm.h"
#include "cli/subprocess.h"
#include "conf/build.h"
#include "proto/control.h"
#include "util/file.h"

#define PLUGIN_FILE "mpi_pmix_fab.so"
#define RELEASE_BYTES 32

/* Slurm's commands print "slurm-wlm 24.11.5", or "slurm 25.05.0-0rc1". */
static bool find_release(char release[RELEASE_BYTES])
{
	static const char *const programs[] = { SLURM_PREFIX "/sbin/slurmd",
						"slurmd", "srun",
						SLURM_PREFIX "/bin/srun" };
	bool known = false;

	for (size_t i = 0; !known && i < ARRAY_SIZE(programs); i++) {
		char *output;

		known = capture((const char *[]){ programs[i], "-V", NULL },
				environ, &output) &&
			sscanf(output, "%*s %31[0-9.]", release) == 1;
		free(output);
	}
	return known;
}

static void read_slurm_config(struct check *check)
{
	char *output;

	if (slurm_ask((const char *[]){ "scontrol", "show", "config", NULL },
		      &output)) {
		check->slurm_config = output;
		return;
	}
	found(check->findings, GRADE_WARNING,
	      "run this again once `scontrol show config` works",
	      "PluginDir and the directories are not checked: %s", output);
	free(output);
}

/* The first in a list of directories, as Slurm takes it, or NULL. */
static char *find_plugin(char *directories)
{
	const char *directory;

	while ((directory = strsep(&directories, ":"))) {
		char *path = mem_printf("%s/" PLUGIN_FILE, directory);

		if (!access(path, F_OK))
			return path;
		free(path);
	}
	return NULL;
}

/* The plugin loads only into Slurm, so we look for its name in the file. */
static char *read_plugin_name(const char *path)
{
	FILE *file = fopen(path, "re");
	char *piece = NULL, *name = NULL;
	size_t size = 0;

	while (file && !name && getdelim(&piece, &size, '\0', file) > 0)
		if ((name = strstr(piece, PLUGIN_NAME_START)))
			name = mem_strdup(name + strlen(PLUGIN_NAME_START));
	free(piece);
	if (file)
		(void) fclose(file);
	return name;
}

static void check_plugin_file(struct check *check, const char *path,
			      const char *release)
{
	char version[RELEASE_BYTES], built_for[RELEASE_BYTES];
	char *name = read_plugin_name(path);

	if (!name ||
	    sscanf(name, "%31s for Slurm %31s", version, built_for) != 2)
		found(check->findings, GRADE_FAILURE,
		      "install pmix_fab again, readable by all",
		      "%s cannot be read, or is not the plugin", path);
	else if (*release && strcmp(built_for, release) != 0)
		found(check->findings, GRADE_FAILURE,
		      "build pmix_fab again for the installed Slurm, which loads only plugins of its own release",
		      "%s was built for Slurm %s, but this is Slurm %s", path,
		      built_for, release);
	else if (strcmp(version, BUILD_NAME) != 0)
		found(check->findings, GRADE_FAILURE,
		      "remove the older of the two installations",
		      "%s is version %s, but this command is " BUILD_NAME, path,
		      version);
	else
		found_ok(check->findings, "%s, version %s for Slurm %s", path,
			 version, built_for);
	free(name);
}

static void check_plugin(struct check *check, const char *release)
{
	char *listed = slurm_config_value(check->slurm_config, "PluginDir");
	char *directories = mem_strdup(listed ? listed : SLURM_PLUGINDIR);
	char *path = find_plugin(directories);

	if (path)
		check_plugin_file(check, path, release);
	else if (!access(SLURM_PLUGINDIR "/" PLUGIN_FILE, F_OK))
		found(check->findings, GRADE_FAILURE,
		      "add :" SLURM_PLUGINDIR
		      " to PluginDir in slurm.conf, and restart Slurm's daemons",
		      PLUGIN_FILE " is not in Slurm's PluginDir, %s", listed);
	else
		found(check->findings, GRADE_FAILURE,
		      "install pmix_fab on every node",
		      PLUGIN_FILE " is not in " SLURM_PLUGINDIR);
	free(path);
	free(directories);
	free(listed);
}

/* In order, from the worst. */
enum plugin_state {
	PLUGIN_UNKNOWN,
	PLUGIN_NOT_LOADED,
	PLUGIN_REPLACED,
	PLUGIN_LOADED,
};

/* Only root may read a daemon's maps. */
static enum plugin_state find_plugin_in(const char *pid)
{
	char *path = mem_printf("/proc/%s/maps", pid), *line = NULL;
	enum plugin_state state = PLUGIN_UNKNOWN;
	FILE *maps = fopen(path, "re");
	size_t size = 0;

	while (maps && state <= PLUGIN_NOT_LOADED &&
	       getline(&line, &size, maps) > 0)
		state = strstr(line, "/" PLUGIN_FILE " (deleted)") ?
				PLUGIN_REPLACED :
			strstr(line, "/" PLUGIN_FILE) ? PLUGIN_LOADED :
							PLUGIN_NOT_LOADED;
	if (maps)
		(void) fclose(maps);
	free(line);
	free(path);
	return state;
}

/* Not the `slurmd -V` that another check runs at this moment. */
static bool is_slurmd(const char *pid)
{
	char *path = mem_printf("/proc/%s/cmdline", pid), words[PATH_MAX] = "";

	file_read_start(path, words, sizeof(words) - 1);
	free(path);
	return !strcmp(basename(words), "slurmd") &&
	       strcmp(words + strlen(words) + 1, "-V") != 0;
}

/*
 * Under systemd it has no pid file. Any user's process can take its name, so
 * the best of that name counts.
 */
static void check_slurmd(struct check *check)
{
	enum plugin_state best = PLUGIN_UNKNOWN, state;
	DIR *processes = opendir("/proc");
	const struct dirent *entry;

	while (processes && (entry = readdir(processes))) {
		if (!is_slurmd(entry->d_name))
			continue;
		check->runs_steps = true;
		state = find_plugin_in(entry->d_name);
		best = MAX(best, state);
	}
	if (processes)
		closedir(processes);
	if (best == PLUGIN_NOT_LOADED || best == PLUGIN_REPLACED)
		found(check->findings,
		      best == PLUGIN_REPLACED ? GRADE_WARNING : GRADE_FAILURE,
		      "restart it; if that does not help, its log says why",
		      "the running slurmd has %s",
		      best == PLUGIN_REPLACED ? "an older copy of the plugin" :
						"not loaded the plugin");
}

static void check_controller(struct check *check)
{
	char *loaded = slurm_config_value(check->slurm_config,
					  setting_table[SETTING_TRANSPORT].key);
	char *preset = slurm_config_value(check->slurm_config, "MpiDefault");

	if (check->slurm_config && !loaded)
		found(check->findings, GRADE_WARNING,
		      "install pmix_fab on the controller too, and restart slurmctld",
		      "slurmctld has not loaded the plugin, so `scontrol show config` lacks its settings");
	if (preset)
		found_ok(
			check->findings, "%s",
			strcmp(preset, "pmix_fab") != 0 ?
				"not the MpiDefault, so srun needs --mpi=pmix_fab" :
				"it is the MpiDefault");
	free(preset);
	free(loaded);
}

void check_slurm(struct check *check)
{
	char release[RELEASE_BYTES] = "";

	findings_set_topic(check->findings, "slurm");
	if (find_release(release))
		found_ok(check->findings, "release %s", release);
	else
		found(check->findings, GRADE_FAILURE,
		      "install Slurm, or put its programs on the PATH",
		      "neither slurmd nor srun tells its release");
	read_slurm_config(check);

	findings_set_topic(check->findings, "plugin");
	check_plugin(check, release);
	check_slurmd(check);
	check_controller(check);
}
