/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/front_end.h"

#include <errno.h>
#include <event2/buffer.h>
#include <unistd.h>

#include "fence/rank_coll.h"
#include "pmi/job_forming.h"
#include "pmi/listener.h"
#include "pmi/requests.h"
#include "proto/hook.h"
#include "util/watch.h"

#define READ_BYTES 16384
/* How much of what an exited task left in its socket we still read. */
#define LAST_READS_MAX 64
/* The protocols allow a rank far fewer unread answers. */
#define UNREAD_BYTES_MAX ((size_t) 4 << 20)

struct client {
	struct pmi_front *front;
	uint32_t local;
	struct event *input;
	/* NULL until the socket has pushed back. */
	struct event *output;
	struct evbuffer *unsent;
	/* Once it is done we hang up, which some clients await. */
	bool done, finalised;
};

struct pmi_front {
	struct pmi_context context;
	const struct spawn_plan *plan;
	struct pmi_ops ops;
	struct pmi_listener *listener;
	struct pmi_forming *forming;
	/* Of the job that formed last. */
	char *job_name;
	uint32_t job_count;
	struct client *clients;
	struct rank_coll *barrier;
};

static void fail_rank(struct pmi_front *front, uint32_t local,
		      enum failure_kind kind, int code, const char *text)
{
	struct node *node = front->context.node;

	front->clients[local].done = true;
	node->ops->failure(node->arg, kind, &node->ranks[local], code, text);
}

static void on_writable(evutil_socket_t fd, short events, void *arg)
{
	struct client *client = arg;

	if (evbuffer_write(client->unsent, fd) < 0 && errno != EAGAIN)
		evbuffer_drain(client->unsent,
			       evbuffer_get_length(client->unsent));
	if (evbuffer_get_length(client->unsent))
		event_add(client->output, NULL);
}

static void on_write(void *arg, uint32_t local, const void *bytes, size_t len)
{
	struct pmi_front *front = arg;
	struct client *client = &front->clients[local];
	int fd = event_get_fd(client->input);
	ssize_t sent = 0;

	if (!client->unsent || !evbuffer_get_length(client->unsent))
		sent = send(fd, bytes, len, MSG_NOSIGNAL);
	sent = MAX(sent, 0);
	if ((size_t) sent == len)
		return;

	if (!client->unsent) {
		client->unsent = mem_check(evbuffer_new());
		client->output =
			mem_check(event_new(front->context.node->base, fd,
					    EV_WRITE, on_writable, client));
	}
	if (evbuffer_get_length(client->unsent) > UNREAD_BYTES_MAX) {
		shutdown(fd, SHUT_RDWR);
		pmi_server_close(front->context.server, local);
		fail_rank(
			front, local, FAILURE_PROTOCOL, 0,
			"it keeps sending requests without reading the answers");
	} else if (!evbuffer_add(client->unsent, (const char *) bytes + sent,
				 len - (size_t) sent)) {
		event_add(client->output, NULL);
	}
}

static uint32_t node_of(void *arg, uint32_t rank)
{
	const struct pmi_front *front = arg;

	return front->context.node->job->rank_node[rank];
}

static void on_finalised(void *arg, uint32_t local)
{
	struct pmi_front *front = arg;

	front->clients[local].finalised = front->clients[local].done = true;
}

static void on_aborted(void *arg, uint32_t local, const int *code,
		       const char *text)
{
	struct pmi_front *front = arg;
	struct rank *rank = &front->context.node->ranks[local];

	if (code) {
		fail_rank(front, local, FAILURE_ABORT, *code, text);
		return;
	}
	/* It is about to exit with the code. */
	free(rank->abort_text);
	rank->abort_text = mem_strdup(text);
	front->clients[local].done = true;
}

static void on_failed(void *arg, uint32_t local, const char *why)
{
	fail_rank(arg, local, FAILURE_PROTOCOL, 0, why);
}

static void on_barrier_done(void *arg, const struct rank_coll_result *result)
{
	struct pmi_front *front = arg;
	struct pmi_server *server = front->context.server;
	struct node *node = front->context.node;

	front->barrier = NULL;
	if (result->status != STATUS_OK)
		pmi_server_fence_failed(server,
					pmi_requests_reason(result->status));
	else if (pmi_server_fence_done(server, result->data))
		node->ops->failure(
			node->arg, FAILURE_NODE, NULL, 0,
			"the job's PMI key-value space does not fit in half the agent's memory: raise PMIxFabMemoryLimit");
}

static bool has_arrived(void *arg, uint32_t rank)
{
	const struct pmi_front *front = arg;

	return pmi_server_in_barrier(
		front->context.server,
		front->context.node->job->local_rank[rank]);
}

static void on_barrier_opened(void *arg)
{
	static const struct rank_coll_ops ops = { .done = on_barrier_done,
						  .has_arrived = has_arrived };
	struct pmi_front *front = arg;
	const struct node *node = front->context.node;
	struct member everyone = { node->job->nspace, RANK_ALL };
	struct proc_set proc_set;

	proc_set_init(&proc_set, node->job, PROC_SET_PMI_BARRIER,
		      front->job_name, &everyone, 1);
	front->barrier =
		rank_coll_open(node->rank_colls, &proc_set, 0, &ops, front);
}

static void on_fence(void *arg, struct blob *pairs)
{
	const struct pmi_front *front = arg;

	rank_coll_enter(front->barrier, pairs);
}

static struct pmi_server *start_server(struct pmi_front *front)
{
	const struct node *node = front->context.node;
	const struct job *job = node->job;
	uint32_t *apps = mem_alloc(node->rank_count, sizeof(*apps));
	size_t memory =
		(size_t) node->step->settings.number[SETTING_MEMORY_LIMIT]
		<< 20;
	struct pmi_config config = {
		.job_name = job->nspace,
		.parent_name = *job->parent ? job->parent : NULL,
		.size = job->rank_count,
		.universe_size = job->universe_size,
		.app_numbers = apps,
		.store_max = MIN(memory / 2, PMI_STORE_MAX),
	};
	struct pmi_server *server;

	config.ranks = job_node_ranks(job, node->self, &config.local_count);
	for (uint32_t i = 0; i < config.local_count; i++)
		apps[i] = job->rank_app[config.ranks[i]];
	server = pmi_server_create(&config, &front->ops, front);
	free(apps);
	return server;
}

static void client_close(struct client *client)
{
	struct pmi_context *context = &client->front->context;

	pmi_server_close(context->server, client->local);
	if (client->unsent) {
		event_free(client->output);
		evbuffer_free(client->unsent);
		client->unsent = NULL;
	}
	watch_close(&client->input);
	node_rank_parted(context->node, &context->node->ranks[client->local],
			 client->finalised);
}

/* Returns whether there may be more. */
static bool client_read(struct client *client)
{
	char bytes[READ_BYTES];
	ssize_t len = read(event_get_fd(client->input), bytes, sizeof(bytes));

	if (len < 0 && errno == EAGAIN)
		return false;
	if (len > 0)
		pmi_server_receive(client->front->context.server, client->local,
				   bytes, (size_t) len);
	if (len > 0 && !client->done)
		return true;
	client_close(client);
	return false;
}

static void on_readable(evutil_socket_t fd, short events, void *arg)
{
	client_read(arg);
}

static struct client *client_of(const struct pmi_front *front,
				const struct rank *rank)
{
	return &front->clients[rank - front->context.node->ranks];
}

void pmi_front_drain(struct pmi_front *front, const struct rank *rank)
{
	struct client *client = client_of(front, rank);

	for (int i = 0;
	     i < LAST_READS_MAX && client->input && client_read(client); i++)
		continue;
}

/* MPICH names its shared memory after the job, so each has its own name. */
static void on_formed(void *arg)
{
	struct pmi_front *front = arg;
	const char *nspace = front->context.node->job->nspace;

	if (front->barrier)
		rank_coll_disown(front->barrier);
	front->barrier = NULL;
	free(front->job_name);
	front->job_name = front->job_count ? mem_printf("%s.%u", nspace,
							front->job_count) :
					     mem_strdup(nspace);
	if (front->job_count++)
		pmi_server_restart(front->context.server, front->job_name);
	else
		front->context.server = start_server(front);
	if (front->plan)
		pmi_requests_preset(front->context.server, front->plan);
}

static void on_admitted(void *arg, struct rank *rank, int fd)
{
	struct pmi_front *front = arg;
	struct client *client = client_of(front, rank);

	*client = (struct client){
		.front = front,
		.local = (uint32_t) (client - front->clients),
		.input = watch_open(front->context.node->base, fd, on_readable,
				    client),
	};
}

static void on_run_alone(void *arg, int fd)
{
	const struct pmi_front *front = arg;

	pmi_listener_send_singleton(front->listener, fd);
}

static bool on_asker(void *arg, struct rank *rank, pid_t program, int fd)
{
	struct pmi_front *front = arg;

	pmi_front_drain(front, rank);
	/* The process that uses PMIx may use PMI too. */
	if (client_of(front, rank)->input ||
	    (rank->connection_count && program != rank->program))
		return false;
	return pmi_forming_add(front->forming, rank, program, fd);
}

struct pmi_front *pmi_front_create(struct node *node, int listener,
				   const struct spawn_plan *plan)
{
	static const struct pmi_forming_ops forming_ops = { on_formed,
							    on_admitted,
							    on_run_alone };
	struct pmi_front *front = mem_new(struct pmi_front);

	*front = (struct pmi_front){
		.context.node = node,
		.plan = plan,
		.listener = pmi_listener_create(node, listener, on_asker, front),
		.forming = pmi_forming_create(node, &forming_ops, front),
		.clients = mem_alloc(node->rank_count, sizeof(*front->clients)),
		.ops = {
			.write = on_write,
			.node_of = node_of,
			.finalised = on_finalised,
			.aborted = on_aborted,
			.failed = on_failed,
			.barrier_opened = on_barrier_opened,
			.fence = on_fence,
		},
	};
	pmi_requests_install(&front->ops);
	return front;
}

static void put_and_free(struct writer *out, char *variable)
{
	hook_put_variable(out, HOOK_SET, variable);
	free(variable);
}

void pmi_front_put_environment(const struct pmi_front *front,
			       const struct rank *rank, struct writer *out)
{
	/* From whatever started srun. A client would prefer them to ours. */
	static const char *const stale[] = { "PMI_FD",	   "PMI_RANK",
					     "PMI_SIZE",   "PMI_JOBID",
					     "PMI_PORT",   "PMI_ID",
					     "PMI_SPAWNED" };

	for (size_t i = 0; i < ARRAY_SIZE(stale); i++)
		hook_put_variable(out, HOOK_UNSET, stale[i]);
	if (!front) {
		/* By itself, Intel MPI takes PMIx only from stock mpi/pmix. */
		hook_put_variable(out, HOOK_SET_IF_UNSET,
				  "I_MPI_PMI_LIBRARY=libpmix.so.2");
		return;
	}
	put_and_free(out, mem_printf("PMI_PORT=%s",
				     pmi_listener_address(front->listener)));
	put_and_free(out, mem_printf("PMI_ID=%u", rank->rank));
	/* Else MPICH 5.0.2 aborts on being offered both PMI and PMIx. */
	hook_put_variable(out, HOOK_SET_IF_UNSET, "MPIR_CVAR_PMI_VERSION=1");
	if (front->plan)
		hook_put_variable(out, HOOK_SET, "PMI_SPAWNED=1");
}

void pmi_front_excuse(struct pmi_front *front, const struct rank *rank)
{
	if (front->context.server)
		pmi_server_excuse(
			front->context.server,
			(uint32_t) (rank - front->context.node->ranks));
	pmi_forming_excuse(front->forming, rank);
}

void pmi_front_run_alone(struct pmi_front *front, bool for_good)
{
	pmi_forming_run_alone(front->forming, for_good);
}
