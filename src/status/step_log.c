/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/step_log.h"

#include "proto/start_times.h"
#include "util/text.h"

/* So that a line stays within AGENT_LINE_BYTES. */
#define LOST_NAMED_MAX 16
#define CAUSE_BYTES 400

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

static void add_lost_nodes(struct json_object *line, const struct view *view)
{
	struct json_object *list = json_add_array(line, "lost_nodes");
	uint32_t count = 0;

	for (uint32_t node = 0; node < view->job->node_count; node++)
		if (membership_has(view->members, node,
				   FATE_BANNED | FATE_VANISHED |
					   FATE_UNREPORTED) &&
		    count++ < LOST_NAMED_MAX)
			json_add_text(list, NULL, view_node_name(view, node));
	json_add_number(line, "lost_node_count", count);
}

static const char *name_end(const struct step_log *log, const struct view *view,
			    const struct step_end *step_end)
{
	if (step_end_is_decided(step_end))
		return "ended by pmix_fab";
	if (view->was_signalled)
		return view->is_past_time_limit ? "time limit" : "cancelled";
	return log->failed_count ? "failed" : "completed";
}

static char *describe_end(const struct step_log *log, const struct view *view,
			  const struct step_end *step_end,
			  const struct transport_warnings *transport_warnings)
{
	struct json_object *line = start_line(view->job), *bytes;
	const char *told = step_end_cause(step_end);
	char cause[CAUSE_BYTES];

	text_escape(cause, sizeof(cause), told ? told : "");
	json_add_text(line, "end", name_end(log, view, step_end));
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
	add_lost_nodes(line, view);
	json_add_number(line, "fallback_count", log->totals.fallbacks);
	transport_warnings_add_json(transport_warnings,
				    json_add_array(line, "fallbacks"));
	return json_to_line(line);
}

void step_log_take(struct step_log *log, const struct view *view,
		   const struct step_end *step_end,
		   const struct transport_warnings *transport_warnings,
		   const struct envelope *done)
{
	const uint32_t *settings = view->step->settings.number;
	const struct msg_done *told = done->message;
	bool is_last =
		membership_count(view->members, FATE_ENDED | FATE_UNREPORTED) +
			1 >=
		view->job->node_count;
	char *lines[2];
	uint32_t count = 0;

	log->failed_count += told->failed_count;
	log->totals.fabric_bytes += told->stats.fabric_bytes;
	log->totals.tcp_bytes += told->stats.tcp_bytes;
	log->totals.relayed_bytes += told->stats.relayed_bytes;
	log->totals.fallbacks += told->stats.fallbacks;
	if (told->stats.provider && !*log->provider)
		text_escape(log->provider, sizeof(log->provider),
			    told->stats.provider);
	if (is_last && settings[SETTING_LOG_START])
		lines[count++] = describe_start(view);
	if (is_last && settings[SETTING_LOG_STEPS])
		lines[count++] =
			describe_end(log, view, step_end, transport_warnings);
	rpc_tell(view->rpc, done->from.address.node, CALL_LOG_STEP,
		 &(struct msg_lines){ (const char **) lines, count });
	while (count)
		free(lines[--count]);
}
