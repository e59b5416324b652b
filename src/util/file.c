/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool close_after(int fd, bool success)
{
	int saved_errno = errno;

	close(fd);
	errno = saved_errno;
	return success;
}

bool file_read_start(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len;

	if (fd < 0)
		return false;
	len = read(fd, text, size - 1);
	text[len > 0 ? len : 0] = '\0';
	return close_after(fd, len >= 0);
}

bool file_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && close_after(fd, write(fd, text, strlen(text)) >= 0);
}

int file_open_own_directory(const char *path)
{
	const mode_t mode = S_IRWXU | S_IXGRP | S_IXOTH;
	struct stat status;
	int fd;

	mkdir(path, mode);
	if ((fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) <
	    0)
		return -1;
	if (!fstat(fd, &status) && status.st_uid == geteuid() &&
	    !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
	    ((status.st_mode & mode) == mode || !fchmod(fd, mode)))
		return fd;
	close(fd);
	return -1;
}

bool file_read_cgroup(pid_t pid, const char *controller, char *group,
		      size_t size)
{
	char path[PATH_MAX], text[2 * PATH_MAX], *cursor = text, *line;

	(void) snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
	if (!file_read_start(path, text, sizeof(text)))
		return false;
	/* Each line is number:controllers:path. */
	while ((line = strsep(&cursor, "\n"))) {
		const char *number = strsep(&line, ":");
		const char *name = strsep(&line, ":");

		if (number && line && !strcmp(name, controller))
			return (size_t) snprintf(group, size, "%s", line) <
			       size;
	}
	return false;
}

char *file_read_whole(const char *path, size_t most, size_t *len)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char *text = fd < 0 ? NULL : malloc(most + 1);
	struct stat status;
	ssize_t got = 0;
	int error = errno;

	if (text)
		error = fstat(fd, &status) || !S_ISREG(status.st_mode) ?
				EINVAL :
				0;
	for (*len = 0; !error && text &&
		       (got = read(fd, text + *len, most + 1 - *len)) > 0;
	     *len += (size_t) got)
		error = *len + (size_t) got > most ? EFBIG : 0;
	error = got < 0 ? errno : error;
	if (fd >= 0)
		close(fd);
	if (text && !error) {
		text[*len] = '\0';
		return text;
	}
	free(text);
	errno = error;
	return NULL;
}
