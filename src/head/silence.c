/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/silence.h"

#define CHECK_INTERVAL MILLISECONDS(250)

struct silence {
	struct view *view;
	struct verdict *verdict;
	/* By node; 0 unless it is watched. */
	usec_t *limits;
	struct timer *checker;
};

static void check(void *arg)
{
	struct silence *silence = arg;
	struct view *view = silence->view;

	for (uint32_t node = 0; view->links && node < view->job->node_count;
	     node++) {
		enum tcp_health health =
			silence->limits[node] ?
				links_health(view->links, node,
					     silence->limits[node]) :
				TCP_HEALTH_IDLE;

		if (health == TCP_HEALTH_SENDING) {
			timer_start(silence->checker, CHECK_INTERVAL);
			continue;
		}
		silence->limits[node] = 0;
		if (health != TCP_HEALTH_SILENT)
			continue;
		verdict_report_node(
			silence->verdict, EVENT_FAULT, node,
			"the node has stopped answering, while others wait for it: check its power and its network");
		verdict_lose_node(silence->verdict, node);
	}
}

void silence_watch(struct silence *silence, uint32_t node, usec_t limit)
{
	if (!view_is_listening(silence->view, node))
		return;
	silence->limits[node] = limit;
	timer_start(silence->checker, CHECK_INTERVAL);
}

struct silence *silence_create(struct view *view, struct verdict *verdict)
{
	struct silence *silence = mem_new(struct silence);

	silence->view = view;
	silence->verdict = verdict;
	silence->limits = mem_alloc(view->job->node_count, sizeof(usec_t));
	silence->checker = timer_new(view->base, check, silence);
	return silence;
}

void silence_destroy(struct silence *silence)
{
	if (!silence)
		return;
	timer_free(silence->checker);
	free(silence->limits);
	free(silence);
}
