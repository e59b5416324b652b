/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/silence.h"

#include "common/timer.h"
#include "head/verdict.h"

#define CHECK_INTERVAL MILLISECONDS(250)

struct silence {
	struct head *head;
	/* By node; 0 unless it is watched. */
	usec_t *limits;
	struct timer *checker;
};

static void check(void *arg)
{
	struct silence *silence = arg;
	struct head *head = silence->head;

	for (uint32_t node = 0; head->links && node < head->job->node_count;
	     node++) {
		enum tcp_health health =
			silence->limits[node] ?
				links_health(head->links, node,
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
			head->verdict, EVENT_FAULT, node,
			"the node has stopped answering, while others wait for it: check its power and its network");
		head_node_lost(head, node);
	}
}

void silence_watch(struct silence *silence, uint32_t node, usec_t limit)
{
	const struct head_node *watched = &silence->head->nodes[node];

	if (watched->state != NODE_JOINED || watched->lost)
		return;
	silence->limits[node] = limit;
	timer_start(silence->checker, CHECK_INTERVAL);
}

struct silence *silence_create(struct head *head)
{
	struct silence *silence = mem_new(struct silence);

	silence->head = head;
	silence->limits = mem_alloc(head->job->node_count, sizeof(usec_t));
	silence->checker = timer_new(head->base, check, silence);
	return silence;
}
