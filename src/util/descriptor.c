/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/descriptor.h"

#include <dirent.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

union fd_room {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(DATAGRAM_FDS_MAX * sizeof(int))];
};

ssize_t datagram_send(int socket, const void *data, size_t len, const int *fds,
		      size_t fd_count, int flags)
{
	struct iovec part = { .iov_base = (void *) data, .iov_len = len };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	union fd_room room = { .bytes = { 0 } };
	ssize_t sent;

	if (fd_count) {
		room.aligned.cmsg_level = SOL_SOCKET;
		room.aligned.cmsg_type = SCM_RIGHTS;
		room.aligned.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		memcpy(room.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
		message.msg_control = &room;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	sent = TEMP_FAILURE_RETRY(
		sendmsg(socket, &message, flags | MSG_NOSIGNAL));
	return sent < 0 ? -errno : sent;
}

ssize_t datagram_receive(int socket, void *data, size_t size, int *fds,
			 size_t fd_count)
{
	struct iovec part = { .iov_base = data, .iov_len = size };
	union fd_room room;
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = &room,
		/* The kernel closes the descriptors that do not fit. */
		.msg_controllen = CMSG_LEN(fd_count * sizeof(int)),
	};
	const struct cmsghdr *header;
	ssize_t len;

	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;
	/* A reset is reported once, ahead of what the peer had sent. */
	do
		len = recvmsg(socket, &message,
			      MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	while (len < 0 && errno == ECONNRESET);
	if (len <= 0)
		return len ? -errno : -EPIPE;

	header = CMSG_FIRSTHDR(&message);
	if (fd_count && header && header->cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	return len;
}

bool socket_pair(int type, int *ours, int *theirs)
{
	int pair[2];

	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair))
		return false;
	*ours = pair[0];
	*theirs = pair[1];
	return true;
}

int socket_accept(int listener)
{
	/* cppcheck-suppress nullPointer ; accept4() allows it */
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

void address_set_port(struct sockaddr_storage *address, uint16_t port)
{
	if (address->ss_family == AF_INET)
		((struct sockaddr_in *) address)->sin_port = htons(port);
	else if (address->ss_family == AF_INET6)
		((struct sockaddr_in6 *) address)->sin6_port = htons(port);
}

void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* The limit may be a billion, so only those that are open are tried. */
void fds_close_from(int first)
{
	const struct dirent *entry;
	DIR *listing;

	/* That makes room for the listing's own. */
	close(first);
	if (!(listing = opendir("/proc/self/fd")))
		return;
	while ((entry = readdir(listing))) {
		int fd = (int) strtol(entry->d_name, NULL, 10);

		if (fd >= first && fd != dirfd(listing))
			close(fd);
	}
	closedir(listing);
}
