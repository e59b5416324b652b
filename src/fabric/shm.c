/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * libfabric 1.17's efa keeps a file in /dev/shm from the start of an open to
 * the end of a close, and we wait for neither.
 */
#include "fabric/shm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fabric/library.h"

#define SHM_DIR " /dev/shm/"

void fabric_remove_shared_files(void)
{
	char *line = NULL;
	size_t size = 0;
	FILE *maps;

	if (!library_is_loaded() || !(maps = fopen("/proc/self/maps", "re")))
		return;
	while (getline(&line, &size, maps) > 0) {
		char *path = strstr(line, SHM_DIR);

		if (!path || !strstr(line, " rw-s "))
			continue;
		path[strcspn(path, "\n")] = '\0';
		/* It refuses a name in a folder, such as the step's own. */
		shm_unlink(path + strlen(SHM_DIR));
	}
	free(line);
	(void) fclose(maps);
}
