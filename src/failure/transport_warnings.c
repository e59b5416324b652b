/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/transport_warnings.h"

#include "step/node_set.h"
#include "util/text.h"

/* For the log of steps, in which a line is short. */
#define FALLBACKS_KEPT 8
#define FALLBACK_WHY_BYTES 128
#define GATHER_WAIT MILLISECONDS(500)
/* Nodes start and load libfabric at their own pace, and this can wait. */
#define NO_FABRIC_GATHER_WAIT SECONDS(3)

/* All trouble with one transport. */
struct complaint {
	/* The first report, which stands for all; NULL until there is one. */
	char *why;
	enum link_trouble kind;
	struct node_set reporters, peers;
	uint32_t first_reporter;
	bool fatal, told;
};

struct fallback {
	enum link_trouble kind;
	uint32_t node, peer;
	char why[FALLBACK_WHY_BYTES];
};

struct transport_warnings {
	struct view *view;
	struct step_end *step_end;
	struct complaint fabric, tcp;
	struct timer *gathering;
	bool warned;
	struct fallback fallbacks[FALLBACKS_KEPT];
	uint32_t fallback_count;
};

static char *describe(const struct complaint *complaint, const struct job *job)
{
	char *reporters = node_set_format(&complaint->reporters, job);
	char *peers = node_set_format(&complaint->peers, job);
	char *text;

	if (complaint->kind == LINK_TROUBLE_NO_FABRIC)
		text = mem_printf(
			"no fabric on %s: %s; run `pmix-fab info` there",
			reporters, complaint->why);
	else if (complaint->kind == LINK_TROUBLE_FABRIC_PEER)
		text = mem_printf(
			"the fabric does not reach %s from %s: %s; with EFA, check that the security group allows all traffic to and from itself",
			peers, reporters, complaint->why);
	else
		text = mem_printf(
			"TCP does not reach %s from %s: %s; check that the firewall lets nodes connect to each other in SrunPortRange",
			peers, reporters, complaint->why);
	free(reporters);
	free(peers);
	return text;
}

static void tell(const struct transport_warnings *transport_warnings,
		 struct complaint *complaint, const char *instead)
{
	const struct view *view = transport_warnings->view;
	char *text;

	if (!complaint->why || complaint->told ||
	    step_end_is_decided(transport_warnings->step_end))
		return;
	complaint->told = true;
	text = describe(complaint, view->job);
	if (complaint->fatal)
		step_end_report(
			transport_warnings->step_end,
			(struct fault){ .incident.event = EVENT_IMPAIRED,
					.node = complaint->first_reporter,
					.exit_code = EXIT_FAILURE },
			"%s. The transport `fabric` allows no fallback; `auto` does",
			text);
	else
		srun_say(view->srun, "warning: %s. %s", text, instead);
	free(text);
}

void transport_warnings_flush(struct transport_warnings *transport_warnings)
{
	tell(transport_warnings, &transport_warnings->fabric,
	     "Using TCP instead");
	tell(transport_warnings, &transport_warnings->tcp,
	     "Relaying through srun instead");
}

static void on_gathered(void *arg)
{
	transport_warnings_flush(arg);
}

static void complaint_clear(struct complaint *complaint)
{
	free(complaint->why);
	node_set_clear(&complaint->reporters);
	node_set_clear(&complaint->peers);
}

static void add(struct complaint *complaint, const struct job *job,
		enum link_trouble kind, uint32_t node, uint32_t peer,
		const char *why)
{
	/* A node without a fabric explains why others do not reach it. */
	if (!complaint->why || kind < complaint->kind) {
		free(complaint->why);
		node_set_clear(&complaint->reporters);
		complaint->why = mem_strdup(why);
		complaint->kind = kind;
		complaint->told = false;
		complaint->first_reporter = node;
	}
	if (kind != complaint->kind)
		return;
	node_set_add(&complaint->reporters, job, node);
	node_set_add(&complaint->peers, job, peer);
}

static void keep_fallback(struct transport_warnings *transport_warnings,
			  uint32_t node, const struct msg_trouble *told)
{
	struct fallback *fallback;

	if (transport_warnings->fallback_count == FALLBACKS_KEPT)
		return;
	fallback = &transport_warnings
			    ->fallbacks[transport_warnings->fallback_count++];
	*fallback = (struct fallback){ .kind = told->kind,
				       .node = node,
				       .peer = told->peer };
	text_escape(fallback->why, sizeof(fallback->why), told->why);
}

void transport_warnings_add_json(
	const struct transport_warnings *transport_warnings,
	struct json_object *list)
{
	for (uint32_t i = 0; i < transport_warnings->fallback_count; i++) {
		const struct fallback *fallback =
			&transport_warnings->fallbacks[i];
		struct json_object *item = json_add_object(list, NULL);

		json_add_text(item, "node",
			      view_node_name(transport_warnings->view,
					     fallback->node));
		json_add_text(item, "peer",
			      fallback->kind == LINK_TROUBLE_NO_FABRIC ?
				      NULL :
				      view_node_name(transport_warnings->view,
						     fallback->peer));
		json_add_text(item, "to",
			      fallback->kind == LINK_TROUBLE_TCP_PEER ?
				      "relay" :
				      "tcp");
		json_add_text(item, "cause", fallback->why);
	}
}

static void on_trouble(void *arg, const struct envelope *call)
{
	const struct msg_trouble *told = call->message;
	uint32_t node = call->from.address.node;
	struct transport_warnings *transport_warnings = arg;
	const struct job *job = transport_warnings->view->job;
	struct complaint *complaint = told->kind == LINK_TROUBLE_TCP_PEER ?
					      &transport_warnings->tcp :
					      &transport_warnings->fabric;

	if (told->kind == LINK_TROUBLE_FATAL) {
		step_end_report_node(transport_warnings->step_end,
				     EVENT_IMPAIRED, node, told->why);
	} else if (told->peer < job->node_count) {
		keep_fallback(transport_warnings, node, told);
		add(complaint, job, told->kind, node, told->peer, told->why);
		complaint->fatal |= told->ends_step;
		complaint->told &= !told->ends_step;
		timer_start(transport_warnings->gathering,
			    told->kind == LINK_TROUBLE_NO_FABRIC &&
					    !told->ends_step ?
				    NO_FABRIC_GATHER_WAIT :
				    GATHER_WAIT);
	}
}

static void on_warning(void *arg, const struct envelope *call)
{
	const struct msg_text *warning = call->message;
	struct transport_warnings *transport_warnings = arg;

	if (!transport_warnings->warned)
		srun_say(transport_warnings->view->srun, "warning: %s: %s",
			 view_node_name(transport_warnings->view,
					call->from.address.node),
			 warning->text);
	transport_warnings->warned = true;
}

struct transport_warnings *transport_warnings_create(struct view *view,
						     struct step_end *step_end)
{
	struct transport_warnings *transport_warnings =
		mem_new(struct transport_warnings);

	transport_warnings->view = view;
	transport_warnings->step_end = step_end;
	rpc_serve(view->rpc, CALL_TROUBLE, on_trouble, transport_warnings);
	rpc_serve(view->rpc, CALL_WARNING, on_warning, transport_warnings);
	transport_warnings->gathering =
		timer_new(view->base, on_gathered, transport_warnings);
	return transport_warnings;
}

void transport_warnings_destroy(struct transport_warnings *transport_warnings)
{
	if (!transport_warnings)
		return;
	timer_free(transport_warnings->gathering);
	complaint_clear(&transport_warnings->fabric);
	complaint_clear(&transport_warnings->tcp);
	free(transport_warnings);
}
