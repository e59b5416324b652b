/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Of our own job, OpenPMIx holds only what concerns it as a whole. Another
 * job's ranks follow in batches, which bounds our memory and lets the event
 * loop turn.
 */
#include "host/registry.h"

#include <string.h>

#include "fence/rank_coll.h"
#include "host/job_info.h"
#include "host/server.h"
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
	struct registry *registry;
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
	struct registry *registry;
	struct infos *infos;
	void (*done)(void *arg);
	void *arg;
};

struct registry {
	struct server *server;
	/* By namespace. */
	struct map known_jobs;
	TAILQ_HEAD(, known_job) running, ended;
	size_t ended_count;
};

static struct known_job *find(struct registry *registry, const char *nspace)
{
	return map_get(&registry->known_jobs, nspace, strlen(nspace));
}

static void added(pmix_status_t status, void *arg)
{
	struct addition *addition = arg;
	struct registry *registry = addition->registry;

	infos_release(addition->infos);
	if (server_check(registry->server, status, "register a job"))
		addition->done(addition->arg);
	free(addition);
}

static void add_infos(struct registry *registry, const struct job *job,
		      struct infos *infos, void (*done)(void *arg), void *arg)
{
	struct addition *addition = mem_new(struct addition);
	const struct node *node = registry->server->node;
	pmix_status_t status;

	*addition = (struct addition){ registry, infos_keep(infos), done, arg };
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
	struct registry *registry = known->registry;
	const struct job *job = known->job;
	struct infos batch = { 0 };

	while (job != registry->server->node->job &&
	       batch.count < RANKS_PER_BATCH &&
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
		add_infos(registry, job, &batch, register_batch, known);
	} else {
		known->ready = true;
		tell_finders(known, STATUS_OK);
	}
}

static struct known_job *known_job_create(struct registry *registry,
					  const char *nspace)
{
	struct known_job *known = mem_new(struct known_job);

	known->registry = registry;
	memcpy(known->nspace, nspace, strnlen(nspace, NSPACE_BYTES - 1));
	STAILQ_INIT(&known->finders);
	map_put(&registry->known_jobs, nspace, strlen(known->nspace), known);
	return known;
}

static void register_job(struct registry *registry, struct known_job *known,
			 const struct job *job)
{
	struct infos infos = { 0 };

	known->job = job;
	TAILQ_INSERT_TAIL(&registry->running, known, entry);
	job_info_add_job(&infos, job);
	if (job == registry->server->node->job)
		job_info_add_own(&infos, registry->server->node,
				 registry->server->topology);
	else
		job_info_add_other(&infos, job);
	add_infos(registry, job, &infos, register_batch, known);
}

const struct job *registry_peek(struct registry *registry, const char *nspace)
{
	const struct known_job *known = find(registry, nspace);

	return known ? known->job : NULL;
}

const struct job *registry_next(struct registry *registry,
				const struct job *last)
{
	const struct known_job *known =
		last ? TAILQ_NEXT(find(registry, last->nspace), entry) :
		       TAILQ_FIRST(&registry->running);

	return known ? known->job : NULL;
}

static void on_deregistered(pmix_status_t status, void *arg)
{
}

static void forget(struct registry *registry, struct known_job *known)
{
	TAILQ_REMOVE(&registry->ended, known, entry);
	registry->ended_count--;
	map_remove(&registry->known_jobs, known->nspace, strlen(known->nspace));
	rank_colls_forget_job(registry->server->node->rank_colls,
			      known->nspace);
	PMIx_server_deregister_nspace(known->nspace, on_deregistered, NULL);
	job_destroy((struct job *) known->job);
	free(known);
}

void registry_job_ended(struct registry *registry, const char *nspace)
{
	struct known_job *known = find(registry, nspace);

	if (!known || !known->job || known->has_ended ||
	    known->job == registry->server->node->job)
		return;
	known->has_ended = true;
	TAILQ_REMOVE(&registry->running, known, entry);
	TAILQ_INSERT_TAIL(&registry->ended, known, entry);
	for (registry->ended_count++; registry->ended_count > ENDED_KEPT &&
				      TAILQ_FIRST(&registry->ended)->ready;)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		forget(registry, TAILQ_FIRST(&registry->ended));
}

void registry_introduce(struct registry *registry, struct job *record)
{
	struct job *job = job_adopt(record);

	if (job && !find(registry, job->nspace))
		register_job(registry, known_job_create(registry, job->nspace),
			     job);
	else
		job_destroy(job);
}

struct registry *registry_create(struct server *server)
{
	struct registry *registry = mem_new(struct registry);

	registry->server = server;
	TAILQ_INIT(&registry->running);
	TAILQ_INIT(&registry->ended);
	return registry;
}

void registry_start(struct registry *registry)
{
	const struct job *job = registry->server->node->job;

	register_job(registry, known_job_create(registry, job->nspace), job);
}

static void on_description(void *arg, const struct envelope *reply)
{
	struct known_job *known = arg;
	struct registry *registry = known->registry;
	struct job *job = reply->message ? job_adopt(reply->message) : NULL;

	if (job) {
		register_job(registry, known, job);
		return;
	}
	/*
	 * OpenPMIx notes a job that a rank has asked about, and holds every
	 * later request for it until it is told how many of its ranks are here.
	 */
	server_set_local_count(known->nspace, 0);
	/* It may yet join the session, so the next to ask tries again. */
	map_remove(&registry->known_jobs, known->nspace, strlen(known->nspace));
	tell_finders(known,
		     reply->message ? STATUS_BAD_REQUEST : reply->status);
	free(known);
}

void registry_find(struct registry *registry, const char *nspace,
		   registry_found_f *found, void *arg)
{
	struct known_job *known = find(registry, nspace);
	struct finder *finder;

	if (!*nspace || (known && known->ready)) {
		found(arg, known ? STATUS_OK : STATUS_NOT_FOUND,
		      known ? known->job : NULL);
		return;
	}
	if (!known) {
		known = known_job_create(registry, nspace);
		rpc_call(registry->server->node->rpc,
			 &(struct rpc_request){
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
