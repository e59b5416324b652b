/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A collective is open from its first local member's request. When the last has
 * come, this node enters it among the nodes, with its members' values if any of
 * them asked for that.
 */
#include "host/collective.h"

#include <arpa/inet.h>
#include <string.h>

#include "fence/rank_coll.h"
#include "host/openpmix/openpmix.h"
#include "host/programs.h"
#include "host/registry.h"
#include "host/values.h"
#include "util/timer.h"

/* For the head to learn why a member went, before its collectives fail. */
#define LOSS_WAIT MILLISECONDS(500)
/* In place of a group's name, so that it cannot mix with later fences. */
#define SECOND_ROUND "collect"

struct member_state {
	/* From its request until the collective is over. */
	struct response *response;
	uint32_t connection;
	bool is_member, is_lost;
};

struct collective {
	TAILQ_ENTRY(collective) entry;
	struct collectives *all;
	/* NULL once it is over. */
	struct rank_coll *rank_coll;
	enum proc_set_kind kind;
	char *group;
	pmix_proc_t *procs;
	size_t proc_count;
	uint32_t timeout;

	/* By local rank. */
	struct member_state *members;
	uint32_t awaited_count;
	bool collects, is_whole_job, is_second_round, is_entered;
	/* If only nodes that collect add to the result, how many take part. */
	uint32_t counted_nodes;
	struct writer group_infos;
	/* From values_put_changes(), or 0. */
	uint32_t offer;
	/* Other jobs that have yet to be registered. */
	uint32_t jobs_awaited;
};

struct collectives {
	struct server *server;
	struct node *node;
	TAILQ_HEAD(, collective) open;
	struct timer *loss_timer;
	bool must_collect;
};

static void on_done(void *arg, const struct rank_coll_result *result);

static struct member_state *state_of(const struct collective *collective,
				     uint32_t rank)
{
	return &collective
			->members[collective->all->node->job->local_rank[rank]];
}

static bool has_arrived(void *collective, uint32_t rank)
{
	const struct member_state *state = state_of(collective, rank);

	return state->response && !state->is_lost;
}

static bool make_proc_set(struct proc_set *proc_set, const struct job *job,
			  enum proc_set_kind kind, const char *label,
			  const pmix_proc_t *procs, size_t count)
{
	struct member *members = mem_alloc(count, sizeof(*members));
	bool sound = true;

	for (size_t i = 0; i < count; i++) {
		bool all = procs[i].rank == PMIX_RANK_WILDCARD;

		members[i] = (struct member){ procs[i].nspace,
					      all ? RANK_ALL : procs[i].rank };
		sound &= all || procs[i].rank < PMIX_RANK_VALID;
	}
	sound = sound &&
		proc_set_init(proc_set, job, kind, label, members, count);
	free(members);
	return sound;
}

static void open_rank_coll(struct collective *collective,
			   struct proc_set *proc_set)
{
	static const struct rank_coll_ops ops = { on_done, has_arrived };

	collective->rank_coll =
		rank_coll_open(collective->all->node->rank_colls, proc_set,
			       collective->timeout, &ops, collective);
}

/* Its members' values, and what they tell a group. Either may be empty. */
static struct blob *make_share(struct collective *collective)
{
	struct writer out = { 0 };
	uint32_t len;

	/* Its length comes first, but it is too large to copy twice. */
	put_u32(&out, 0);
	if (collective->collects && collective->is_whole_job &&
	    collective->kind == PROC_SET_FENCE &&
	    !node_recovers(collective->all->node))
		collective->offer = values_put_changes(
			collective->all->server->values, &out);
	else if (collective->collects)
		values_put_proc_set(collective->all->server->values, &out,
				    rank_coll_proc_set(collective->rank_coll));
	if (out.failed)
		mem_exhausted();
	len = htonl((uint32_t) (out.len - sizeof(len)));
	memcpy(out.data, &len, sizeof(len));
	put_bytes(&out, collective->group_infos.data,
		  collective->group_infos.len);
	return blob_from_writer(&out);
}

static void collective_free(struct collective *collective)
{
	free(collective->group_infos.data);
	free(collective->members);
	free(collective->procs);
	free(collective->group);
	free(collective);
}

/* A job that cannot be found fails the collective at the hub, on all nodes. */
static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct collective *collective = arg;
	struct blob *share = NULL;

	if (--collective->jobs_awaited)
		return;
	if (!collective->rank_coll) {
		collective_free(collective);
		return;
	}
	if (collective->collects ||
	    (collective->kind == PROC_SET_FENCE && !collective->counted_nodes))
		share = make_share(collective);
	rank_coll_enter(collective->rank_coll, share);
	blob_unref(share);
}

static void enter(struct collective *collective)
{
	const struct proc_set *proc_set =
		rank_coll_proc_set(collective->rank_coll);
	const struct node *node = collective->all->node;

	collective->is_entered = true;
	/* Where the number of nodes is not known, each has a share instead. */
	if (collective->is_whole_job && !node_recovers(node))
		collective->counted_nodes = node->job->node_count;
	else if (!proc_set->other_count && !node_recovers(node))
		free(proc_set_nodes(proc_set, node->job,
				    &collective->counted_nodes));
	/* Ranks will ask about the other jobs as soon as they are released. */
	collective->jobs_awaited = proc_set->other_count + 1;
	for (uint32_t i = 0; i < proc_set->other_count; i++)
		registry_find(collective->all->server->registry,
			      proc_set->others[i], on_job_found, collective);
	on_job_found(collective, STATUS_OK, NULL);
}

static bool shares_are_whole(struct reader in)
{
	bool whole = true;
	size_t len;

	while (whole && in.left && !in.failed) {
		const void *values = get_bytes(&in, &len);

		whole = values_are_whole(reader_of(values, len));
		get_bytes(&in, &len);
	}
	return whole;
}

/* Returns whether some nodes have given their values, and others have not. */
static bool take_shares(const struct collective *collective, struct blob *all,
			struct writer *group_infos)
{
	struct reader in = blob_reader(all);
	bool replaces_all = collective->is_whole_job && shares_are_whole(in);
	uint32_t shares = 0, with_values = 0;

	for (; in.left && !in.failed; shares++) {
		size_t len;
		const uint8_t *bytes = get_bytes(&in, &len);
		struct blob *values = blob_slice(
			all, bytes ? (size_t) (bytes - all->data) : 0, len);

		with_values += len > 0;
		values_take(collective->all->server->values,
			    blob_reader(values), replaces_all ? values : NULL);
		blob_unref(values);
		if ((bytes = get_bytes(&in, &len)))
			put_raw(group_infos, bytes, len);
	}
	values_settle(collective->all->server->values);
	return with_values &&
	       with_values < MAX(shares, collective->counted_nodes);
}

/* All nodes have the same result, and so all do this or none. */
static void collect_again(struct collective *collective)
{
	struct proc_set proc_set;

	collective->collects = collective->is_second_round = true;
	make_proc_set(&proc_set, collective->all->node->job, PROC_SET_FENCE,
		      SECOND_ROUND, collective->procs, collective->proc_count);
	open_rank_coll(collective, &proc_set);
	enter(collective);
}

static int compare_procs(const void *left, const void *right)
{
	const pmix_proc_t *a = left, *b = right;
	int order = strcmp(a->nspace, b->nspace);

	return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static void answer_members(const struct collective *collective,
			   pmix_status_t status,
			   const struct group_result *group)
{
	for (uint32_t i = 0; i < collective->all->node->rank_count; i++) {
		struct response *response = collective->members[i].response;

		if (response && group)
			response_send_group(response, status, group);
		else if (response)
			response_send(response, status);
	}
}

static void answer_construct(struct collective *collective,
			     const struct rank_coll_result *result,
			     struct writer *group_infos)
{
	struct groups *groups = collective->all->server->groups;
	struct blob *packed = blob_from_writer(group_infos);
	struct infos infos = { 0 };

	qsort(collective->procs, collective->proc_count,
	      sizeof(*collective->procs), compare_procs);
	if (result->status == STATUS_OK) {
		groups_add(groups, collective->group, collective->procs,
			   collective->proc_count);
		groups_take_infos(groups, result->context, packed, &infos);
	}
	answer_members(collective, status_to_pmix(result->status),
		       &(struct group_result){
			       collective->procs, collective->proc_count,
			       result->context, infos.items, infos.count });
	infos_free(&infos);
	blob_unref(packed);
}

static void note_fence_over(const struct collective *collective,
			    enum status status)
{
	collective->all->must_collect &=
		!collective->collects || status != STATUS_OK;
	for (uint32_t i = 0; i < collective->all->node->rank_count; i++)
		if (collective->members[i].response)
			programs_leave_fence(collective->all->server->programs,
					     collective->members[i].connection,
					     status);
}

static void on_done(void *arg, const struct rank_coll_result *result)
{
	struct collective *collective = arg;
	struct writer group_infos = { 0 };
	bool is_partial = result->data &&
			  take_shares(collective, result->data, &group_infos);

	if (collective->offer && result->status == STATUS_OK)
		values_note_delivered(collective->all->server->values,
				      collective->offer);
	if (is_partial && collective->kind == PROC_SET_FENCE &&
	    result->status == STATUS_OK && !collective->is_second_round) {
		free(group_infos.data);
		collect_again(collective);
		return;
	}
	if (collective->kind == PROC_SET_FENCE && collective->is_whole_job)
		note_fence_over(collective, result->status);
	if (collective->kind == PROC_SET_GROUP_DESTRUCT)
		groups_remove(collective->all->server->groups,
			      collective->group);
	if (collective->kind == PROC_SET_GROUP_CONSTRUCT) {
		answer_construct(collective, result, &group_infos);
	} else {
		answer_members(collective, status_to_pmix(result->status),
			       NULL);
		free(group_infos.data);
	}
	TAILQ_REMOVE(&collective->all->open, collective, entry);
	collective->rank_coll = NULL;
	if (!collective->jobs_awaited)
		collective_free(collective);
}

/* In recovery, it goes on without the dead. Else it cannot do without any. */
static void enter_if_complete(struct collective *collective)
{
	const struct node *node = collective->all->node;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct member_state *state = &collective->members[i];

		if (!state->is_member || (state->response && !state->is_lost))
			continue;
		if (!node_recovers(node) ||
		    !(state->is_lost ||
		      membership_is_dead(node->members, node->ranks[i].rank)))
			return;
	}
	enter(collective);
}

static bool has_lost_member(const struct collective *collective)
{
	for (uint32_t i = 0; i < collective->all->node->rank_count; i++)
		if (collective->members[i].is_lost)
			return true;
	return false;
}

static void on_loss_timer(void *arg)
{
	struct collectives *all = arg;
	struct collective *collective, *next;

	TAILQ_FOREACH_SAFE (collective, &all->open, entry, next) {
		if (collective->is_entered)
			continue;
		if (node_recovers(all->node))
			enter_if_complete(collective);
		else if (has_lost_member(collective))
			rank_coll_give_up(collective->rank_coll);
	}
}

void collectives_rank_lost(struct collectives *all, const struct rank *rank)
{
	struct collective *collective;

	TAILQ_FOREACH (collective, &all->open, entry) {
		struct member_state *state = state_of(collective, rank->rank);

		state->is_lost = state->is_member && !collective->is_entered;
	}
	timer_start(all->loss_timer, LOSS_WAIT);
}

void collectives_collect_next(struct collectives *all)
{
	all->must_collect = true;
}

/* A turn later, so that the ranks first hear of the death. */
void collectives_rank_died(struct collectives *all)
{
	timer_stop(all->loss_timer);
	timer_start(all->loss_timer, 0);
}

/* The first with these members that the rank is not in yet, or NULL. */
static struct collective *find(const struct collectives *all,
			       const struct proc_set *proc_set, uint32_t rank)
{
	struct collective *collective;

	TAILQ_FOREACH (collective, &all->open, entry)
		if (!collective->is_entered &&
		    collective->kind == proc_set->kind &&
		    !state_of(collective, rank)->response &&
		    !memcmp(rank_coll_proc_set(collective->rank_coll)->name,
			    proc_set->name, sizeof(proc_set->name)))
			break;
	return collective;
}

/* Takes over `process set` and `procs`. */
static struct collective *collective_open(
	struct collectives *all, const struct collective_request *request,
	struct proc_set *proc_set, pmix_proc_t *procs, size_t proc_count)
{
	struct collective *collective = mem_new(struct collective);
	const struct node *node = all->node;

	*collective = (struct collective){
		.all = all,
		.kind = request->kind,
		.group = request->group ? mem_strdup(request->group) : NULL,
		.procs = procs,
		.proc_count = proc_count,
		.timeout = info_timeout(request->directives,
					request->directive_count),
		.members = mem_alloc(node->rank_count,
				     sizeof(*collective->members)),
		.collects = request->kind == PROC_SET_GROUP_CONSTRUCT,
		.is_whole_job = !proc_set->ranks && !proc_set->other_count,
	};
	for (uint32_t i = 0; i < node->rank_count; i++) {
		collective->members[i].is_member =
			proc_set_has(proc_set, node->ranks[i].rank);
		collective->awaited_count += collective->members[i].is_member;
	}
	open_rank_coll(collective, proc_set);
	TAILQ_INSERT_TAIL(&all->open, collective, entry);
	return collective;
}

static void arrive(struct collective *collective,
		   const struct collective_request *request,
		   struct response *response)
{
	const struct node *node = collective->all->node;

	*state_of(collective, request->rank) =
		(struct member_state){ response, request->connection,
				       .is_member = true };
	if (request->kind == PROC_SET_FENCE && collective->is_whole_job) {
		programs_enter_fence(collective->all->server->programs,
				     request->connection);
		collective->collects |= collective->all->must_collect;
	}
	if (request->kind == PROC_SET_FENCE)
		collective->collects |=
			info_flag(request->directives, request->directive_count,
				  PMIX_COLLECT_DATA);
	if (request->kind == PROC_SET_GROUP_CONSTRUCT)
		group_put_infos(&collective->group_infos, request,
				node->job->nspace);
	if (!--collective->awaited_count || node_recovers(node))
		enter_if_complete(collective);
}

/* An answer that a client misreads could be a wrong context id. */
static bool knows_client(const struct node *node,
			 const struct collective_request *request,
			 const struct response *response)
{
	char *release =
		request->group ? response_unknown_release(response) : NULL;
	char *text;

	if (!release)
		return true;
	text = mem_printf(
		"rank %u cannot use groups or MPI Sessions, as its OpenPMIx %s is newer than any that pmix_fab knows; the agent's is %s. Upgrade pmix_fab, or give the job an older OpenPMIx",
		request->rank, release, openpmix_version());
	rpc_tell(node->rpc, NODE_HEAD, CALL_WARNING,
		 &(struct msg_text){ text });
	free(text);
	free(release);
	return false;
}

static bool is_supported(const struct collective_request *request)
{
	static const char *const known[] = {
		PMIX_COLLECT_DATA,
		PMIX_COLLECT_GENERATED_JOB_INFO,
		PMIX_TIMEOUT,
		PMIX_GROUP_ASSIGN_CONTEXT_ID,
		PMIX_GROUP_FT_COLLECTIVE,
		PMIX_GROUP_INFO,
		PMIX_GROUP_LOCAL_ONLY,
		PMIX_GROUP_LEADER,
		PMIX_EMBED_BARRIER,
		NULL,
	};
	/* To pass over these would make a group of the wrong members. */
	static const char *const refused[] = { "pmix.grp.btstrp",
					       "pmix.grp.add" };

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (info_find(request->directives, request->directive_count,
			      refused[i]))
			return false;
	return info_is_supported(request->directives, request->directive_count,
				 known);
}

void collectives_enter(struct collectives *all,
		       const struct collective_request *request,
		       struct response *response)
{
	struct collective *collective = NULL;
	struct proc_set proc_set = { 0 };
	pmix_proc_t *procs;
	size_t count;

	if (!is_supported(request) ||
	    !knows_client(all->node, request, response)) {
		response_send(response, PMIX_ERR_NOT_SUPPORTED);
		return;
	}
	procs = groups_resolve(all->server->groups, request, &count);
	if (!procs ||
	    !make_proc_set(&proc_set, all->node->job, request->kind,
			   request->group, procs, count) ||
	    !proc_set_has(&proc_set, request->rank)) {
		response_send(response, PMIX_ERR_BAD_PARAM);
	} else if (!(collective = find(all, &proc_set, request->rank))) {
		collective =
			collective_open(all, request, &proc_set, procs, count);
		procs = NULL;
	}
	proc_set_free(&proc_set);
	free(procs);
	if (collective)
		arrive(collective, request, response);
}

struct collectives *collectives_create(struct server *server)
{
	struct collectives *all = mem_new(struct collectives);

	all->server = server;
	all->node = server->node;
	all->loss_timer = timer_new(all->node->base, on_loss_timer, all);
	TAILQ_INIT(&all->open);
	return all;
}
