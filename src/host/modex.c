/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/modex.h"

#include "host/openpmix/pairs.h"
#include "host/registry.h"
#include "host/server.h"
#include "host/values.h"
#include "util/map.h"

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

void modex_rank_changed(uint32_t rank)
{
	struct wait *wait, *next;

	if (local_waits)
		TAILQ_FOREACH_SAFE (wait, waits_for(rank), entry, next)
			end_if_due(wait);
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
		       const struct modex_request *request,
		       envelope_handler_f *reply, void *arg)
{
	struct msg_modex asked = { request->rank, request->key,
				   request->at_once, request->timeout };

	rpc_call(server.node->rpc,
		 &(struct rpc_request){
			 .nspace = job->nspace,
			 .node = job->rank_node[request->rank],
			 REQUEST(CALL_MODEX, &asked),
			 .timeout = request->timeout,
			 .reply = reply,
			 .arg = arg,
		 });
}

static void on_fetched(void *arg, const struct envelope *reply)
{
	const struct msg_bytes *values = reply->message;
	struct fetch *fetch = arg;

	if (map_get(&fetches, &fetch->rank, sizeof(fetch->rank)) == fetch)
		map_remove(&fetches, &fetch->rank, sizeof(fetch->rank));
	if (values)
		values_take(reader_of(values->data, values->data_len), NULL);
	while (!TAILQ_EMPTY(&fetch->waits))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		wait_end(&fetch->waits, TAILQ_FIRST(&fetch->waits),
			 reply->status);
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

	if (status == STATUS_OK) {
		values_put_rank(&out, remote->rank);
		if (out.failed)
			mem_exhausted();
		rpc_reply(server.node->rpc, &remote->caller, CALL_MODEX,
			  &(struct msg_bytes){ out.data, out.len });
	} else {
		rpc_refuse(server.node->rpc, &remote->caller, status);
	}
	free(out.data);
	free(remote);
}

static void serve(void *arg, const struct envelope *call)
{
	const struct msg_modex *asked = call->message;
	struct modex_request request = { asked->rank, asked->key,
					 asked->at_once, asked->timeout,
					 .done = answer_caller };
	struct remote_caller remote = { call->from, asked->rank };

	if (!node_rank(server.node, asked->rank)) {
		rpc_reject(server.node->rpc, call);
		return;
	}
	request.arg = mem_copy(&remote, sizeof(remote));
	await_local(&request, true);
}

static void end_errand(void *arg, const struct envelope *reply)
{
	const struct msg_bytes *values = reply->message;
	struct errand *errand = arg;
	struct writer packed = { 0 };
	struct reader in = values ? values_unwrap(reader_of(values->data,
							    values->data_len)) :
				    reader_of(NULL, 0);
	struct pair pair;

	map_remove(&errands, &errand->arg, sizeof(errand->arg));
	while (pairs_next(&in, &pair))
		put_raw(&packed, pair.packed, pair.len);
	errand->done(status_to_pmix(reply->status), (const char *) packed.data,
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
		end_errand(errand, &(struct envelope){ .status = status });
	else if (request.rank >= job->rank_count)
		end_errand(errand,
			   &(struct envelope){ .status = STATUS_NOT_FOUND });
	else
		call_owner(job, &request, end_errand, errand);
}

static pmix_status_t on_direct_modex(const pmix_proc_t *proc,
				     const pmix_info_t info[], size_t count,
				     pmix_modex_cbfunc_t done, void *arg)
{
	struct errand *errand;

	/* OpenPMIx repeats its open requests as their job is registered. */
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
