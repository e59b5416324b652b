/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/silent_nodes.h"

#define CHECK_INTERVAL MILLISECONDS(250)

struct silent_nodes {
	struct view *view;
	struct step_end *step_end;
	/* By node; 0 unless it is watched. */
	usec_t *limits;
	struct timer *checker;
};

static void check(void *arg)
{
	struct silent_nodes *silent_nodes = arg;
	struct view *view = silent_nodes->view;

	for (uint32_t node = 0; view->links && node < view->job->node_count;
	     node++) {
		enum tcp_health health =
			silent_nodes->limits[node] ?
				links_health(view->links, node,
					     silent_nodes->limits[node]) :
				TCP_HEALTH_IDLE;

		if (health == TCP_HEALTH_SENDING) {
			timer_start(silent_nodes->checker, CHECK_INTERVAL);
			continue;
		}
		silent_nodes->limits[node] = 0;
		if (health != TCP_HEALTH_SILENT)
			continue;
		step_end_report_node(
			silent_nodes->step_end, EVENT_FAULT, node,
			"the node has stopped answering, while others wait for it: check its power and its network");
		step_end_lose_node(silent_nodes->step_end, node);
	}
}

void silent_nodes_watch(struct silent_nodes *silent_nodes, uint32_t node,
			usec_t limit)
{
	if (!view_is_listening(silent_nodes->view, node))
		return;
	silent_nodes->limits[node] = limit;
	timer_start(silent_nodes->checker, CHECK_INTERVAL);
}

struct silent_nodes *silent_nodes_create(struct view *view,
					 struct step_end *step_end)
{
	struct silent_nodes *silent_nodes = mem_new(struct silent_nodes);

	silent_nodes->view = view;
	silent_nodes->step_end = step_end;
	silent_nodes->limits = mem_alloc(view->job->node_count, sizeof(usec_t));
	silent_nodes->checker = timer_new(view->base, check, silent_nodes);
	return silent_nodes;
}

void silent_nodes_destroy(struct silent_nodes *silent_nodes)
{
	if (!silent_nodes)
		return;
	timer_free(silent_nodes->checker);
	free(silent_nodes->limits);
	free(silent_nodes);
}
