/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A client keeps for good whatever it is sent, so it gets the values of no rank
 * that it has not asked about, but for those of read_ahead.h.
 */
#include "host/answers.h"

#include <string.h>

#include "host/any_rank_reads.h"
#include "host/collective.h"
#include "host/debugger_hold.h"
#include "host/description.h"
#include "host/heartbeat.h"
#include "host/infos.h"
#include "host/job_info.h"
#include "host/locality.h"
#include "host/modex.h"
#include "host/openpmix/openpmix.h"
#include "host/openpmix/pairs.h"
#include "host/programs.h"
#include "host/read_ahead.h"
#include "host/registry.h"
#include "host/server.h"
#include "host/values.h"
#include "util/map.h"
#include "util/text.h"

/* In seconds, for a later commit of a running rank, as OpenPMIx has it. */
#define LATER_WAIT 2
#define VAIN_KEYS_MAX 1024

struct read {
	struct answers *answers;
	struct response *response;
	uint32_t rank;
	/* What a local rank has put for other nodes is meant. */
	bool as_others;
	bool with_description, is_refresh;
	/* Of a plain read of one key, which may be part of a scan. */
	bool may_scan;
	uint32_t asker;
	/* Owned. With no timeout, a key that a later commit may bring. */
	char *hoped_for;
	bool has_hoped;
};

struct answers {
	struct server *server;
	struct clients *clients;
	struct read_ahead *ahead;
	/* NULL unless ranks can read it. */
	struct dstore *shared;
	bool any_changed;
	/* Those that were waited for in vain, as a program may probe every
	 * rank. */
	struct map vain_keys;
};

static const struct blob *values_for(struct answers *answers,
				     const struct read *read)
{
	return read->as_others ?
		       values_for_others(answers->server->values, read->rank) :
		       values_of(answers->server->values, read->rank);
}

static void answer(struct answers *answers, const struct read *read)
{
	const struct node *node = answers->server->node;
	/* Clients never ask where a rank is, so it goes with any answer. */
	bool unplaced = !description_is_full(answers->server) &&
			!node_rank(node, read->rank) && !read->is_refresh;

	if (read->with_description)
		response_take(read->response, read->rank,
			      description_of_rank(answers->server, read->rank));
	else if (unplaced)
		response_take(read->response, read->rank,
			      description_of_place(node->job, read->rank));
	if (unplaced)
		response_take(
			read->response, PMIX_RANK_WILDCARD,
			description_of_node(node->job,
					    node->job->rank_node[read->rank]));
	response_add(read->response, read->rank, values_for(answers, read));
	if (read->may_scan)
		read_ahead_add(answers->ahead, read->response, read->asker,
			       read->rank);
	response_send(read->response, PMIX_SUCCESS);
}

/* Open MPI reads its components' keys to learn whether a peer has them. */
static bool is_worth_hoping_for(struct answers *answers, const char *key)
{
	static const char *const probed[] = { "btl.", "mtl.",  "pml.",
					      "osc.", "coll.", "pmix" };

	for (size_t i = 0; i < ARRAY_SIZE(probed); i++)
		if (text_starts_with(key, probed[i]))
			return false;
	return answers->vain_keys.count < VAIN_KEYS_MAX &&
	       !map_get(&answers->vain_keys, key, strlen(key));
}

static void on_awaited(void *arg, enum status status)
{
	struct read *read = arg;
	struct answers *answers = read->answers;
	char *key = read->hoped_for;

	if (status == STATUS_OK && key && !read->has_hoped &&
	    !pairs_have(values_of(answers->server->values, read->rank), key,
			false) &&
	    is_worth_hoping_for(answers, key)) {
		read->has_hoped = true;
		modex_await(answers->server->modex,
			    &(struct modex_request){
				    read->rank, key, .timeout = LATER_WAIT,
				    .done = on_awaited, .arg = read });
		return;
	}
	if (status == STATUS_TIMEOUT && read->has_hoped)
		map_put(&answers->vain_keys, key, strlen(key),
			&answers->vain_keys);
	/* What we have is the last word of a rank that has gone. */
	if (status == STATUS_OK || read->has_hoped ||
	    (read->is_refresh && status != STATUS_TIMEOUT))
		answer(answers, read);
	else
		response_send(read->response, status_to_pmix(status));
	free(key);
	free(read);
}

static bool is_described(struct answers *answers, uint32_t rank,
			 const char *key)
{
	struct blob *pairs;
	bool found;

	if (!text_starts_with(key, "pmix"))
		return false;
	pairs = description_of_rank(answers->server, rank);
	found = pairs_have(pairs, key, false);
	blob_unref(pairs);
	return found;
}

static bool has_qualifier(const struct question *question)
{
	for (size_t i = 0; i < question->directive_count; i++)
		if (question->directives[i].flags & PMIX_INFO_QUALIFIER)
			return true;
	return false;
}

/* Without a timeout, the readers of a remote rank share one call at first. */
static void await_values(struct answers *answers,
			 const struct question *question, struct read *read)
{
	const struct rank *local = node_rank(answers->server->node, read->rank);
	uint32_t timeout =
		info_timeout(question->directives, question->directive_count);

	if (!local && !timeout && !read->is_refresh && question->key &&
	    !has_qualifier(question))
		read->hoped_for = mem_strdup(question->key);
	modex_await(
		answers->server->modex,
		&(struct modex_request){
			.rank = read->rank,
			.key = !read->is_refresh && (local || timeout) ?
				       question->key :
				       NULL,
			.at_once = read->is_refresh,
			.timeout = !timeout && local &&
						   local->state >=
							   RANK_INITIALIZED ?
					   LATER_WAIT :
					   timeout,
			.done = on_awaited,
			.arg = mem_copy(read, sizeof(*read)),
		});
}

static void answer_for_rank(struct answers *answers,
			    const struct question *question,
			    struct response *response)
{
	const pmix_info_t *info = question->directives;
	size_t count = question->directive_count;
	const char *key = question->key;
	int64_t scope = info_number(info, count, PMIX_DATA_SCOPE, PMIX_GLOBAL);
	struct read read = { .answers = answers,
			     .response = response,
			     .rank = question->proc.rank };
	bool local = node_rank(answers->server->node, read.rank);
	bool qualified = has_qualifier(question), found, hidden;

	read.as_others = local && scope == PMIX_REMOTE;
	read.is_refresh = question->is_refresh ||
			  info_flag(info, count, PMIX_GET_REFRESH_CACHE);
	read.with_description =
		key ? is_described(answers, read.rank, key) : !read.is_refresh;
	read.asker = question->asker;
	read.may_scan = key && !read.with_description && !read.is_refresh &&
			!read.as_others && !qualified;
	found = key ? pairs_have(values_for(answers, &read), key, qualified) :
		      values_for(answers, &read) != NULL;
	hidden = local ? !found && key &&
				 (pairs_have(values_of(answers->server->values,
						       read.rank),
					     key, qualified) ||
				  pairs_have(values_for_others(
						     answers->server->values,
						     read.rank),
					     key, qualified)) :
			 scope == PMIX_LOCAL;

	if ((key && read.with_description) ||
	    (found && !hidden && !read.is_refresh))
		answer(answers, &read);
	else if (hidden ||
		 (info_flag(info, count, PMIX_IMMEDIATE) && !read.is_refresh))
		response_send(response, PMIX_ERR_NOT_FOUND);
	else
		await_values(answers, question, &read);
}

/* The node that the directives name, or else the number of nodes. */
static uint32_t named_node(const struct question *question,
			   const struct job *job)
{
	const pmix_info_t *info = question->directives;
	size_t count = question->directive_count;
	const char *name = info_text(info, count, PMIX_HOSTNAME);
	int64_t id = info_number(info, count, PMIX_NODEID, -1);

	if (name)
		return job_find_node(job, name);
	return id >= 0 && id < job->node_count ? (uint32_t) id :
						 job->node_count;
}

/* A client finds it only among the ranks that it knows the job to have. */
static void on_owner_found(void *arg, enum status status, uint32_t rank)
{
	struct read *read = arg;
	struct answers *answers = read->answers;
	struct infos size = { 0 };

	if (status == STATUS_OK) {
		infos_add_u32(&size, PMIX_JOB_SIZE,
			      answers->server->node->job->rank_count);
		response_take(read->response, PMIX_RANK_WILDCARD,
			      openpmix_pack(size.items, size.count));
		infos_free(&size);
		read->rank = rank;
		answer(answers, read);
	} else {
		response_send(read->response, status_to_pmix(status));
	}
	free(read);
}

static bool answer_for_any_rank(struct answers *answers,
				const struct question *question,
				struct response *response)
{
	const pmix_info_t *info = question->directives;
	size_t count = question->directive_count;
	uint32_t rank = any_rank_known(answers->server, question->key);
	struct read read = { .answers = answers, .response = response };

	if (rank != RANK_ALL)
		on_owner_found(mem_copy(&read, sizeof(read)), STATUS_OK, rank);
	else if (text_starts_with(question->key, "pmix") ||
		 info_flag(info, count, PMIX_IMMEDIATE) ||
		 answers->server->node->headless)
		return false;
	else
		any_rank_find(answers->server, question->key,
			      info_timeout(info, count), on_owner_found,
			      mem_copy(&read, sizeof(read)));
	return true;
}

static bool answer_for_job(struct answers *answers,
			   const struct question *question,
			   struct response *response)
{
	const struct job *job = answers->server->node->job;
	const char *key = question->key;
	uint32_t node = named_node(question, job);
	bool found = true;

	if (key && !strcmp(key, PMIX_PSET_MEMBERS)) {
		int64_t app = info_number(
			question->directives, question->directive_count,
			PMIX_APPNUM, job->rank_app[question->asker]);

		if ((found = app >= 0 && app < job->app_count &&
			     *job->apps[app].pset))
			response_take(response, PMIX_RANK_WILDCARD,
				      description_of_pset(answers->server,
							  (uint32_t) app));
	} else if (node == job->node_count && key &&
		   !strcmp(key, PMIX_NODE_LIST)) {
		response_take(response, PMIX_RANK_WILDCARD,
			      description_of_node_list(answers->server));
	} else if (node < job->node_count &&
		   node != answers->server->node->self) {
		/* OpenPMIx 4.2 deadlocks on a success without the key. */
		found = !key || job_info_is_of_any_node(key);
		response_take(response, PMIX_RANK_WILDCARD,
			      description_of_node(job, node));
	} else {
		return question->proc.rank == PMIX_RANK_UNDEF && key &&
		       answer_for_any_rank(answers, question, response);
	}
	response_send(response, found ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND);
	return true;
}

/* Early releases of OpenPMIx 5 ask this of the whole job, and name no rank. */
static bool asks_for_place(const struct question *question,
			   const struct response *response)
{
	return response_reader_major(response) == 5 &&
	       info_flag(question->directives, question->directive_count,
			 PMIX_JOB_INFO) &&
	       (!strcmp(question->key, PMIX_HOSTNAME) ||
		!strcmp(question->key, PMIX_NODEID));
}

static bool answer_for_other_job(struct answers *answers,
				 const struct question *question,
				 struct response *response)
{
	const struct job *job =
		registry_peek(answers->server->registry, question->proc.nspace);
	uint32_t node;
	bool is_of_node;

	if (!job || question->proc.rank <= PMIX_RANK_VALID || !question->key)
		return false;
	/* So PMIx_Resolve_peers asks, before OpenPMIx 5.0.7. */
	node = named_node(question, job);
	is_of_node = node < job->node_count &&
		     job_info_is_of_any_node(question->key);
	if (!is_of_node && !asks_for_place(question, response))
		return false;

	response_speak_of(response, job->nspace);
	if (is_of_node)
		response_take(response, PMIX_RANK_WILDCARD,
			      description_of_node(job, node));
	for (uint32_t rank = 0; !is_of_node && rank < job->rank_count; rank++)
		response_take(response, rank, description_of_place(job, rank));
	response_send(response, PMIX_SUCCESS);
	return true;
}

/* What a member has told its group. False if it has told nothing. */
static bool answer_for_member(struct answers *answers,
			      const struct question *question,
			      struct response *response)
{
	int64_t context =
		info_number(question->directives, question->directive_count,
			    PMIX_GROUP_CONTEXT_ID, -1);
	struct blob *pairs =
		context < 0 ? NULL :
			      groups_info_of(answers->server->groups,
					     (size_t) context, &question->proc);
	bool found = pairs &&
		     (!question->key || pairs_have(pairs, question->key, true));

	if (found) {
		response_speak_of(response, question->proc.nspace);
		response_add(response, question->proc.rank, pairs);
		response_send(response, PMIX_SUCCESS);
	}
	blob_unref(pairs);
	return found;
}

static bool on_question(void *arg, const struct question *question,
			struct response *response)
{
	struct answers *answers = arg;
	const struct job *job = answers->server->node->job;
	pmix_rank_t rank = question->proc.rank;

	if (answer_for_member(answers, question, response))
		return true;
	if (strcmp(question->proc.nspace, job->nspace) != 0)
		return answer_for_other_job(answers, question, response);
	if (rank == PMIX_RANK_WILDCARD || rank == PMIX_RANK_UNDEF)
		return !question->is_refresh &&
		       answer_for_job(answers, question, response);
	if (rank < job->rank_count)
		answer_for_rank(answers, question, response);
	else
		response_send(response, PMIX_ERR_NOT_FOUND);
	return true;
}

static void on_changed(void *arg, uint32_t rank)
{
	struct answers *answers = arg;

	answers->any_changed = true;
	if (answers->shared)
		dstore_set(answers->shared, rank,
			   values_of(answers->server->values, rank));
}

static void on_settled(void *arg)
{
	const struct answers *answers = arg;

	if (answers->shared)
		dstore_unlock(answers->shared);
}

static void on_commit(void *arg, uint32_t rank, uint32_t connection,
		      struct blob *local, struct blob *remote)
{
	struct answers *answers = arg;

	programs_note_commit(answers->server->programs, connection, local,
			     remote);
	values_commit(answers->server->values, rank, local, remote);
	modex_rank_changed(answers->server->modex, rank);
}

static void on_collective(void *arg, const struct collective_request *request,
			  struct response *response)
{
	struct answers *answers = arg;

	collectives_enter(answers->server->collectives, request, response);
}

static void fill_shared(struct answers *answers)
{
	struct node *node = answers->server->node;

	if (!description_share(answers->server, answers->shared)) {
		node->ops->failure(
			node->arg, FAILURE_NODE, NULL, 0,
			"the job's description does not fit in /dev/shm: make room there, or set PMIX_MCA_gds=hash");
		return;
	}
	for (uint32_t rank = 0;
	     answers->any_changed && rank < node->job->rank_count; rank++)
		if (values_of(answers->server->values, rank))
			on_changed(answers, rank);
	on_settled(answers);
}

static bool may_initialise(void *arg)
{
	struct answers *answers = arg;

	return locality_await(answers->server->locality, clients_resume,
			      answers->clients);
}

static void on_initialising(void *arg, struct response *response, uint32_t rank)
{
	struct answers *answers = arg;

	if (!response_reader_shares(response))
		response_take(response, rank,
			      description_of_rank(answers->server, rank));
	else if (answers->shared && dstore_admit(answers->shared, response))
		fill_shared(answers);
	hold_admit(answers->server->holds, rank, response);
}

static void on_describing(void *arg, struct response *response)
{
	struct answers *answers = arg;

	description_add_common(answers->server, response);
}

static void on_heartbeat(void *arg, uint32_t rank)
{
	struct answers *answers = arg;

	heartbeat_note(answers->server->heartbeats, rank);
}

struct answers *answers_create(struct server *server)
{
	static const struct values_ops ops = { on_changed, on_settled };
	struct answers *answers = mem_new(struct answers);
	const struct node *node = server->node;
	size_t limit =
		(size_t) node->step->settings.number[SETTING_MEMORY_LIMIT]
		<< 20;
	char *directory = step_store_dir(node->step->client_dir);

	answers->server = server;
	answers->ahead = read_ahead_create(server);
	server->values = values_create(node, &ops, answers);
	if (openpmix_release()->has_dstore && directory)
		answers->shared = dstore_create(directory, node->job->nspace,
						node->job->rank_count,
						node->rank_count, limit);
	free(directory);
	return answers;
}

struct clients *answers_start(struct answers *answers)
{
	static const struct clients_ops ops = {
		.may_initialise = may_initialise,
		.describe_job = on_describing,
		.describe_rank = on_initialising,
		.committed = on_commit,
		.heartbeat = on_heartbeat,
		.collective = on_collective,
		.asked = on_question,
	};

	answers->clients = clients_create(answers->server->node->job->nspace,
					  &ops, answers);
	return answers->clients;
}

bool answers_are_shared(const struct answers *answers)
{
	return answers->shared;
}
