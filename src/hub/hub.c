/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "hub/hub.h"

#include <string.h>

#include "common/map.h"
#include "hub/meet.h"
#include "hub/name_store.h"

struct hub_job {
	TAILQ_ENTRY(hub_job) entry;
	struct address head;
	uint32_t peer;
	/* Its ranks have ended, though its head may still wait for children. */
	bool retired;
};

struct hub {
	TAILQ_HEAD(, hub_job) jobs;
	struct map by_nspace;
	struct name_store *names;
	struct meets *meets;
	hub_deliver_f *deliver;
	void *arg;
};

static struct hub_job *find_job(const struct hub *hub, const char *nspace)
{
	return map_get(&hub->by_nspace, nspace, strlen(nspace));
}

static void reply(void *arg, const struct caller *caller, enum status status,
		  struct blob *body)
{
	struct hub *hub = arg;
	const struct hub_job *job = find_job(hub, caller->address.nspace);
	struct address self = ADDRESS_OF_HUB;
	struct envelope envelope = envelope_reply(caller, &self, status, body);

	if (job && caller->number)
		hub->deliver(hub->arg, job->peer, &envelope);
}

static bool is_running(void *arg, const char *nspace)
{
	const struct hub_job *job = find_job(arg, nspace);

	return job && !job->retired;
}

struct hub *hub_create(hub_deliver_f *deliver, void *arg)
{
	struct hub *hub = mem_new(struct hub);
	struct replier replier = { reply, hub };

	TAILQ_INIT(&hub->jobs);
	hub->names = name_store_create(replier);
	hub->meets = meets_create(replier, is_running);
	hub->deliver = deliver;
	hub->arg = arg;
	return hub;
}

void hub_destroy(struct hub *hub)
{
	name_store_destroy(hub->names);
	meets_destroy(hub->meets);
	map_clear(&hub->by_nspace, free);
	free(hub);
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

static void retire(struct hub *hub, struct hub_job *job)
{
	if (!job || job->retired)
		return;
	job->retired = true;
	name_store_job_ended(hub->names, job->head.nspace);
	meets_job_ended(hub->meets, job->head.nspace);
}

static void list_jobs(struct hub *hub, const struct caller *caller)
{
	struct writer out = { 0 };
	const struct hub_job *job;
	uint32_t count = 0;
	struct blob *body;

	TAILQ_FOREACH (job, &hub->jobs, entry)
		count += !job->retired;
	put_u32(&out, count);
	TAILQ_FOREACH (job, &hub->jobs, entry)
		if (!job->retired)
			put_text(&out, job->head.nspace);
	body = blob_from_writer(&out);
	reply(hub, caller, STATUS_OK, body);
	blob_unref(body);
}

static void serve(struct hub *hub, uint32_t peer, const struct envelope *call)
{
	switch (call->call) {
	case CALL_JOIN:
		join(hub, peer, &call->from.address);
		break;
	case CALL_RETIRE:
		retire(hub, find_job(hub, call->from.address.nspace));
		break;
	case CALL_LIST_JOBS:
		list_jobs(hub, &call->from);
		break;
	case CALL_MEET:
		meets_enter(hub->meets, call);
		break;
	case CALL_WITHDRAW:
		meets_withdraw(hub->meets, &call->from);
		name_store_withdraw(hub->names, &call->from);
		break;
	case CALL_PUBLISH:
	case CALL_LOOKUP:
	case CALL_UNPUBLISH:
	case CALL_FORGET:
		name_store_serve(hub->names, call);
		break;
	default:
		if (envelope_wants_reply(call))
			reply(hub, &call->from, STATUS_BAD_REQUEST, NULL);
	}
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
	const struct hub_job *job = find_job(hub, envelope->to.nspace);

	if (job)
		hub->deliver(hub->arg, job->peer, envelope);
	else if (!*envelope->to.nspace && envelope->to.node == NODE_ALL)
		broadcast(hub, envelope);
	else if (!*envelope->to.nspace)
		serve(hub, peer, envelope);
	else if (envelope_wants_reply(envelope))
		reply(hub, &envelope->from, STATUS_NOT_FOUND, NULL);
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
