/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Direct modex: fetching what a rank on another node committed, and serving it.
 */
#include "host/host.h"

#include "common/map.h"
#include "common/timer.h"
#include "host/registry.h"
#include "host/server.h"
#include "node/rpc.h"

struct fetch {
	pmix_proc_t proc;
	uint32_t timeout;
	pmix_modex_cbfunc_t done;
	void *arg;
};

/* The callers that wait for one local rank's first commit. */
struct waiters {
	struct caller *callers;
	size_t count;
	/* OpenPMIx has our request, which cannot be taken back. */
	bool asked;
};

/* By the upcall's argument. */
static struct map fetches;
/* By local rank. */
static struct waiters *waiters;
static struct timer *sweeper;

static void on_fetched(void *arg, enum status status, struct blob *data)
{
	struct fetch *fetch = arg;

	map_remove(&fetches, &fetch->arg, sizeof(fetch->arg));
	if (status == STATUS_OK && data)
		fetch->done(PMIX_SUCCESS, (const char *) data->data, data->len,
			    fetch->arg, blob_release, blob_ref(data));
	else
		fetch->done(status_to_pmix(status), NULL, 0, fetch->arg, NULL,
			    NULL);
	free(fetch);
}

static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct fetch *fetch = arg;
	pmix_rank_t rank = fetch->proc.rank;
	struct writer out = { 0 };

	/* The wildcard asks for the job's data, which OpenPMIx now has. */
	if (status != STATUS_OK || rank == PMIX_RANK_WILDCARD) {
		on_fetched(fetch, status, NULL);
	} else if (rank >= job->rank_count) {
		on_fetched(fetch, STATUS_NOT_FOUND, NULL);
	} else {
		put_u32(&out, rank);
		rpc_call(server.node->rpc,
			 &(struct rpc_request){
				 .to = address_of(job->nspace,
						  job->rank_node[rank]),
				 .call = CALL_MODEX,
				 .body = blob_from_writer(&out),
				 .timeout = fetch->timeout,
				 .reply = on_fetched,
				 .arg = fetch,
			 });
	}
}

static pmix_status_t on_direct_modex(const pmix_proc_t *proc,
				     const pmix_info_t info[], size_t count,
				     pmix_modex_cbfunc_t done, void *arg)
{
	struct fetch *fetch;

	/* OpenPMIx repeats its open requests whenever their job is registered.
	 */
	if (map_get(&fetches, &arg, sizeof(arg)))
		return PMIX_SUCCESS;
	fetch = mem_new(struct fetch);
	*fetch = (struct fetch){ *proc, info_timeout(info, count), done, arg };
	map_put(&fetches, &arg, sizeof(arg), fetch);
	registry_find(proc->nspace, on_job_found, fetch);
	return PMIX_SUCCESS;
}

static void answer_all(struct waiters *waiting, enum status status,
		       struct blob *data)
{
	for (size_t i = 0; i < waiting->count; i++)
		rpc_reply(server.node->rpc, &waiting->callers[i], status, data);
	free(waiting->callers);
	waiting->callers = NULL;
	waiting->count = 0;
}

static void on_committed(pmix_status_t status, char *data, size_t len,
			 void *arg)
{
	struct waiters *waiting = arg;
	struct blob *copy = blob_copy(data, len);

	waiting->asked = false;
	answer_all(waiting,
		   status == PMIX_SUCCESS ? STATUS_OK : STATUS_NOT_FOUND, copy);
	blob_unref(copy);
}

static void sweep(void *arg)
{
	for (uint32_t i = 0; i < server.node->rank_count; i++)
		if (server.node->ranks[i].exited)
			answer_all(&waiters[i], STATUS_NOT_FOUND, NULL);
}

/* Later, so that OpenPMIx first answers for those that did commit. */
void host_rank_exited(void)
{
	timer_start(sweeper, MILLISECONDS(10));
}

static void serve(void *arg, const struct envelope *call)
{
	struct node *node = server.node;
	struct reader in = blob_reader(call->body);
	const struct rank *rank = node_rank(node, get_u32(&in));
	struct waiters *waiting;
	pmix_proc_t proc;

	if (!reader_done(&in) || !rank) {
		rpc_reply(node->rpc, &call->from, STATUS_BAD_REQUEST, NULL);
		return;
	}
	waiting = &waiters[rank - node->ranks];
	if (powerof2(waiting->count))
		waiting->callers =
			mem_resize(waiting->callers, 2 * waiting->count + 1,
				   sizeof(*waiting->callers));
	waiting->callers[waiting->count++] = call->from;

	proc = proc_of(node->job->nspace, rank->rank);
	if (!waiting->asked) {
		waiting->asked = true;
		if (PMIx_server_dmodex_request(&proc, on_committed, waiting) !=
		    PMIX_SUCCESS)
			on_committed(PMIX_ERROR, NULL, 0, waiting);
	}
	if (rank->exited) {
		timer_stop(sweeper);
		host_rank_exited();
	}
}

void modex_attach(void)
{
	waiters = mem_alloc(server.node->rank_count, sizeof(*waiters));
	sweeper = timer_new(server.node->base, sweep, NULL);
	rpc_serve(server.node->rpc, CALL_MODEX, serve, NULL);
}

void modex_install(pmix_server_module_t *module)
{
	module->direct_modex = on_direct_modex;
}
