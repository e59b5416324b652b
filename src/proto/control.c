/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/control.h"

#include <errno.h>
#include <stddef.h>
#include <sys/socket.h>

#include "util/descriptor.h"

#define CONTROL_HEADER_BYTES offsetof(struct control, text)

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
