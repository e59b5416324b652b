/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/stall_inquiry.h"

#include <string.h>

#include "coll/types.h"
#include "failure/missing_ranks.h"
#include "util/map.h"

#define ANSWER_SECONDS 1
/* With one notice and one decision, a step gets at most five lines. */
#define FAILURES_TOLD_MAX 3
#define CANCELS_REMEMBERED_MAX 65536
/* More than an MPI_Init has. */
#define START_UP_FENCES 5

struct inquiry {
	TAILQ_ENTRY(inquiry) entry;
	struct inquiries *inquiries;
	struct msg_stall stall;
	uint32_t gather;
	/* The user has heard enough. */
	bool quiet;
	struct missing_ranks absent;
	/* Nodes that have given up with all of their members there. They may
	 * be gone before they are asked. */
	struct map blameless;
};

struct inquiries {
	struct view *view;
	struct step_end *step_end;
	struct early_exits *early_exits;
	struct silent_nodes *silent_nodes;
	TAILQ_HEAD(, inquiry) open;
	/* By coll_id, as many nodes report the same one. */
	struct map cancelled;
	bool noticed, gone_told;
	unsigned failures_told;
	usec_t listened_at;
	/* A rank that missed the job's first fences, and a generation past
	 * them. */
	uint32_t late_rank, start_up_end;
	/* The last PMI job that was slow to form, and where a program waited
	 * for it. */
	struct {
		bool is_known, has_company, is_asked;
		uint32_t generation, node;
	} lone;
};

static struct coll_id id_of(const struct msg_stall *stall)
{
	struct coll_id id = { .generation = stall->generation };

	memcpy(id.name, stall->proc_set.name, sizeof(id.name));
	return id;
}

/* NULL if there is nothing to say. The caller frees it. */
static char *describe(const struct inquiry *inquiry)
{
	const struct view *view = inquiry->inquiries->view;
	const char *kind = proc_set_kind_name(inquiry->stall.proc_set.kind);
	char *whom = missing_ranks_format(&inquiry->absent, view,
					  &inquiry->stall.proc_set);
	char *text = NULL;

	if (inquiry->stall.reason == STALL_TIMEOUT)
		text = mem_printf("%s timed out after %u s: waiting for %s",
				  kind, inquiry->stall.seconds, whom);
	else if (inquiry->stall.reason == STALL_GONE &&
		 !inquiry->absent.count && view->death_count)
		text = mem_printf(
			"%s failed, as a member died meanwhile: the others can try again",
			kind);
	else if (inquiry->stall.reason == STALL_GONE)
		text = mem_printf("%s failed: waiting for %s", kind, whom);
	else if (inquiry->stall.reason == STALL_TOO_BIG)
		text = mem_printf(
			"%s failed: its data would pass %zu MiB; put less, or leave it to direct modex",
			kind, COLL_RESULT_MAX >> 20);
	else if (inquiry->absent.count || inquiry->stall.proc_set.other_count)
		text = mem_printf("%s is still open after %u s: waiting for %s",
				  kind, inquiry->stall.seconds, whom);
	free(whom);
	if (text && inquiry->absent.count && inquiry->absent.any_finalising) {
		uint32_t rank = inquiry->absent.finalising;

		whom = text;
		text = mem_printf(
			"rank %u on %s is finalising, while the others are not (look at its output); its %s",
			rank, view_node_name(view, view->job->rank_node[rank]),
			whom);
		free(whom);
	}
	return text;
}

static void tell(const struct inquiry *inquiry, const char *outcome)
{
	struct inquiries *inquiries = inquiry->inquiries;
	struct view *view = inquiries->view;
	char *text = describe(inquiry);

	if (!text) /* It has completed meanwhile. */
		inquiries->noticed = false;
	else if (!inquiry->quiet)
		srun_say(view->srun, "%s%s", text, outcome);
	view->timeout_count += inquiry->stall.reason == STALL_TIMEOUT;
	if (text && inquiry->stall.reason >= STALL_TIMEOUT)
		view_log_on_node(
			view,
			inquiry->absent.count ?
				view->job->rank_node[inquiry->absent.named
							     ->rank] :
				NODE_HEAD,
			text);
	free(text);
}

static bool is_missing(const struct inquiry *inquiry, enum absence least,
		       enum absence most)
{
	return inquiry->absent.count &&
	       inquiry->absent.named->absence >= least &&
	       inquiry->absent.named->absence <= most;
}

/* Open MPI goes on past a failed fence, and is then a fence ahead for good. */
static bool is_out_of_step(const struct inquiry *inquiry)
{
	struct inquiries *inquiries = inquiry->inquiries;

	if (inquiry->stall.proc_set.kind != PROC_SET_FENCE ||
	    inquiry->stall.proc_set.ranks)
		return false;
	if (is_missing(inquiry, ABSENCE_NO_INIT, ABSENCE_NOT_STARTED) ||
	    is_missing(inquiry, ABSENCE_NO_AGENT, ABSENCE_NO_AGENT)) {
		inquiries->late_rank = inquiry->absent.named->rank;
		inquiries->start_up_end =
			inquiry->stall.generation + START_UP_FENCES;
		return false;
	}
	return inquiry->stall.generation < inquiries->start_up_end &&
	       is_missing(inquiry, ABSENCE_RUNNING, ABSENCE_RUNNING);
}

static bool is_lone_program(const struct inquiry *inquiry)
{
	return inquiry->stall.proc_set.kind == PROC_SET_PMI_START &&
	       inquiry->absent.count ==
		       inquiry->inquiries->view->job->rank_count - 1 &&
	       !is_missing(inquiry, ABSENCE_NO_AGENT, ABSENCE_CUT_SHORT);
}

static void conclude_timeout(const struct inquiry *inquiry)
{
	const struct inquiries *inquiries = inquiry->inquiries;
	const struct view *view = inquiries->view;

	if (is_out_of_step(inquiry)) {
		uint32_t rank = inquiries->late_rank;
		uint32_t node = view->job->rank_node[rank];

		step_end_report(
			inquiries->step_end,
			(struct fault){ .incident.event = EVENT_FAULT,
					.node = node,
					.exit_code = EXIT_FAILURE },
			"ending the step, as rank %u on %s started too late, and the others have gone on without it: raise SLURM_PMIX_TIMEOUT",
			rank, view_node_name(view, node));
	} else if (is_lone_program(inquiry)) {
		tell(inquiry, "; the one program that came runs by itself");
		rpc_tell(view->rpc, NODE_ALL, CALL_RUN_ALONE,
			 &(struct msg_flag){ false });
	} else {
		tell(inquiry, "");
	}
}

static void inquiry_free(struct inquiry *inquiry)
{
	proc_set_free(&inquiry->stall.proc_set);
	map_clear(&inquiry->blameless, NULL);
	free(inquiry);
}

static void cancel(struct inquiries *inquiries, struct msg_stall *asked);

static bool is_notice_due(const struct inquiry *inquiry)
{
	const struct inquiries *inquiries = inquiry->inquiries;

	return inquiry->stall.seconds >= LONE_NOTICE_SECONDS &&
	       !inquiries->noticed &&
	       inquiries->view->step->settings.number[SETTING_NOTICE];
}

static void conclude_lone_program(struct inquiry *inquiry)
{
	struct inquiries *inquiries = inquiry->inquiries;

	inquiries->lone.is_asked = false;
	if (!is_lone_program(inquiry) || step_end_is_near(inquiries->step_end))
		return;
	if (inquiry->absent.any_uses_pmix && !inquiry->stall.used_pmix) {
		inquiry->stall.reason = STALL_APART;
		cancel(inquiries, &inquiry->stall);
	} else if (is_notice_due(inquiry)) {
		inquiries->noticed = true;
		tell(inquiry,
		     "; if the one program that came is meant to run by itself, start it with `env -u PMI_PORT`, or use --mpi=none");
	}
}

static void conclude(void *arg)
{
	struct inquiry *inquiry = arg;
	struct inquiries *inquiries = inquiry->inquiries;
	const struct view *view = inquiries->view;
	bool exited = is_missing(inquiry, ABSENCE_EXITED, ABSENCE_EXITED);

	/* First, since a decision concludes all that are listed. */
	TAILQ_REMOVE(&inquiries->open, inquiry, entry);
	if (inquiry->stall.reason == STALL_LONE_PROGRAM) {
		conclude_lone_program(inquiry);
	} else if (inquiry->stall.reason == STALL_APART) {
		if (!inquiry->quiet)
			srun_say(
				view->srun,
				"one task's PMI program runs by itself, as other tasks are ranks by way of PMIx");
		rpc_tell(view->rpc, NODE_ALL, CALL_RUN_ALONE,
			 &(struct msg_flag){ false });
	} else if (inquiry->stall.reason < STALL_TIMEOUT && exited &&
		   !view->step->settings.number[SETTING_RECOVERY]) {
		inquiry->stall.reason = STALL_GONE;
		cancel(inquiries, &inquiry->stall);
	} else if (inquiry->stall.reason == STALL_TIMEOUT &&
		   !inquiry->stall.callers_timeout) {
		conclude_timeout(inquiry);
	} else if (inquiry->stall.reason == STALL_GONE && exited &&
		   inquiry->stall.proc_set.kind == PROC_SET_PMI_START) {
		early_exits_forming_failed(inquiries->early_exits,
					   inquiry->absent.named->rank);
	} else if (inquiry->stall.reason != STALL_SLOW) {
		char *advice = mem_printf(
			"; to see more, run `pmix-fab status %u.%u --stacks`",
			view->job->job_id, view->job->step_id);

		tell(inquiry,
		     inquiry->stall.reason == STALL_NOTICE ? advice : "");
		free(advice);
	}
	inquiry_free(inquiry);
}

static void on_answer(void *arg, const struct envelope *reply)
{
	const struct msg_absent *absent = reply->message;
	uint32_t node = reply->from.address.node;
	struct inquiry *inquiry = arg;
	const struct msg_stall *stall = &inquiry->stall;

	if (absent) {
		inquiry->absent.count +=
			MAX(absent->count, absent->named_count);
		for (uint32_t i = 0; i < absent->named_count; i++)
			missing_ranks_name(&inquiry->absent, absent->named[i]);
		inquiry->absent.any_uses_pmix |= absent->any_uses_pmix;
		if (absent->any_finalising && !inquiry->absent.any_finalising &&
		    absent->finalising <
			    inquiry->inquiries->view->job->rank_count) {
			inquiry->absent.any_finalising = true;
			inquiry->absent.finalising = absent->finalising;
		}
		return;
	}
	if (map_get(&inquiry->blameless, &node, sizeof(node)))
		return;
	missing_ranks_add_node(&inquiry->absent, inquiry->inquiries->view,
			       &stall->proc_set, node);
	/* In recovery the links decide, so that the node gives up first. */
	if (stall->reason == STALL_TIMEOUT && !stall->callers_timeout &&
	    !inquiry->inquiries->view->step->settings.number[SETTING_RECOVERY])
		silent_nodes_watch(inquiry->inquiries->silent_nodes, node,
				   SILENCE_WHEN_NEEDED);
}

/* Takes over the process set. */
static void inquire(struct inquiries *inquiries, struct msg_stall *asked,
		    bool quiet)
{
	const struct view *view = inquiries->view;
	struct inquiry *inquiry = mem_new(struct inquiry);
	uint32_t count,
		joined = 0,
		*nodes = proc_set_nodes(&asked->proc_set, view->job, &count);

	*inquiry = (struct inquiry){ .inquiries = inquiries,
				     .stall = *asked,
				     .quiet = quiet };
	for (uint32_t i = 0; i < count; i++) {
		if (view_node_state(view, nodes[i]) == NODE_JOINED) {
			nodes[joined++] = nodes[i];
			continue;
		}
		missing_ranks_add_node(&inquiry->absent, view, &asked->proc_set,
				       nodes[i]);
		/* One that starts later must cancel the same collective. */
		rpc_tell(view->rpc, nodes[i], CALL_INQUIRE, asked);
	}
	inquiry->gather = rpc_gather(view->rpc, nodes, joined,
				     &(struct rpc_request){
					     REQUEST(CALL_INQUIRE, asked),
					     .timeout = ANSWER_SECONDS,
					     .reply = on_answer,
					     .done = conclude,
					     .arg = inquiry,
				     });
	asked->proc_set = (struct proc_set){ 0 };
	TAILQ_INSERT_TAIL(&inquiries->open, inquiry, entry);
	free(nodes);
}

static void cancel(struct inquiries *inquiries, struct msg_stall *asked)
{
	bool quiet;
	struct coll_id id = id_of(asked);

	if (inquiries->cancelled.count == CANCELS_REMEMBERED_MAX)
		map_clear(&inquiries->cancelled, NULL);
	if (map_put(&inquiries->cancelled, &id, sizeof(id), inquiries))
		return;
	early_exits_forget(inquiries->early_exits, &asked->proc_set);
	/* Nodes that come one by one each find that a rank has gone. */
	quiet = inquiries->failures_told == FAILURES_TOLD_MAX ||
		(asked->reason == STALL_GONE && inquiries->gone_told) ||
		step_end_is_near(inquiries->step_end);
	inquiries->failures_told += !quiet;
	inquiries->gone_told |= asked->reason == STALL_GONE;
	inquire(inquiries, asked, quiet);
}

/* The question is only something for the nodes' kernels to acknowledge. */
static void listen_for_silence(struct inquiries *inquiries,
			       struct msg_stall *asked)
{
	const struct view *view = inquiries->view;
	usec_t limit = SECONDS(view->step->settings.number[SETTING_SILENCE]);
	uint32_t count, *nodes;

	/* Each of the job's nodes asks for it. */
	if (!asked->proc_set.ranks) {
		if (clock_now() < inquiries->listened_at + limit / 4)
			return;
		inquiries->listened_at = clock_now();
	}
	nodes = proc_set_nodes(&asked->proc_set, view->job, &count);
	for (uint32_t i = 0; i < count; i++) {
		rpc_tell(view->rpc, nodes[i], CALL_INQUIRE, asked);
		silent_nodes_watch(inquiries->silent_nodes, nodes[i], limit);
	}
	free(nodes);
}

/* Its node may have no other member, which would find that out. */
static bool has_dead_member(const struct view *view,
			    const struct proc_set *proc_set)
{
	for (uint32_t i = 0; proc_set->ranks && i < proc_set->rank_count; i++)
		if (view->processes[proc_set->ranks[i]].state == PROCESS_DIED)
			return true;
	return false;
}

/* In a job that is only slow to start, many nodes report, and none is asked. */
static void take_lone_program(struct inquiries *inquiries,
			      struct msg_stall *asked, uint32_t node)
{
	if (!inquiries->lone.is_known ||
	    inquiries->lone.generation != asked->generation) {
		inquiries->lone.is_known = true;
		inquiries->lone.has_company = false;
		inquiries->lone.generation = asked->generation;
		inquiries->lone.node = node;
	}
	inquiries->lone.has_company |= node != inquiries->lone.node;
	if (inquiries->lone.has_company || inquiries->lone.is_asked)
		return;
	inquiries->lone.is_asked = true;
	inquire(inquiries, asked, false);
}

static void take_stall(struct inquiries *inquiries, struct msg_stall *asked,
		       uint32_t node)
{
	struct view *view = inquiries->view;

	/* A collective can outlive its ranks. */
	if (view->idle_count == view->job->node_count)
		return;
	if (asked->reason >= STALL_TIMEOUT) {
		cancel(inquiries, asked);
	} else if (asked->reason == STALL_SILENCE) {
		listen_for_silence(inquiries, asked);
	} else if (asked->reason == STALL_LONE_PROGRAM) {
		take_lone_program(inquiries, asked, node);
	} else if (asked->reason == STALL_SLOW) {
		if (has_dead_member(view, &asked->proc_set))
			inquire(inquiries, asked, false);
		else
			early_exits_remember(inquiries->early_exits,
					     &asked->proc_set);
	} else if (!inquiries->noticed &&
		   !step_end_is_near(inquiries->step_end)) {
		inquiries->noticed = true;
		inquire(inquiries, asked, false);
	}
}

static void excuse(struct inquiries *inquiries, const struct coll_id *id,
		   uint32_t node)
{
	struct inquiry *inquiry;

	TAILQ_FOREACH (inquiry, &inquiries->open, entry)
		if (inquiry->stall.generation == id->generation &&
		    !memcmp(inquiry->stall.proc_set.name, id->name,
			    sizeof(id->name)))
			map_put(&inquiry->blameless, &node, sizeof(node),
				inquiry);
}

static void on_stalled(void *arg, const struct envelope *call)
{
	struct inquiries *inquiries = arg;
	struct msg_stall *stall = call->message;
	struct coll_id id;

	if (!proc_set_restore(&stall->proc_set, inquiries->view->job)) {
		rpc_reject(inquiries->view->rpc, call);
		return;
	}
	id = id_of(stall);
	early_exits_check(inquiries->early_exits, &stall->proc_set);
	if (!step_end_is_decided(inquiries->step_end))
		take_stall(inquiries, stall, call->from.address.node);
	if (stall->entered)
		excuse(inquiries, &id, call->from.address.node);
}

void inquiries_flush(struct inquiries *inquiries)
{
	while (!TAILQ_EMPTY(&inquiries->open))
		rpc_conclude(inquiries->view->rpc,
			     TAILQ_FIRST(&inquiries->open)->gather);
}

struct inquiries *inquiries_create(struct view *view, struct step_end *step_end,
				   struct early_exits *early_exits,
				   struct silent_nodes *silent_nodes)
{
	struct inquiries *inquiries = mem_new(struct inquiries);

	inquiries->view = view;
	inquiries->step_end = step_end;
	inquiries->early_exits = early_exits;
	inquiries->silent_nodes = silent_nodes;
	rpc_serve(view->rpc, CALL_STALLED, on_stalled, inquiries);
	TAILQ_INIT(&inquiries->open);
	return inquiries;
}

void inquiries_destroy(struct inquiries *inquiries)
{
	if (!inquiries)
		return;
	for (struct inquiry *inquiry; (inquiry = TAILQ_FIRST(&inquiries->open));
	     inquiry_free(inquiry))
		TAILQ_REMOVE(&inquiries->open, inquiry, entry);
	map_clear(&inquiries->cancelled, NULL);
	free(inquiries);
}
