/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stock mpi/pmix gives its directories the same names, so ours carry an
 * attribute that only root can set, whose value is the client directory. One
 * that has it, and that no agent holds a lock on, was left behind. Root removes
 * only the empty entry; a child that has become its owner does the rest.
 */
#include "agent/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "conf/names.h"
#include "proto/control.h"
#include "proto/status_request.h"
#include "util/descriptor.h"
#include "util/file.h"
#include "util/identity.h"
#include "util/log.h"
#include "util/mem.h"
#include "util/process.h"
#include "util/text.h"

#define MARK "trusted.pmix_fab"
#define RECLAIM_WAIT_MS 2000
#define WALK_FDS 16
/* Each pass opens up one more level of directories that were locked. */
#define WALK_PASSES_MAX 8
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static bool walk_again;

static int remove_one(const char *path, const struct stat *status, int type,
		      struct FTW *place)
{
	bool is_directory = type == FTW_DP || type == FTW_DNR;

	if (remove(path) && is_directory &&
	    (status->st_mode & S_IRWXU) != S_IRWXU && !chmod(path, S_IRWXU))
		walk_again = true;
	return 0;
}

/* False if it lacked the descriptors or the memory to try. */
static bool remove_tree(const char *path)
{
	struct stat status;

	/* In another's directory, a link could be swapped in as we walk. */
	walk_again = !lstat(path, &status) && S_ISDIR(status.st_mode) &&
		     status.st_uid == geteuid() && rmdir(path);
	for (int pass = 0; walk_again && pass < WALK_PASSES_MAX; pass++) {
		walk_again = false;
		if (nftw(path, remove_one, WALK_FDS,
			 FTW_DEPTH | FTW_PHYS | FTW_MOUNT) &&
		    (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
			return false;
	}
	return true;
}

bool spool_clean(const char *server_dir, const char *client_dir)
{
	char *store_dir = step_store_dir(client_dir);
	bool clean = remove_tree(server_dir) && remove_tree(client_dir) &&
		     (!store_dir || remove_tree(store_dir));

	free(store_dir);
	return clean;
}

static void clean_as_owner(int fd, const char *path, const char *client_dir)
{
	struct stat status;
	pid_t child;

	if (fstat(fd, &status) || (child = fork()) < 0)
		return;
	if (!child) {
		fds_close_from(STEP_FD);
		if (identity_assume(status.st_uid, status.st_gid, NULL, 0))
			spool_clean(path, client_dir);
		_exit(EXIT_SUCCESS);
	}
	/* Its owner can stop it, and must not hold up another user's step. */
	if (!process_await(child, RECLAIM_WAIT_MS))
		kill(child, SIGKILL);
	waitpid(child, NULL, WNOHANG);
}

/* One with this step's own name is in our way, whoever left it. */
static void reclaim(const char *path, const char *status_socket, bool own_name)
{
	char client_dir[PATH_MAX] = "";
	int fd = open(path, DIRECTORY_FLAGS);

	if (fd < 0)
		return;
	if ((fgetxattr(fd, MARK, client_dir, sizeof(client_dir) - 1) >= 0 ||
	     own_name) &&
	    !flock(fd, LOCK_EX | LOCK_NB)) {
		log_debug("reclaiming %s", path);
		clean_as_owner(fd, path, client_dir);
		rmdir(path);
		unlink(status_socket);
	}
	close(fd);
}

static void reclaim_all(const struct step *step)
{
	const char *own_dir = step->server_dir;
	char *copy = mem_strdup(own_dir);
	const char *spool = dirname(copy);
	DIR *entries = opendir(spool);
	const struct dirent *entry;

	while (entries && (entry = readdir(entries))) {
		char *path, *status_socket;

		if (!text_starts_with(entry->d_name, "pmix."))
			continue;
		path = mem_printf("%s/%s", spool, entry->d_name);
		status_socket = mem_printf(STATUS_SOCKET_START "%s%s",
					   step->node_names[step->node],
					   entry->d_name + strlen("pmix"));
		reclaim(path, status_socket,
			!strcmp(entry->d_name, strrchr(own_dir, '/') + 1));
		free(status_socket);
		free(path);
	}
	if (entries)
		closedir(entries);
	free(copy);
}

int spool_create(const struct step *step)
{
	const char *path = step->server_dir;
	int fd = -1;

	reclaim_all(step);
	if (mkdir(path, S_IRWXU) || (fd = open(path, DIRECTORY_FLAGS)) < 0 ||
	    flock(fd, LOCK_SH | LOCK_NB) || fchown(fd, step->uid, step->gid)) {
		log_error("cannot create %s: %s; check SlurmdSpoolDir", path,
			  strerror(errno));
		fd_close(&fd);
		return -1;
	}
	/* Where the file system has no attributes, nothing is reclaimed. */
	fsetxattr(fd, MARK, step->client_dir, strlen(step->client_dir), 0);
	return fd;
}

static int listen_for_user(const struct step *step, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int len = snprintf(address.sun_path, sizeof(address.sun_path), "%s",
			   path);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	unlink(path);
	if (fd >= 0 &&
	    ((size_t) len >= sizeof(address.sun_path) ||
	     bind(fd, (struct sockaddr *) &address, sizeof(address)) ||
	     chmod(path, S_IRUSR | S_IWUSR) ||
	     chown(path, step->uid, step->gid) || listen(fd, SOMAXCONN)))
		fd_close(&fd);
	return fd;
}

/* No other user can put a socket in either place, and so forge a report. */
int spool_listen_for_status(const struct step *step)
{
	int directory = file_open_own_directory(RUN_DIR), fd = -1;
	char *path;

	if (directory >= 0) {
		close(directory);
		return listen_for_user(step, step->status_socket);
	}
	/* A slurmd that does not run as root has only its own user's jobs. */
	if (geteuid()) {
		path = mem_printf("%s/" STATUS_REQUEST_SOCKET,
				  step->server_dir);
		fd = listen_for_user(step, path);
		free(path);
	}
	return fd;
}

/* A site may keep its users out of SlurmdSpoolDir. */
const char *spool_server_dir(const struct step *step)
{
	return access(step->server_dir, W_OK | X_OK) ? step->client_dir :
						       step->server_dir;
}

bool spool_create_client_dir(const struct step *step)
{
	const char *path = step->client_dir;
	struct stat status;

	if (!mkdir(path, S_IRWXU))
		return true;
	/* The base may be shared by several nodes. */
	if (errno == EEXIST && !lstat(path, &status)) {
		if (S_ISDIR(status.st_mode) && status.st_uid == step->uid &&
		    !chmod(path, S_IRWXU))
			return true;
		errno = EEXIST;
	}
	log_error(
		"cannot create %s: %s; check SLURM_PMIX_TMPDIR, PMIxCliTmpDirBase and TmpFS",
		path, strerror(errno));
	return false;
}
