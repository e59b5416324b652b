/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "spawn/launch_errors.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/mem.h"

#define TEXT_BYTES_MAX 65536

/* srun has one exit code for all, so only its words tell. */
static bool will_pass(const char *text)
{
	static const char *const passing[] = {
		"Unable to contact slurm controller",
		"Socket timed out",
		"Zero Bytes were transmitted",
		"Communication connection failure",
		"Connection refused",
		"Connection reset",
		"Transport endpoint is not connected",
		"standby mode",
		"Rate limit",
		"temporarily",
		"nodes are busy",
		"presently disabled",
		"ports are in use",
		"resources are busy",
		"Prolog is still running",
		"Protocol authentication error",
	};

	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		if (strcasestr(text, passing[i]))
			return true;
	return false;
}

int launch_errors_open(void)
{
	return memfd_create("srun", MFD_CLOEXEC);
}

/* Our plugin in that srun ends the text with a NUL. */
enum launch_outcome launch_errors_take(int fd, char **text)
{
	ssize_t len;
	bool reached;

	*text = mem_alloc(TEXT_BYTES_MAX + 1, 1);
	len = pread(fd, *text, TEXT_BYTES_MAX, 0);
	close(fd);
	reached = len < 0 || len == TEXT_BYTES_MAX ||
		  strlen(*text) < (size_t) len;
	return reached		? LAUNCH_REACHED :
	       will_pass(*text) ? LAUNCH_PASSING_ERROR :
				  LAUNCH_LASTING_ERROR;
}
