/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/notify.h"

#include <string.h>
#include <sys/wait.h>

#include "host/collective.h"
#include "host/debugger_hold.h"
#include "host/server.h"
#include "util/log.h"

#define EVENT_BYTES_MAX ((size_t) 1 << 20)
#define LOG_BYTES_MAX ((size_t) 1 << 20)
/* OpenPMIx adds this key to every event that a client raises. */
#define RAISED_BY_CLIENT "pmix.srvr.internal.notify"

/* OpenPMIx reads an event's source and infos until it calls back. */
struct notice {
	pmix_proc_t source;
	struct infos *infos;
};

struct log_reply {
	pmix_op_cbfunc_t done;
	void *arg;
	pmix_status_t status;
};

/* Clients make a group by hub address among themselves, and then announce it.
 */
static void note_group(struct server *server, pmix_status_t code,
		       const pmix_info_t *info, size_t count)
{
	const pmix_value_t *range =
		info_find(info, count, PMIX_EVENT_CUSTOM_RANGE);
	const char *name = info_text(info, count, PMIX_GROUP_ID);

	if (code == PMIX_GROUP_CONSTRUCT_COMPLETE && name && range &&
	    range->type == PMIX_DATA_ARRAY && range->data.darray &&
	    range->data.darray->type == PMIX_PROC && range->data.darray->size)
		groups_add(server->groups, name, range->data.darray->array,
			   range->data.darray->size);
}

/* OpenPMIx has told this node's ranks already. */
static pmix_status_t on_event(pmix_status_t code, const pmix_proc_t *source,
			      pmix_data_range_t range, pmix_info_t info[],
			      size_t count, pmix_op_cbfunc_t done,
			      void *done_arg)
{
	struct server *server = server_of_upcalls();
	struct writer out = { 0 };
	pmix_status_t status;

	note_group(server, code, info, count);
	if (!server_rank(server, source) || range == PMIX_RANGE_RM ||
	    range == PMIX_RANGE_LOCAL || range == PMIX_RANGE_PROC_LOCAL)
		return PMIX_OPERATION_SUCCEEDED;

	status = put_packed(&out, info, count, PMIX_INFO);
	if (count > EVENT_INFOS_MAX || out.len > EVENT_BYTES_MAX ||
	    server_is_flooded(server))
		status = PMIX_ERR_OUT_OF_RESOURCE;
	if (status == PMIX_SUCCESS)
		rpc_call(server->node->rpc,
			 &(struct rpc_request){
				 .nspace = range == PMIX_RANGE_NAMESPACE ?
						   NULL :
						   NSPACE_HUB,
				 .node = NODE_ALL,
				 REQUEST(CALL_EVENT,
					 &(struct msg_event){
						 code, source->rank, range,
						 (uint32_t) count, out.data,
						 out.len }),
			 });
	free(out.data);
	return status == PMIX_SUCCESS ? PMIX_OPERATION_SUCCEEDED : status;
}

static void release_notice(pmix_status_t status, void *arg)
{
	struct notice *notice = arg;

	infos_release(notice->infos);
	free(notice);
}

/* Takes over `infos`. `source` may be NULL. */
static void tell_ranks(struct server *server, pmix_status_t code,
		       const pmix_proc_t *source, pmix_data_range_t range,
		       struct infos *infos)
{
	struct notice *notice = mem_new(struct notice);
	pmix_status_t status;

	if (source)
		notice->source = *source;
	note_group(server, code, infos->items, infos->count);
	notice->infos = infos_keep(infos);
	status = PMIx_Notify_event(code, source ? &notice->source : NULL, range,
				   notice->infos->items, notice->infos->count,
				   release_notice, notice);
	if (status != PMIX_SUCCESS)
		release_notice(status, notice);
}

void notify_deliver(struct server *server, const struct envelope *call)
{
	const struct msg_event *event = call->message;
	struct reader in = reader_of(event->infos, event->infos_len);
	pmix_proc_t source = proc_of(call->from.address.nspace, event->rank);
	struct infos infos = { .count = event->info_count };

	infos.items = mem_alloc(infos.count, sizeof(*infos.items));
	if (get_packed(&in, infos.items, infos.count, PMIX_INFO) !=
	    PMIX_SUCCESS)
		log_debug("an event from %s cannot be read", source.nspace);
	else if (event->code == PMIX_DEBUGGER_RELEASE &&
		 server->node->step->settings.number[SETTING_HOLD])
		hold_release(server->holds, infos.items, infos.count);
	else
		tell_ranks(server, event->code, &source, event->range, &infos);
	infos_free(&infos);
}

void notify_about(struct server *server, const struct rank *rank,
		  pmix_status_t code, pmix_data_range_t range)
{
	pmix_proc_t affected = proc_of(server->node->job->nspace, rank->rank);
	struct infos infos = { 0 };

	infos_add(&infos, PMIX_EVENT_AFFECTED_PROC, &affected, PMIX_PROC);
	on_event(code, &affected, range, infos.items, infos.count, NULL, NULL);
	/* With itself as the source, the rank would not hear of it. */
	if (range != PMIX_RANGE_RM)
		tell_ranks(server, code, NULL, PMIX_RANGE_LOCAL, &infos);
	infos_free(&infos);
}

void notify_job_end(struct server *server, const char *nspace, int exit_code)
{
	struct infos infos = { 0 };

	infos_add_job_end(&infos, nspace, exit_code);
	tell_ranks(server, PMIX_EVENT_JOB_END, NULL, PMIX_RANGE_LOCAL, &infos);
}

void notify_death(struct server *server, const char *nspace, uint32_t rank,
		  int wait_status)
{
	pmix_proc_t dead = proc_of(nspace, rank);
	bool known = wait_status != WAIT_STATUS_UNKNOWN;
	bool killed = known && WIFSIGNALED(wait_status);
	const struct rank *local = server_rank(server, &dead);
	struct infos infos = { 0 };

	if (local) {
		server_deregister(server, local);
		collectives_rank_died(server->collectives);
	}

	infos_add(&infos, PMIX_EVENT_AFFECTED_PROC, &dead, PMIX_PROC);
	if (known) {
		int code = killed ? 128 + WTERMSIG(wait_status) :
				    WEXITSTATUS(wait_status);

		infos_add(&infos, PMIX_EXIT_CODE, &code, PMIX_INT);
	}
	tell_ranks(server,
		   killed ? PMIX_ERR_PROC_ABORTED_BY_SIG :
			    PMIX_ERR_PROC_TERM_WO_SYNC,
		   NULL, PMIX_RANGE_LOCAL, &infos);
}

void notify_node_down(struct server *server, uint32_t node)
{
	struct infos infos = { 0 };

	/* A default handler would take it for the end, and hears of the ranks
	 * anyway. */
	infos_add_bool(&infos, PMIX_EVENT_NON_DEFAULT, true);
	infos_add_text(&infos, PMIX_HOSTNAME,
		       server->node->job->node_names[node]);
	infos_add_u32(&infos, PMIX_NODEID, node);
	tell_ranks(server, PMIX_EVENT_NODE_DOWN, NULL, PMIX_RANGE_LOCAL,
		   &infos);
}

/* Without these two, OpenPMIx refuses a handler for an event of the system. */
static pmix_status_t on_register(pmix_status_t *codes, size_t count,
				 const pmix_info_t info[], size_t info_count,
				 pmix_op_cbfunc_t done, void *done_arg)
{
	return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_deregister(pmix_status_t *codes, size_t count,
				   pmix_op_cbfunc_t done, void *done_arg)
{
	return PMIX_OPERATION_SUCCEEDED;
}

static void note_lost(struct server *server, const pmix_proc_t *proc)
{
	struct rank *rank = server_rank(server, proc);

	if (!rank)
		return;
	/* OpenPMIx counts one less, though the task may start another program.
	 */
	if (!node_recovers(server->node))
		server_set_local_count(proc->nspace, server->node->rank_count);
	node_rank_parted(server->node, rank, false);
	if (!rank->connection_count)
		collectives_rank_lost(server->collectives, rank);
}

static void on_lost_connection(size_t handler, pmix_status_t code,
			       const pmix_proc_t *source, pmix_info_t info[],
			       size_t count, pmix_info_t results[],
			       size_t result_count,
			       pmix_event_notification_cbfunc_fn_t done,
			       void *done_arg)
{
	struct server *server = server_of_upcalls();

	/* An application may raise this code too, and must live. */
	if (!info_find(info, count, RAISED_BY_CLIENT)) {
		note_lost(server, source);
		for (size_t i = 0; i < count; i++)
			if (info[i].value.type == PMIX_PROC)
				note_lost(server, info[i].value.data.proc);
	}
	if (done)
		done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, done_arg);
}

static pmix_status_t forward_log(struct server *server,
				 const pmix_info_t *entry)
{
	bool to_stdout = info_is(entry, PMIX_LOG_STDOUT);

	if (entry->value.type != PMIX_STRING || !entry->value.data.string ||
	    !(to_stdout || info_is(entry, PMIX_LOG_STDERR)))
		return PMIX_ERR_NOT_SUPPORTED;
	if (strlen(entry->value.data.string) > LOG_BYTES_MAX ||
	    server_is_flooded(server))
		return PMIX_ERR_OUT_OF_RESOURCE;
	rpc_tell(server->node->rpc, NODE_HEAD, CALL_OUTPUT,
		 &(struct msg_output){ to_stdout, entry->value.data.string });
	return PMIX_SUCCESS;
}

static void send_log_reply(evutil_socket_t fd, short events, void *arg)
{
	struct log_reply *reply = arg;

	reply->done(reply->status, reply->arg);
	free(reply);
}

static void on_log(const pmix_proc_t *client, const pmix_info_t entries[],
		   size_t count, const pmix_info_t directives[],
		   size_t directive_count, pmix_op_cbfunc_t done,
		   void *done_arg)
{
	struct server *server = server_of_upcalls();
	bool once = info_flag(directives, directive_count, PMIX_LOG_ONCE);
	pmix_status_t status = PMIX_ERR_NOT_SUPPORTED;

	for (size_t i = 0; i < count && !(once && status == PMIX_SUCCESS);
	     i++) {
		pmix_status_t result = forward_log(server, &entries[i]);

		if (result != PMIX_ERR_NOT_SUPPORTED)
			status = result;
	}
	/* OpenPMIx holds a lock now that its callback takes. */
	if (done)
		event_base_once(
			server->node->base, -1, EV_TIMEOUT, send_log_reply,
			mem_copy(&(struct log_reply){ done, done_arg, status },
				 sizeof(struct log_reply)),
			NULL);
}

static void on_handler_registered(pmix_status_t status, size_t handler,
				  void *arg)
{
	server_check(server_of_upcalls(), status, "watch its clients");
}

void notify_start(void)
{
	static pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;

	PMIx_Register_event_handler(&lost, 1, NULL, 0, on_lost_connection,
				    on_handler_registered, NULL);
}

void notify_install(pmix_server_module_t *module)
{
	module->notify_event = on_event;
	module->register_events = on_register;
	module->deregister_events = on_deregister;
	module->log = on_log;
}
