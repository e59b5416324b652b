/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's small text files. */
#ifndef PMIX_FAB_UTIL_FILE_H
#define PMIX_FAB_UTIL_FILE_H

#include <stdbool.h>
#include <sys/types.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

/* As much as fits in `size` with a NUL after it. Sets errno on failure. */
bool file_read_start(const char *path, char *text, size_t size);
/* A plain file with a NUL after it, to be freed. NULL sets errno. */
char *file_read_whole(const char *path, size_t most, size_t *len);
bool file_write(const char *path, const char *text);

/* Makes it if need be, for all to pass through. -1 unless only we can write
 * there. */
int file_open_own_directory(const char *path);

/* A process's group for a version 1 controller, or for "" in version 2. */
bool file_read_cgroup(pid_t pid, const char *controller, char *group,
		      size_t size);

#endif
