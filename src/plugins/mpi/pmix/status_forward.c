/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-forward NODES SOCKET...: for `pmix-fab status`, which gives it a
 * status request on stdin. It has slurmd pass that to an agent's socket, on
 * more and more nodes until it is killed, since any may be silent or have
 * ended. It exits with 0 if it has reached any.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "plugins/mpi/pmix/slurm_headers.h"

#include "proto/status_request.h"
#include "util/builder.h"
#include "util/descriptor.h"
#include "util/process.h"

#define PATIENCE_MS 200
#define GROWTH 4

/* Where that node reaches us. */
static bool fill_in_address(struct status_request *status_request,
			    const char *node)
{
	/* The port has the same place in an address of either family. */
	uint16_t port = ntohs(
		((struct sockaddr_in *) &status_request->address)->sin_port);
	socklen_t len = sizeof(status_request->address);
	slurm_addr_t theirs;
	bool found;
	int fd;

	if (slurm_conf_get_addr(node, &theirs, 0) ||
	    (fd = socket(theirs.ss_family, SOCK_DGRAM, 0)) < 0)
		return false;
	found = !connect(fd, (struct sockaddr *) &theirs, sizeof(theirs)) &&
		!getsockname(fd, (struct sockaddr *) &status_request->address,
			     &len);
	address_set_port(&status_request->address, port);
	close(fd);
	return found;
}

static _Noreturn void request_at(struct status_request status_request,
				 const char *first, const char *nodes,
				 char **sockets)
{
	struct blob *bytes;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (!fill_in_address(&status_request, first))
		_exit(EXIT_FAILURE);
	bytes = blob_from_record(TYPE_OF(status_request), &status_request);
	for (; *sockets; sockets++) {
		/* It leaves those that it has not reached. */
		char *left = xstrdup(nodes);

		if (!slurm_forward_data(&left, *sockets, (uint32_t) bytes->len,
					(const char *) bytes->data) ||
		    slurm_hostlist_count(slurm_hostlist_create(left)) <
			    slurm_hostlist_count(slurm_hostlist_create(nodes)))
			_exit(EXIT_SUCCESS);
	}
	_exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	uint8_t bytes[STATUS_REQUEST_BYTES_MAX];
	ssize_t len = read(STDIN_FILENO, bytes, sizeof(bytes));
	bool reached = false;
	struct status_request status_request;
	void *nodes;
	char *first;
	int status;

	if (argc < 3 || len <= 0 ||
	    !record_decode(reader_of(bytes, (size_t) len),
			   TYPE_OF(status_request), &status_request, NO_BOUNDS))
		return EXIT_FAILURE;
	slurm_init(NULL);
	nodes = slurm_hostlist_create(argv[1]);
	for (size_t size = 1, round = 0;
	     nodes && (first = slurm_hostlist_shift(nodes));
	     size *= round++ ? GROWTH : 1) {
		struct writer batch = { 0 };
		pid_t child;
		char *next;

		builder_add(&batch, "%s", first);
		for (size_t i = 1;
		     i < size && (next = slurm_hostlist_shift(nodes)); i++) {
			builder_add(&batch, ",%s", next);
			free(next);
		}
		if (!(child = fork()))
			request_at(status_request, first,
				   builder_finish(&batch), argv + 2);
		free(batch.data);
		free(first);
		if (child > 0 && process_await(child, PATIENCE_MS) &&
		    waitpid(child, &status, 0) > 0 && !status) {
			reached = true;
			poll(NULL, 0, PATIENCE_MS);
		}
	}
	while (wait(&status) > 0)
		reached |= !status;
	_exit(reached ? EXIT_SUCCESS : EXIT_FAILURE);
}
