/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The node's directory, and what the emulator's other files share. */
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

#include "emulator.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void emulator_lock(void)
{
	pthread_mutex_lock(&lock);
}

void emulator_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

void emulator_die(const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	(void) vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	(void) fprintf(stderr, "EFA emulator: %s\n", text);
	abort();
}

void *emulator_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		emulator_die("out of memory");
	return memory;
}

usec_t emulator_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return SECONDS(now.tv_sec) + (usec_t) now.tv_nsec / 1000;
}

/* mpi.conf is the same on all nodes, so each finds its own directory. */
__attribute__((constructor)) static void find_own_directory(void)
{
	const char *nodes = getenv("EFA_EMULATOR_NODES");
	char host[HOST_NAME_MAX + 1] = "", *path;

	if (!nodes)
		return;
	if (gethostname(host, sizeof(host) - 1) ||
	    asprintf(&path, "%s/%s", nodes, host) < 0 ||
	    setenv("SYSFS_PATH", path, 1))
		emulator_die("cannot set SYSFS_PATH: %m");
	free(path);
}

PRINTF_LIKE(1, 0) static char *node_vpath(const char *format, va_list args)
{
	const char *root = getenv("SYSFS_PATH");
	char *within, *path;

	if (!root)
		emulator_die("set EFA_EMULATOR_NODES or SYSFS_PATH");
	if (vasprintf(&within, format, args) < 0 ||
	    asprintf(&path, "%s/%s", root, within) < 0)
		emulator_die("out of memory");
	free(within);
	return path;
}

char *node_path(const char *format, ...)
{
	va_list args;
	char *path;

	va_start(args, format);
	path = node_vpath(format, args);
	va_end(args);
	return path;
}

void node_read(char *line, size_t size, const char *format, ...)
{
	va_list args;
	char *path;
	FILE *file;

	va_start(args, format);
	path = node_vpath(format, args);
	va_end(args);

	file = fopen(path, "re");
	if (!file || !fgets(line, (int) size, file))
		line[0] = '\0';
	line[strcspn(line, "\n")] = '\0';
	if (file)
		(void) fclose(file);
	free(path);
}
