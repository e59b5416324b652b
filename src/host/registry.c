/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Of our own job, OpenPMIx holds only what concerns it as a whole. Another
 * job's ranks follow in batches, which bounds our memory and lets the event
 * loop turn.
 */
#include "host/registry.h"

#include <string.h>

#include "host/job_info.h"
#include "host/notify.h"
#include "host/server.h"
#include "node/meeting.h"
#include "util/map.h"

#define RANKS_PER_BATCH 1024
/* A rank may still ask about a job that has just ended. */
#define ENDED_KEPT 4

struct finder {
	STAILQ_ENTRY(finder) entry;
	registry_found_f *found;
	void *arg;
};

struct known_job {
	/* Once it has a job. */
	TAILQ_ENTRY(known_job) entry;
	char nspace[NSPACE_BYTES];
	/* NULL until its head has described it. */
	const struct job *job;
	uint32_t ranks_registered;
	bool ready, has_ended;
	STAILQ_HEAD(, finder) finders;
};

struct addition {
	struct infos *infos;
	void (*done)(void *arg);
	void *arg;
};

static struct map known_jobs;
static TAILQ_HEAD(, known_job) running = TAILQ_HEAD_INITIALIZER(running),
			       ended = TAILQ_HEAD_INITIALIZER(ended);
static size_t ended_count;

static struct known_job *find(const char *nspace)
{
	return map_get(&known_jobs, nspace, strlen(nspace));
}

static void added(pmix_status_t status, void *arg)
{
	struct addition *addition = arg;

	infos_release(addition->infos);
	if (server_check(status, "register a job"))
		addition->done(addition->arg);
	free(addition);
}

static void registry_add(const struct job *job, struct infos *infos,
			 void (*done)(void *arg), void *arg)
{
	struct addition *addition = mem_new(struct addition);
	const struct node *node = server.node;
	pmix_status_t status;

	*addition = (struct addition){ infos_keep(infos), done, arg };
	status = PMIx_server_register_nspace(
		job->nspace, job == node->job ? (int) node->rank_count : 0,
		addition->infos->items, addition->infos->count, added,
		addition);
	if (status != PMIX_SUCCESS)
		added(status, addition);
}

static void tell_finders(struct known_job *known, enum status status)
{
	struct finder *finder;

	while ((finder = STAILQ_FIRST(&known->finders))) {
		STAILQ_REMOVE_HEAD(&known->finders, entry);
		finder->found(finder->arg, status, known->job);
		free(finder);
	}
}

static void register_batch(void *arg)
{
	struct known_job *known = arg;
	const struct job *job = known->job;
	struct infos batch = { 0 };

	while (job != server.node->job && batch.count < RANKS_PER_BATCH &&
	       known->ranks_registered < job->rank_count) {
		uint32_t rank = known->ranks_registered++;
		struct infos data = { 0 };

		/* OpenPMIx wants the rank first. */
		infos_add_rank(&data, PMIX_RANK, rank);
		job_info_add_place(&data, job, rank);
		job_info_add_rank(&data, job, rank);
		infos_take_infos(&batch, PMIX_PROC_DATA, &data);
	}
	if (batch.count) {
		registry_add(job, &batch, register_batch, known);
	} else {
		known->ready = true;
		tell_finders(known, STATUS_OK);
	}
}

static struct known_job *known_job_create(const char *nspace)
{
	struct known_job *known = mem_new(struct known_job);

	memcpy(known->nspace, nspace, strnlen(nspace, NSPACE_BYTES - 1));
	STAILQ_INIT(&known->finders);
	map_put(&known_jobs, nspace, strlen(known->nspace), known);
	return known;
}

static void register_job(struct known_job *known, const struct job *job)
{
	struct infos infos = { 0 };

	known->job = job;
	TAILQ_INSERT_TAIL(&running, known, entry);
	job_info_add_job(&infos, job);
	if (job == server.node->job)
		job_info_add_own(&infos, server.node, server.topology);
	else
		job_info_add_other(&infos, job);
	registry_add(job, &infos, register_batch, known);
}

const struct job *registry_peek(const char *nspace)
{
	const struct known_job *known = find(nspace);

	return known ? known->job : NULL;
}

const struct job *registry_next(const struct job *last)
{
	const struct known_job *known =
		last ? TAILQ_NEXT(find(last->nspace), entry) :
		       TAILQ_FIRST(&running);

	return known ? known->job : NULL;
}

static void on_deregistered(pmix_status_t status, void *arg)
{
}

static void forget(struct known_job *known)
{
	TAILQ_REMOVE(&ended, known, entry);
	ended_count--;
	map_remove(&known_jobs, known->nspace, strlen(known->nspace));
	meetings_forget_job(server.node->meetings, known->nspace);
	PMIx_server_deregister_nspace(known->nspace, on_deregistered, NULL);
	job_destroy((struct job *) known->job);
	free(known);
}

static void on_job_ended(void *arg, const struct envelope *call)
{
	const struct msg_job_end *end = call->message;
	struct known_job *known = find(end->nspace);

	if (end->notifies)
		notify_job_end(end->nspace, end->exit_code);
	if (!known || !known->job || known->has_ended ||
	    known->job == server.node->job)
		return;
	known->has_ended = true;
	TAILQ_REMOVE(&running, known, entry);
	TAILQ_INSERT_TAIL(&ended, known, entry);
	for (ended_count++;
	     ended_count > ENDED_KEPT && TAILQ_FIRST(&ended)->ready;)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		forget(TAILQ_FIRST(&ended));
}

static void on_introduction(void *arg, const struct envelope *call)
{
	struct job *job = job_adopt(call->message);

	if (job && !find(job->nspace))
		register_job(known_job_create(job->nspace), job);
	else
		job_destroy(job);
}

void registry_attach(void)
{
	const struct job *job = server.node->job;

	rpc_serve(server.node->rpc, CALL_INTRODUCE, on_introduction, NULL);
	rpc_serve(server.node->rpc, CALL_JOB_ENDED, on_job_ended, NULL);
	register_job(known_job_create(job->nspace), job);
}

static void on_description(void *arg, const struct envelope *reply)
{
	struct known_job *known = arg;
	struct job *job = reply->message ? job_adopt(reply->message) : NULL;

	if (job) {
		register_job(known, job);
		return;
	}
	/*
	 * OpenPMIx notes a job that a rank has asked about, and holds every
	 * later request for it until it is told how many of its ranks are here.
	 */
	server_set_local_count(known->nspace, 0);
	/* It may yet join the session, so the next to ask tries again. */
	map_remove(&known_jobs, known->nspace, strlen(known->nspace));
	tell_finders(known,
		     reply->message ? STATUS_BAD_REQUEST : reply->status);
	free(known);
}

void registry_find(const char *nspace, registry_found_f *found, void *arg)
{
	struct known_job *known = find(nspace);
	struct finder *finder;

	if (!*nspace || (known && known->ready)) {
		found(arg, known ? STATUS_OK : STATUS_NOT_FOUND,
		      known ? known->job : NULL);
		return;
	}
	if (!known) {
		known = known_job_create(nspace);
		rpc_call(server.node->rpc, &(struct rpc_request){
						   .nspace = nspace,
						   .node = NODE_HEAD,
						   REQUEST(CALL_DESCRIBE, NULL),
						   .reply = on_description,
						   .arg = known,
					   });
	}
	finder = mem_new(struct finder);
	*finder = (struct finder){ .found = found, .arg = arg };
	STAILQ_INSERT_TAIL(&known->finders, finder, entry);
}
