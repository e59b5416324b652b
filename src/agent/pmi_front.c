/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/pmi_front.h"

#include <errno.h>
#include <event2/buffer.h>
#include <unistd.h>

#include "agent/pmi_requests.h"
#include "common/watch.h"
#include "node/meeting.h"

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
};

struct pmi_front {
	struct pmi_context context;
	const struct spawn_plan *plan;
	struct pmi_ops ops;
	struct client *clients;
	struct meeting *barrier;
};

static void fail_rank(struct pmi_front *front, uint32_t local,
		      enum failure_kind kind, int code, const char *text)
{
	struct node *node = front->context.node;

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
		sent = write(fd, bytes, len);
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
		event_del(client->input);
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

static void change_state(struct pmi_front *front, uint32_t local,
			 enum rank_state state)
{
	struct node *node = front->context.node;

	node->ranks[local].state = state;
	node->ranks[local].uses_pmi = true;
	node->ops->rank_changed(node->arg, &node->ranks[local]);
}

static void on_initialised(void *arg, uint32_t local)
{
	change_state(arg, local, RANK_INITIALIZED);
}

static void on_finalised(void *arg, uint32_t local)
{
	change_state(arg, local, RANK_FINALIZED);
}

static void on_aborted(void *arg, uint32_t local, const int *code,
		       const char *text)
{
	struct pmi_front *front = arg;
	struct node *node = front->context.node;
	struct rank *rank = &node->ranks[local];

	if (code) {
		fail_rank(front, local, FAILURE_ABORT, *code, text);
		return;
	}
	/* It is about to exit with the code. */
	free(rank->abort_text);
	rank->abort_text = mem_strdup(text);
	node->ops->rank_lost(node->arg, rank);
}

static void on_failed(void *arg, uint32_t local, const char *why)
{
	fail_rank(arg, local, FAILURE_PROTOCOL, 0, why);
}

static void on_barrier_done(void *arg, const struct meeting_result *result)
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
	static const struct meeting_ops ops = { .done = on_barrier_done,
						.has_arrived = has_arrived };
	struct pmi_front *front = arg;
	const struct node *node = front->context.node;
	struct member everyone = { node->job->nspace, RANK_ALL };
	struct party party;

	party_init(&party, node->job, PARTY_PMI_BARRIER, NULL, &everyone, 1);
	front->barrier = meeting_open(node->meetings, &party, 0, &ops, front);
}

static void on_fence(void *arg, struct blob *pairs)
{
	const struct pmi_front *front = arg;

	meeting_enter(front->barrier, pairs);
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
	if (front->plan)
		pmi_requests_preset(server, front->plan);
	free(apps);
	return server;
}

static void client_close(struct client *client)
{
	struct pmi_context *context = &client->front->context;
	struct rank *rank = &context->node->ranks[client->local];

	if (context->server)
		pmi_server_close(context->server, client->local);
	if (client->unsent) {
		event_free(client->output);
		evbuffer_free(client->unsent);
		client->unsent = NULL;
	}
	watch_close(&client->input);
	if (rank->uses_pmi && rank->state == RANK_INITIALIZED)
		context->node->ops->rank_lost(context->node->arg, rank);
}

/* Returns whether there may be more. */
static bool client_read(struct client *client)
{
	struct pmi_context *context = &client->front->context;
	char bytes[READ_BYTES];
	ssize_t len = read(event_get_fd(client->input), bytes, sizeof(bytes));

	if (len <= 0) {
		if (!len || errno != EAGAIN)
			client_close(client);
		return false;
	}
	if (!context->server)
		context->server = start_server(client->front);
	pmi_server_receive(context->server, client->local, bytes, (size_t) len);
	return true;
}

static void on_readable(evutil_socket_t fd, short events, void *arg)
{
	client_read(arg);
}

struct pmi_front *pmi_front_create(struct node *node,
				   const struct spawn_plan *plan)
{
	struct pmi_front *front = mem_new(struct pmi_front);

	*front = (struct pmi_front){
		.context.node = node,
		.plan = plan,
		.clients = mem_alloc(node->rank_count, sizeof(*front->clients)),
		.ops = {
			.write = on_write,
			.node_of = node_of,
			.initialised = on_initialised,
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

static struct client *client_of(const struct pmi_front *front,
				const struct rank *rank)
{
	return &front->clients[rank - front->context.node->ranks];
}

void pmi_front_attach(struct pmi_front *front, struct rank *rank, int fd)
{
	struct client *client = client_of(front, rank);

	evutil_make_socket_nonblocking(fd);
	client->front = front;
	client->local = (uint32_t) (client - front->clients);
	client->input =
		watch_open(front->context.node->base, fd, on_readable, client);
}

void pmi_front_detach(struct pmi_front *front, struct rank *rank)
{
	struct client *client = client_of(front, rank);

	for (int i = 0;
	     i < LAST_READS_MAX && client->input && client_read(client); i++)
		continue;
	if (client->input)
		client_close(client);
}

void pmi_front_excuse(struct pmi_front *front, const struct rank *rank)
{
	if (front->context.server)
		pmi_server_excuse(front->context.server,
				  client_of(front, rank)->local);
}
