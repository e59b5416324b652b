/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/modex.h"

#include "host/openpmix/pairs.h"
#include "host/registry.h"
#include "host/server.h"
#include "host/values.h"
#include "util/map.h"

struct wait {
	struct modex *modex;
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
	struct modex *modex;
	uint32_t rank;
	struct wait_list waits;
};

/* What OpenPMIx wants, for a rank of another job. */
struct pending_call {
	struct modex *modex;
	pmix_proc_t proc;
	uint32_t timeout;
	pmix_modex_cbfunc_t done;
	void *arg;
};

struct remote_caller {
	struct modex *modex;
	struct caller caller;
	uint32_t rank;
};

struct modex {
	struct server *server;
	/* By local rank. */
	struct wait_list *local_waits;
	/* By rank: those that any reader may join. */
	struct map fetches;
	/* By the upcall's argument. */
	struct map pending_calls;
};

static struct wait *wait_create(struct modex *modex,
				const struct modex_request *request)
{
	struct wait *wait = mem_new(struct wait);

	wait->modex = modex;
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

static struct wait_list *waits_for(struct modex *modex, uint32_t rank)
{
	return &modex->local_waits[modex->server->node->job->local_rank[rank]];
}

static void end_if_due(struct modex *modex, struct wait *wait)
{
	const struct modex_request *request = &wait->request;
	const struct blob *pairs =
		wait->from_afar ?
			values_for_others(modex->server->values,
					  request->rank) :
			values_of(modex->server->values, request->rank);

	if (pairs && (!request->key || pairs_have(pairs, request->key, false) ||
		      pairs_have(pairs, request->key, true)))
		wait_end(waits_for(modex, request->rank), wait, STATUS_OK);
	else if (request->at_once ||
		 node_rank(modex->server->node, request->rank)->exited)
		wait_end(waits_for(modex, request->rank), wait,
			 STATUS_NOT_FOUND);
}

void modex_rank_changed(struct modex *modex, uint32_t rank)
{
	struct wait *wait, *next;

	TAILQ_FOREACH_SAFE (wait, waits_for(modex, rank), entry, next)
		end_if_due(modex, wait);
}

static void on_overdue(void *arg)
{
	struct wait *wait = arg;
	struct modex *modex = wait->modex;

	wait_end(waits_for(modex, wait->request.rank), wait, STATUS_TIMEOUT);
}

static void await_local(struct modex *modex,
			const struct modex_request *request, bool from_afar)
{
	struct wait *wait = wait_create(modex, request);

	wait->from_afar = from_afar;
	TAILQ_INSERT_TAIL(waits_for(modex, request->rank), wait, entry);
	deadline_start(
		modex->server->node->deadlines, &wait->deadline,
		SECONDS(node_timeout(modex->server->node, request->timeout)),
		on_overdue, wait);
	end_if_due(modex, wait);
}

static void call_owner(struct modex *modex, const struct job *job,
		       const struct modex_request *request,
		       envelope_handler_f *reply, void *arg)
{
	struct msg_modex asked = { request->rank, request->key,
				   request->at_once, request->timeout };

	rpc_call(modex->server->node->rpc,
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
	struct modex *modex = fetch->modex;

	if (map_get(&modex->fetches, &fetch->rank, sizeof(fetch->rank)) ==
	    fetch)
		map_remove(&modex->fetches, &fetch->rank, sizeof(fetch->rank));
	if (values)
		values_take(modex->server->values,
			    reader_of(values->data, values->data_len), NULL);
	values_settle(modex->server->values);
	while (!TAILQ_EMPTY(&fetch->waits))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		wait_end(&fetch->waits, TAILQ_FIRST(&fetch->waits),
			 reply->status);
	free(fetch);
}

void modex_await(struct modex *modex, const struct modex_request *request)
{
	bool plain = !request->key && !request->at_once && !request->timeout;
	struct fetch *fetch = plain ? map_get(&modex->fetches, &request->rank,
					      sizeof(request->rank)) :
				      NULL;
	struct wait *wait;

	if (node_rank(modex->server->node, request->rank)) {
		await_local(modex, request, false);
		return;
	}
	if (!fetch) {
		fetch = mem_new(struct fetch);
		fetch->modex = modex;
		fetch->rank = request->rank;
		TAILQ_INIT(&fetch->waits);
		if (plain)
			map_put(&modex->fetches, &fetch->rank,
				sizeof(fetch->rank), fetch);
		call_owner(modex, modex->server->node->job, request, on_fetched,
			   fetch);
	}
	wait = wait_create(modex, request);
	TAILQ_INSERT_TAIL(&fetch->waits, wait, entry);
}

static void answer_caller(void *arg, enum status status)
{
	struct remote_caller *remote = arg;
	struct modex *modex = remote->modex;
	struct writer out = { 0 };

	if (status == STATUS_OK) {
		values_put_rank(modex->server->values, &out, remote->rank);
		if (out.failed)
			mem_exhausted();
		rpc_reply(modex->server->node->rpc, &remote->caller, CALL_MODEX,
			  &(struct msg_bytes){ out.data, out.len });
	} else {
		rpc_refuse(modex->server->node->rpc, &remote->caller, status);
	}
	free(out.data);
	free(remote);
}

static void serve(void *arg, const struct envelope *call)
{
	struct modex *modex = arg;
	const struct msg_modex *asked = call->message;
	struct modex_request request = { asked->rank, asked->key,
					 asked->at_once, asked->timeout,
					 .done = answer_caller };
	struct remote_caller remote = { modex, call->from, asked->rank };

	if (!node_rank(modex->server->node, asked->rank)) {
		rpc_reject(modex->server->node->rpc, call);
		return;
	}
	request.arg = mem_copy(&remote, sizeof(remote));
	await_local(modex, &request, true);
}

static void end_pending_call(void *arg, const struct envelope *reply)
{
	const struct msg_bytes *values = reply->message;
	struct pending_call *pending_call = arg;
	struct modex *modex = pending_call->modex;
	struct writer packed = { 0 };
	struct reader in = values ? values_unwrap(reader_of(values->data,
							    values->data_len)) :
				    reader_of(NULL, 0);
	struct pair pair;

	map_remove(&modex->pending_calls, &pending_call->arg,
		   sizeof(pending_call->arg));
	while (pairs_next(&in, &pair))
		put_raw(&packed, pair.packed, pair.len);
	pending_call->done(status_to_pmix(reply->status),
			   (const char *) packed.data, packed.len,
			   pending_call->arg, free, packed.data);
	free(pending_call);
}

static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct pending_call *pending_call = arg;
	struct modex *modex = pending_call->modex;
	struct modex_request request = { .rank = pending_call->proc.rank,
					 .timeout = pending_call->timeout };

	/* The wildcard asks for the job's data, which OpenPMIx now has. */
	if (status != STATUS_OK || request.rank == PMIX_RANK_WILDCARD)
		end_pending_call(pending_call,
				 &(struct envelope){ .status = status });
	else if (request.rank >= job->rank_count)
		end_pending_call(
			pending_call,
			&(struct envelope){ .status = STATUS_NOT_FOUND });
	else
		call_owner(modex, job, &request, end_pending_call,
			   pending_call);
}

static pmix_status_t on_direct_modex(const pmix_proc_t *proc,
				     const pmix_info_t info[], size_t count,
				     pmix_modex_cbfunc_t done, void *arg)
{
	struct modex *modex = server_of_upcalls()->modex;
	struct pending_call *pending_call;

	/* OpenPMIx repeats its open requests as their job is registered. */
	if (map_get(&modex->pending_calls, &arg, sizeof(arg)))
		return PMIX_SUCCESS;
	pending_call = mem_new(struct pending_call);
	*pending_call =
		(struct pending_call){ modex, *proc, info_timeout(info, count),
				       done, arg };
	map_put(&modex->pending_calls, &arg, sizeof(arg), pending_call);
	registry_find(modex->server->registry, proc->nspace, on_job_found,
		      pending_call);
	return PMIX_SUCCESS;
}

struct modex *modex_create(struct server *server)
{
	struct modex *modex = mem_new(struct modex);

	modex->server = server;
	modex->local_waits = mem_alloc(server->node->rank_count,
				       sizeof(*modex->local_waits));
	for (uint32_t i = 0; i < server->node->rank_count; i++)
		TAILQ_INIT(&modex->local_waits[i]);
	rpc_serve(server->node->rpc, CALL_MODEX, serve, modex);
	return modex;
}

void modex_install(pmix_server_module_t *module)
{
	module->direct_modex = on_direct_modex;
}
