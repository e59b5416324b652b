/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/step_log.h"

#include "proto/start_times.h"
#include "util/text.h"
#include "util/timer.h"

/* So that a line stays within AGENT_LINE_BYTES. */
#define LOST_NAMED_MAX 16
#define CAUSE_BYTES 400
/* Within the time that the agent of a failing step stays. */
#define WRITER_WAIT SECONDS(1)

struct step_log {
	const struct view *view;
	const struct step_end *step_end;
	const struct transport_warnings *transport_warnings;
	struct msg_stats totals;
	/* The first that a node has named. */
	char provider[64];
	uint32_t failed_count;
	/* The node that has ended last so far, until it is answered. */
	struct writer_node {
		uint32_t node;
		bool logs_start, logs_end;
	} writer;
	struct timer *writer_wait;
	bool is_written;
};

static struct json_object *start_line(const struct job *job)
{
	struct json_object *line = json_start();

	json_add_step(line, "step", job->job_id, job->step_id);
	json_add_number(line, "nodes", job->node_count);
	json_add_number(line, "ranks", job->rank_count);
	return line;
}

static char *describe_start(const struct view *view)
{
	struct json_object *line = start_line(view->job);

	start_times_add_json(line, view->start, view->job);
	return json_to_line(line);
}

static bool is_awaited(const struct step_log *log, uint32_t node)
{
	return node != log->writer.node &&
	       !membership_has(log->view->members, node,
			       FATE_ENDED | FATE_UNREPORTED);
}

static void add_lost_nodes(struct json_object *line, const struct step_log *log)
{
	const struct view *view = log->view;
	struct json_object *list = json_add_array(line, "lost_nodes");
	uint32_t count = 0;

	for (uint32_t node = 0; node < view->job->node_count; node++)
		if ((membership_has(view->members, node,
				    FATE_BANNED | FATE_VANISHED |
					    FATE_UNREPORTED) ||
		     is_awaited(log, node)) &&
		    count++ < LOST_NAMED_MAX)
			json_add_text(list, NULL, view_node_name(view, node));
	json_add_number(line, "lost_node_count", count);
}

static const char *name_end(const struct step_log *log)
{
	const struct view *view = log->view;

	if (step_end_is_decided(log->step_end))
		return "ended by pmix_fab";
	if (view->was_signalled)
		return view->is_past_time_limit ? "time limit" : "cancelled";
	return log->failed_count ? "failed" : "completed";
}

static char *describe_end(const struct step_log *log)
{
	const struct view *view = log->view;
	struct json_object *line = start_line(view->job), *bytes;
	const char *told = step_end_cause(log->step_end);
	char cause[CAUSE_BYTES];

	text_escape(cause, sizeof(cause), told ? told : "");
	json_add_text(line, "end", name_end(log));
	json_add_text(line, "cause", told ? cause : NULL);
	json_add_number(line, "failed_tasks", log->failed_count);
	json_add_number(
		line, "seconds",
		(int64_t) ((clock_now() - view->began_at) / SECONDS(1)));
	json_add_bool(line, "used", view->in_use);
	json_add_text(line, "transport",
		      view->job->node_count == 1 ? "none" :
		      *log->provider		 ? "fabric" :
						   "tcp");
	json_add_text(line, "provider", *log->provider ? log->provider : NULL);
	bytes = json_add_object(line, "bytes");
	json_add_number(bytes, "fabric", (int64_t) log->totals.fabric_bytes);
	json_add_number(bytes, "tcp", (int64_t) log->totals.tcp_bytes);
	json_add_number(bytes, "relayed", (int64_t) log->totals.relayed_bytes);
	start_times_add_json(json_add_object(line, "start"), view->start,
			     view->job);
	json_add_number(line, "timeouts", view->timeout_count);
	add_lost_nodes(line, log);
	json_add_number(line, "fallback_count", log->totals.fallbacks);
	transport_warnings_add_json(log->transport_warnings,
				    json_add_array(line, "fallbacks"));
	return json_to_line(line);
}

static void answer_writer(struct step_log *log, bool is_last)
{
	struct writer_node *writer = &log->writer;
	char *lines[2];
	uint32_t count = 0;

	if (!writer->logs_start && !writer->logs_end)
		return;
	if (is_last && !log->is_written && writer->logs_start)
		lines[count++] = describe_start(log->view);
	if (is_last && !log->is_written && writer->logs_end)
		lines[count++] = describe_end(log);
	log->is_written |= is_last;
	rpc_tell(log->view->rpc, writer->node, CALL_LOG_STEP,
		 &(struct msg_lines){ (const char **) lines, count });
	while (count)
		free(lines[--count]);
	writer->logs_start = writer->logs_end = false;
	timer_stop(log->writer_wait);
}

/* All nodes have been told of the end, and a live one has taken that. */
static void on_writer_waited(void *arg)
{
	struct step_log *log = arg;
	const struct view *view = log->view;
	bool is_last = view->links;

	for (uint32_t node = 0; is_last && node < view->job->node_count; node++)
		is_last = !is_awaited(log, node) ||
			  links_health(view->links, node, WRITER_WAIT) !=
				  TCP_HEALTH_IDLE;
	answer_writer(log, is_last);
}

void step_log_take(struct step_log *log, const struct envelope *done)
{
	const struct msg_done *told = done->message;
	bool is_last = membership_count(log->view->members,
					FATE_ENDED | FATE_UNREPORTED) +
			       1 >=
		       log->view->job->node_count;

	log->failed_count += told->failed_count;
	log->totals.fabric_bytes += told->stats.fabric_bytes;
	log->totals.tcp_bytes += told->stats.tcp_bytes;
	log->totals.relayed_bytes += told->stats.relayed_bytes;
	log->totals.fallbacks += told->stats.fallbacks;
	if (told->stats.provider && !*log->provider)
		text_escape(log->provider, sizeof(log->provider),
			    told->stats.provider);

	answer_writer(log, false);
	log->writer = (struct writer_node){ done->from.address.node,
					    told->logs_start, told->logs_end };
	/* Ranks may fail of a lost node long before we know that it is lost. */
	if (!is_last && step_end_is_decided(log->step_end))
		timer_start(log->writer_wait, WRITER_WAIT);
	else
		answer_writer(log, is_last);
}

struct step_log *
step_log_create(const struct view *view, const struct step_end *step_end,
		const struct transport_warnings *transport_warnings)
{
	struct step_log *log = mem_new(struct step_log);

	log->view = view;
	log->step_end = step_end;
	log->transport_warnings = transport_warnings;
	log->writer_wait = timer_new(view->base, on_writer_waited, log);
	return log;
}

void step_log_destroy(struct step_log *log)
{
	if (log)
		timer_free(log->writer_wait);
	free(log);
}
