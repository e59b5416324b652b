/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Three locks on single bytes tell who is alive, and the kernel drops them with
 * their holder: so a file that a killed session left is simply taken over.
 */
#include "session/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/descriptor.h"
#include "util/log.h"
#include "util/text.h"

#define OPEN_TRIES 1000
#define OPEN_PAUSE_USEC 5000

enum lock {
	/* Held while the file is read, written or removed. */
	LOCK_ACCESS,
	LOCK_HUB,
	/* Shared by all other heads. */
	LOCK_MEMBER,
};

struct rendezvous {
	const char *path;
	int fd;
};

static bool set_lock(int fd, enum lock lock, short type)
{
	struct flock range = { .l_type = type, .l_start = lock, .l_len = 1 };

	return !fcntl(fd, F_SETLK, &range);
}

static bool is_still_there(const struct rendezvous *rendezvous)
{
	struct stat opened, named;

	return !fstat(rendezvous->fd, &opened) &&
	       !lstat(rendezvous->path, &named) &&
	       opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

/* Returns NULL, holding LOCK_ACCESS, or else what is wrong. */
static const char *open_locked(struct rendezvous *rendezvous)
{
	for (int try = 0; try < OPEN_TRIES; try++) {
		struct stat status;

		fd_close(&rendezvous->fd);
		rendezvous->fd = open(rendezvous->path,
				      O_RDWR | O_CREAT | O_NOFOLLOW |
					      O_NONBLOCK | O_CLOEXEC,
				      S_IRUSR | S_IWUSR);
		if (rendezvous->fd < 0 || fstat(rendezvous->fd, &status))
			return errno == ELOOP ? "it is a symbolic link" :
						strerror(errno);
		if (!S_ISREG(status.st_mode) || status.st_uid != geteuid())
			return "it is not a plain file of yours";
		if (status.st_mode & (S_IRWXG | S_IRWXO))
			return "others can open it; it must have mode 0600";

		if (set_lock(rendezvous->fd, LOCK_ACCESS, F_WRLCK)) {
			if (is_still_there(rendezvous))
				return NULL;
		} else if (errno != EAGAIN && errno != EACCES) {
			return "its file system has no locks";
		}
		usleep(OPEN_PAUSE_USEC);
	}
	return "another srun keeps it locked";
}

static const char *read_file(int fd, char text[HUB_ADDRESS_BYTES])
{
	ssize_t len = pread(fd, text, HUB_ADDRESS_BYTES - 1, 0);

	if (len < 0)
		return strerror(errno);
	text[len] = '\0';
	if (strspn(text, " \t\r\n") != (size_t) len &&
	    !text_starts_with(text, HUB_ADDRESS_PREFIX))
		return "it holds something else, which we will not overwrite";
	return NULL;
}

struct rendezvous *rendezvous_open(const char *path, bool *first,
				   char text[HUB_ADDRESS_BYTES])
{
	struct rendezvous rendezvous = { .path = path, .fd = -1 };
	const char *problem = open_locked(&rendezvous);

	if (problem || (problem = read_file(rendezvous.fd, text))) {
		log_error(
			"SLURM_PMIX_FAB_SESSION=%s cannot be used: %s; name a new file in a directory that all the sruns see",
			path, problem);
		fd_close(&rendezvous.fd);
		return NULL;
	}
	*first = set_lock(rendezvous.fd, LOCK_HUB, F_WRLCK);
	if (!*first) {
		set_lock(rendezvous.fd, LOCK_MEMBER, F_RDLCK);
		set_lock(rendezvous.fd, LOCK_ACCESS, F_UNLCK);
	}
	return mem_copy(&rendezvous, sizeof(rendezvous));
}

bool rendezvous_offer(struct rendezvous *rendezvous, const char *text)
{
	size_t len = strlen(text);

	if (ftruncate(rendezvous->fd, 0) ||
	    pwrite(rendezvous->fd, text, len, 0) != (ssize_t) len) {
		log_error("cannot write SLURM_PMIX_FAB_SESSION=%s: %s",
			  rendezvous->path, strerror(errno));
		return false;
	}
	set_lock(rendezvous->fd, LOCK_ACCESS, F_UNLCK);
	return true;
}

bool rendezvous_try_close(struct rendezvous *rendezvous)
{
	if (!set_lock(rendezvous->fd, LOCK_ACCESS, F_WRLCK))
		return false;
	if (!set_lock(rendezvous->fd, LOCK_MEMBER, F_WRLCK)) {
		set_lock(rendezvous->fd, LOCK_ACCESS, F_UNLCK);
		return false;
	}
	if (is_still_there(rendezvous))
		unlink(rendezvous->path);
	return true;
}

void rendezvous_destroy(struct rendezvous *rendezvous)
{
	if (rendezvous)
		close(rendezvous->fd);
	free(rendezvous);
}
