/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A tool searches its temporary directory, and all below that it may enter. */
#include "proto/tool_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/macros.h"
#include "util/text.h"

/* Another srun may remove the directory as it ends. */
#define TRIES 3

struct place {
	char directory[PATH_MAX];
	/* The host's name without its domain, and in full. */
	char starts[2][HOST_NAME_MAX + sizeof("pmix..tool.")];
};

static void find_place(struct place *place)
{
	static const char *const variables[] = { "PMIX_SYSTEM_TMPDIR", "TMPDIR",
						 "TEMP", "TMP" };
	char host[HOST_NAME_MAX + 1] = "";
	const char *base = NULL;

	for (size_t i = 0; !base && i < ARRAY_SIZE(variables); i++)
		base = getenv(variables[i]);
	gethostname(host, HOST_NAME_MAX);
	(void) snprintf(place->directory, sizeof(place->directory),
			"%s/pmix_fab.tools.%u", base && *base ? base : "/tmp",
			geteuid());
	(void) snprintf(place->starts[1], sizeof(*place->starts),
			"pmix.%s.tool.", host);
	host[strcspn(host, ".")] = '\0';
	(void) snprintf(place->starts[0], sizeof(*place->starts),
			"pmix.%s.tool.", host);
}

/* NULL unless it is ours alone. */
static DIR *open_directory(const struct place *place)
{
	int fd = open(place->directory,
		      O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *entries = NULL;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) && status.st_uid == geteuid() &&
	    !(status.st_mode & (S_IRWXG | S_IRWXO)))
		entries = fdopendir(fd);
	if (fd >= 0 && !entries)
		close(fd);
	return entries;
}

static void sweep(const struct place *place, DIR *entries, pid_t srun)
{
	const struct dirent *entry;

	while ((entry = readdir(entries))) {
		const char *name = entry->d_name;
		pid_t pid;

		if (!text_starts_with(name, place->starts[0]) &&
		    !text_starts_with(name, place->starts[1]))
			continue;
		pid = (pid_t) strtol(strrchr(name, '.') + 1, NULL, 10);
		if (pid == srun || (pid > 0 && kill(pid, 0)))
			unlinkat(dirfd(entries), name, 0);
	}
}

static bool write_files(const struct place *place, int directory, pid_t srun,
			const char *text)
{
	char names[2][NAME_MAX];
	bool written;
	int fd;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		(void) snprintf(names[i], NAME_MAX, "%s%d", place->starts[i],
				srun);
	fd = openat(directory, *names, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		    S_IRUSR);
	if (fd < 0)
		return false;
	written = write(fd, text, strlen(text)) == (ssize_t) strlen(text);
	close(fd);
	return written &&
	       (!linkat(directory, names[0], directory, names[1], 0) ||
		errno == EEXIST);
}

bool tool_file_publish(pid_t srun, const char *text)
{
	bool published = false;
	struct place place;

	find_place(&place);
	for (int i = 0; i < TRIES && !published; i++) {
		DIR *entries;

		mkdir(place.directory, S_IRWXU);
		if (!(entries = open_directory(&place)))
			continue;
		sweep(&place, entries, srun);
		published = write_files(&place, dirfd(entries), srun, text);
		closedir(entries);
	}
	if (!published)
		tool_file_withdraw(srun);
	return published;
}

void tool_file_withdraw(pid_t srun)
{
	struct place place;
	DIR *entries;

	find_place(&place);
	if (!(entries = open_directory(&place)))
		return;
	sweep(&place, entries, srun);
	closedir(entries);
	rmdir(place.directory);
}
