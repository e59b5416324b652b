/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/modex.h"

#include "common/map.h"
#include "host/host.h"
#include "host/openpmix/pairs.h"
#include "host/registry.h"
#include "host/server.h"
#include "host/values.h"
#include "node/deadline.h"
#include "node/rpc.h"

struct wait {
	TAILQ_ENTRY(wait) entry;
	/* It owns the key. */
	struct modex_request request;
	/* For a local rank: on behalf of another node. */
	bool from_afar;
	struct deadline deadline;
};

TAILQ_HEAD(wait_list, wait);

/* One call to another node. */
struct fetch {
	uint32_t rank;
	struct wait_list waits;
};

/* What OpenPMIx wants, for a rank of another job. */
struct errand {
	pmix_proc_t proc;
	uint32_t timeout;
	pmix_modex_cbfunc_t done;
	void *arg;
};

struct remote_caller {
	struct caller caller;
	uint32_t rank;
};

/* By local rank. */
static struct wait_list *local_waits;
/* By rank: those that any reader may join. */
static struct map fetches;
/* By the upcall's argument. */
static struct map errands;

static struct wait *wait_create(const struct modex_request *request)
{
	struct wait *wait = mem_new(struct wait);

	wait->request = *request;
	wait->request.key = request->key ? mem_strdup(request->key) : NULL;
	return wait;
}

static void wait_end(struct wait_list *list, struct wait *wait,
		     enum status status)
{
	TAILQ_REMOVE(list, wait, entry);
	deadline_stop(&wait->deadline);
	wait->request.done(wait->request.arg, status);
	free((char *) wait->request.key);
	free(wait);
}

static struct wait_list *waits_for(uint32_t rank)
{
	return &local_waits[server.node->job->local_rank[rank]];
}

static void end_if_due(struct wait *wait)
{
	const struct modex_request *request = &wait->request;
	const struct blob *pairs = wait->from_afar ?
					   values_for_others(request->rank) :
					   values_of(request->rank);

	if (pairs && (!request->key || pairs_have(pairs, request->key, false) ||
		      pairs_have(pairs, request->key, true)))
		wait_end(waits_for(request->rank), wait, STATUS_OK);
	else if (request->at_once ||
		 node_rank(server.node, request->rank)->exited)
		wait_end(waits_for(request->rank), wait, STATUS_NOT_FOUND);
}

void modex_committed(uint32_t rank)
{
	struct wait *wait, *next;

	TAILQ_FOREACH_SAFE (wait, waits_for(rank), entry, next)
		end_if_due(wait);
}

void host_rank_exited(const struct rank *rank)
{
	if (local_waits)
		modex_committed(rank->rank);
}

static void on_overdue(void *arg)
{
	struct wait *wait = arg;

	wait_end(waits_for(wait->request.rank), wait, STATUS_TIMEOUT);
}

static void await_local(const struct modex_request *request, bool from_afar)
{
	struct wait *wait = wait_create(request);

	wait->from_afar = from_afar;
	TAILQ_INSERT_TAIL(waits_for(request->rank), wait, entry);
	deadline_start(server.node->deadlines, &wait->deadline,
		       SECONDS(node_timeout(server.node, request->timeout)),
		       on_overdue, wait);
	end_if_due(wait);
}

static void call_owner(const struct job *job,
		       const struct modex_request *request, rpc_reply_f *reply,
		       void *arg)
{
	struct writer out = { 0 };

	put_u32(&out, request->rank);
	put_text(&out, request->key);
	put_u8(&out, request->at_once);
	put_u32(&out, request->timeout);
	rpc_call(server.node->rpc,
		 &(struct rpc_request){
			 .to = address_of(job->nspace,
					  job->rank_node[request->rank]),
			 .call = CALL_MODEX,
			 .body = blob_from_writer(&out),
			 .timeout = request->timeout,
			 .reply = reply,
			 .arg = arg,
		 });
}

static void on_fetched(void *arg, enum status status, struct blob *body)
{
	struct fetch *fetch = arg;

	if (map_get(&fetches, &fetch->rank, sizeof(fetch->rank)) == fetch)
		map_remove(&fetches, &fetch->rank, sizeof(fetch->rank));
	if (status == STATUS_OK)
		values_take(body, false);
	while (!TAILQ_EMPTY(&fetch->waits))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		wait_end(&fetch->waits, TAILQ_FIRST(&fetch->waits), status);
	free(fetch);
}

void modex_await(const struct modex_request *request)
{
	bool plain = !request->key && !request->at_once && !request->timeout;
	struct fetch *fetch = plain ? map_get(&fetches, &request->rank,
					      sizeof(request->rank)) :
				      NULL;
	struct wait *wait;

	if (node_rank(server.node, request->rank)) {
		await_local(request, false);
		return;
	}
	if (!fetch) {
		fetch = mem_new(struct fetch);
		fetch->rank = request->rank;
		TAILQ_INIT(&fetch->waits);
		if (plain)
			map_put(&fetches, &fetch->rank, sizeof(fetch->rank),
				fetch);
		call_owner(server.node->job, request, on_fetched, fetch);
	}
	wait = wait_create(request);
	TAILQ_INSERT_TAIL(&fetch->waits, wait, entry);
}

static void answer_caller(void *arg, enum status status)
{
	struct remote_caller *remote = arg;
	struct writer out = { 0 };
	struct blob *body;

	if (status == STATUS_OK)
		values_put_rank(&out, remote->rank);
	body = blob_from_writer(&out);
	rpc_reply(server.node->rpc, &remote->caller, status, body);
	blob_unref(body);
	free(remote);
}

static void serve(void *arg, const struct envelope *call)
{
	struct reader in = blob_reader(call->body);
	struct modex_request request = { .rank = get_u32(&in),
					 .done = answer_caller };
	struct remote_caller remote = { call->from, request.rank };
	const char *key = get_text(&in);

	request.key = *key ? key : NULL;
	request.at_once = get_u8(&in);
	request.timeout = get_u32(&in);
	if (!reader_done(&in) || !node_rank(server.node, request.rank)) {
		rpc_reply(server.node->rpc, &call->from, STATUS_BAD_REQUEST,
			  NULL);
		return;
	}
	request.arg = mem_copy(&remote, sizeof(remote));
	await_local(&request, true);
}

static void end_errand(void *arg, enum status status, struct blob *body)
{
	struct errand *errand = arg;
	struct writer packed = { 0 };
	struct reader in = body ? values_unwrap(body) : reader_of(NULL, 0);
	struct pair pair;

	map_remove(&errands, &errand->arg, sizeof(errand->arg));
	while (pairs_next(&in, &pair))
		put_raw(&packed, pair.packed, pair.len);
	errand->done(status_to_pmix(status), (const char *) packed.data,
		     packed.len, errand->arg, free, packed.data);
	free(errand);
}

static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct errand *errand = arg;
	struct modex_request request = { .rank = errand->proc.rank,
					 .timeout = errand->timeout };

	/* The wildcard asks for the job's data, which OpenPMIx now has. */
	if (status != STATUS_OK || request.rank == PMIX_RANK_WILDCARD)
		end_errand(errand, status, NULL);
	else if (request.rank >= job->rank_count)
		end_errand(errand, STATUS_NOT_FOUND, NULL);
	else
		call_owner(job, &request, end_errand, errand);
}

static pmix_status_t on_direct_modex(const pmix_proc_t *proc,
				     const pmix_info_t info[], size_t count,
				     pmix_modex_cbfunc_t done, void *arg)
{
	struct errand *errand;

	/* OpenPMIx repeats its open requests whenever their job is registered.
	 */
	if (map_get(&errands, &arg, sizeof(arg)))
		return PMIX_SUCCESS;
	errand = mem_new(struct errand);
	*errand =
		(struct errand){ *proc, info_timeout(info, count), done, arg };
	map_put(&errands, &arg, sizeof(arg), errand);
	registry_find(proc->nspace, on_job_found, errand);
	return PMIX_SUCCESS;
}

void modex_attach(void)
{
	local_waits = mem_alloc(server.node->rank_count, sizeof(*local_waits));
	for (uint32_t i = 0; i < server.node->rank_count; i++)
		TAILQ_INIT(&local_waits[i]);
	rpc_serve(server.node->rpc, CALL_MODEX, serve, NULL);
}

void modex_install(pmix_server_module_t *module)
{
	module->direct_modex = on_direct_modex;
}
