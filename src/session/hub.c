/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/hub.h"

#include <string.h>

#include "session/cross_job_coll.h"
#include "session/name_store.h"
#include "util/map.h"

struct hub_job {
	TAILQ_ENTRY(hub_job) entry;
	struct address head;
	uint32_t peer;
	/* Its ranks have ended, though its head may still wait for children. */
	bool retired;
	/* The jobs that have had it described, by their address. */
	struct map acquaintances;
};

struct hub {
	TAILQ_HEAD(, hub_job) jobs;
	struct map by_nspace;
	struct rpc *rpc;
	struct name_store *names;
	struct cross_job_colls *cross_job_colls;
	hub_deliver_f *deliver;
	void *arg;
};

static struct hub_job *find_job(const struct hub *hub, const char *nspace)
{
	return map_get(&hub->by_nspace, nspace, strlen(nspace));
}

static void on_post(void *arg, uint32_t peer, const struct envelope *own)
{
	struct hub *hub = arg;
	const struct hub_job *job = find_job(hub, own->to.nspace);

	if (job)
		hub->deliver(hub->arg, job->peer, own);
}

static bool is_running(void *arg, const char *nspace)
{
	const struct hub_job *job = find_job(arg, nspace);

	return job && !job->retired;
}

/* A head has one job. What is for another, it would send back for ever. */
static void join(struct hub *hub, uint32_t peer, const struct address *head)
{
	struct hub_job *job;

	if (!*head->nspace || find_job(hub, head->nspace))
		return;
	TAILQ_FOREACH (job, &hub->jobs, entry)
		if (job->peer == peer)
			return;
	job = mem_new(struct hub_job);
	*job = (struct hub_job){ .head = *head, .peer = peer };
	map_put(&hub->by_nspace, head->nspace, strlen(head->nspace), job);
	TAILQ_INSERT_TAIL(&hub->jobs, job, entry);
}

static void tell_acquaintances(struct hub *hub, struct hub_job *ended)
{
	struct msg_job_end end = { 0 };
	struct hub_job *job;

	memcpy(end.nspace, ended->head.nspace, sizeof(end.nspace));
	TAILQ_FOREACH (job, &hub->jobs, entry) {
		map_remove(&job->acquaintances, &ended, sizeof(ended));
		if (map_remove(&ended->acquaintances, &job, sizeof(job)))
			rpc_call(hub->rpc,
				 &(struct rpc_request){
					 job->head.nspace, NODE_ALL,
					 REQUEST(CALL_JOB_ENDED, &end) });
	}
}

static void note_acquaintance(struct hub *hub, struct hub_job *job,
			      const char *asker_nspace)
{
	struct hub_job *asker = find_job(hub, asker_nspace);

	if (asker && !asker->retired && !job->retired)
		map_put(&job->acquaintances, &asker, sizeof(asker), asker);
}

static void retire(struct hub *hub, struct hub_job *job)
{
	if (!job || job->retired)
		return;
	job->retired = true;
	name_store_job_ended(hub->names, job->head.nspace);
	cross_job_colls_job_ended(hub->cross_job_colls, job->head.nspace);
	tell_acquaintances(hub, job);
}

static void on_retire(void *hub, const struct envelope *call)
{
	retire(hub, find_job(hub, call->from.address.nspace));
}

static void on_list_jobs(void *arg, const struct envelope *call)
{
	struct hub *hub = arg;
	const char **nspaces = mem_alloc(hub->by_nspace.count, sizeof(char *));
	struct msg_jobs list = { nspaces, 0 };
	const struct hub_job *job;

	TAILQ_FOREACH (job, &hub->jobs, entry)
		if (!job->retired)
			nspaces[list.count++] = job->head.nspace;
	rpc_reply(hub->rpc, &call->from, CALL_LIST_JOBS, &list);
	free(nspaces);
}

static void on_withdrawal(void *arg, const struct envelope *call)
{
	struct hub *hub = arg;

	cross_job_colls_withdraw(hub->cross_job_colls, &call->from);
	name_store_withdraw(hub->names, &call->from);
}

static void broadcast(const struct hub *hub, const struct envelope *envelope)
{
	struct envelope copy = *envelope;
	const struct hub_job *job;

	TAILQ_FOREACH (job, &hub->jobs, entry) {
		copy.to = address_of(job->head.nspace, NODE_ALL);
		if (!job->retired)
			hub->deliver(hub->arg, job->peer, &copy);
	}
}

void hub_post(struct hub *hub, uint32_t peer, const struct envelope *envelope)
{
	struct hub_job *job = find_job(hub, envelope->to.nspace);

	if (job && envelope->call == CALL_DESCRIBE)
		note_acquaintance(hub, job, envelope->from.address.nspace);
	if (job)
		hub->deliver(hub->arg, job->peer, envelope);
	else if (!*envelope->to.nspace && envelope->to.node == NODE_ALL)
		broadcast(hub, envelope);
	else if (!*envelope->to.nspace && envelope->call == CALL_JOIN)
		join(hub, peer, &envelope->from.address);
	else if (!*envelope->to.nspace)
		rpc_receive(hub->rpc, envelope);
	else if (envelope_wants_reply(envelope))
		rpc_refuse(hub->rpc, &envelope->from, STATUS_NOT_FOUND);
}

void hub_peer_ended(struct hub *hub, uint32_t peer)
{
	struct hub_job *job, *next;

	TAILQ_FOREACH_SAFE (job, &hub->jobs, entry, next) {
		if (job->peer != peer)
			continue;
		retire(hub, job);
		map_remove(&hub->by_nspace, job->head.nspace,
			   strlen(job->head.nspace));
		TAILQ_REMOVE(&hub->jobs, job, entry);
		free(job);
	}
}

static void job_free(void *job)
{
	map_clear(&((struct hub_job *) job)->acquaintances, NULL);
	free(job);
}

struct hub *hub_create(hub_deliver_f *deliver, void *arg)
{
	static const struct job no_job = { .nspace = NSPACE_HUB };
	static const struct rpc_ops ops = { .post = on_post };
	struct hub *hub = mem_new(struct hub);

	TAILQ_INIT(&hub->jobs);
	hub->rpc = rpc_create(
		&(struct rpc_config){ .job = &no_job, .self = NODE_HEAD }, &ops,
		hub);
	rpc_serve(hub->rpc, CALL_RETIRE, on_retire, hub);
	rpc_serve(hub->rpc, CALL_LIST_JOBS, on_list_jobs, hub);
	rpc_serve(hub->rpc, CALL_WITHDRAW, on_withdrawal, hub);
	hub->names = name_store_create(hub->rpc);
	hub->cross_job_colls =
		cross_job_colls_create(hub->rpc, is_running, hub);
	hub->deliver = deliver;
	hub->arg = arg;
	return hub;
}

void hub_destroy(struct hub *hub)
{
	if (!hub)
		return;
	name_store_destroy(hub->names);
	cross_job_colls_destroy(hub->cross_job_colls);
	rpc_destroy(hub->rpc);
	map_clear(&hub->by_nspace, job_free);
	free(hub);
}
