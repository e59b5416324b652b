/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/control.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CONTROL_HEADER_BYTES offsetof(struct control, text)
#define PROCESS_INFO_EXIT (1U << 3)

union fd_room {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(HOOK_FD_COUNT * sizeof(int))];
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

int control_write(int socket, const struct control *message, int fd)
{
	ssize_t sent = datagram_send(socket, message,
				     CONTROL_HEADER_BYTES + message->text_len,
				     &fd, fd >= 0, MSG_DONTWAIT);

	return sent < 0 ? (int) sent : 0;
}

int control_say(int socket, enum control_type type, uint32_t rank, int value)
{
	struct control message = { .type = type, .rank = rank, .value = value };

	return control_write(socket, &message, -1);
}

int control_read(int socket, struct control *message, int *fd)
{
	ssize_t len = datagram_receive(socket, message,
				       CONTROL_HEADER_BYTES + CONTROL_TEXT_MAX,
				       fd, fd != NULL);

	if (len < 0)
		return (int) len;
	if ((size_t) len < CONTROL_HEADER_BYTES ||
	    (size_t) len - CONTROL_HEADER_BYTES != message->text_len) {
		if (fd)
			fd_close(fd);
		return -EPROTO;
	}
	message->text[message->text_len] = '\0';
	return 0;
}

void hook_put_variable(struct writer *out, enum hook_variable_mode mode,
		       const char *variable)
{
	put_u8(out, mode);
	put_text(out, variable);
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

void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void fds_close_from(int first)
{
	/* Linux has it from 5.9. */
	if (syscall(SYS_close_range, first, ~0U, 0))
		for (long fd = sysconf(_SC_OPEN_MAX); fd >= first; fd--)
			close((int) fd);
}

int process_open(pid_t pid)
{
	return (int) syscall(SYS_pidfd_open, pid, 0);
}

int process_signal(int pidfd, int signal)
{
	return (int) syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

bool process_wait_status(int pidfd, int *wait_status)
{
	/* The first version of struct pidfd_info, which few headers have. */
	struct {
		uint64_t mask, cgroup;
		uint32_t ids[11];
		int32_t wait_status;
	} info = { .mask = PROCESS_INFO_EXIT };

	if (ioctl(pidfd, _IOWR(0xff, 11, info), &info) ||
	    !(info.mask & PROCESS_INFO_EXIT))
		return false;
	*wait_status = info.wait_status;
	return true;
}

bool process_await(pid_t child, int milliseconds)
{
	struct pollfd end = { .fd = process_open(child), .events = POLLIN };
	bool ended =
		end.fd < 0 ?
			errno == ESRCH :
			TEMP_FAILURE_RETRY(poll(&end, 1, milliseconds)) > 0;

	fd_close(&end.fd);
	return ended;
}
