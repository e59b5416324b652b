/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/trouble.h"

#include "common/timer.h"
#include "head/node_set.h"
#include "head/srun.h"
#include "head/verdict.h"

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

struct troubles {
	struct head *head;
	struct complaint fabric, tcp;
	struct timer *gathering;
	bool warned;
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

static void tell(struct head *head, struct complaint *complaint,
		 const char *instead)
{
	char *text;

	if (!complaint->why || complaint->told ||
	    verdict_is_made(head->verdict))
		return;
	complaint->told = true;
	text = describe(complaint, head->job);
	if (complaint->fatal)
		verdict_report(
			head->verdict,
			(struct charge){ .incident.event = EVENT_IMPAIRED,
					 .node = complaint->first_reporter,
					 .exit_code = EXIT_FAILURE },
			"%s. The transport `fabric` allows no fallback; `auto` does",
			text);
	else
		srun_say(head->srun, "warning: %s. %s", text, instead);
	free(text);
}

void troubles_flush(struct troubles *troubles)
{
	tell(troubles->head, &troubles->fabric, "Using TCP instead");
	tell(troubles->head, &troubles->tcp, "Relaying through srun instead");
}

static void on_gathered(void *arg)
{
	troubles_flush(arg);
}

struct troubles *troubles_create(struct head *head)
{
	struct troubles *troubles = mem_new(struct troubles);

	troubles->head = head;
	troubles->gathering = timer_new(head->base, on_gathered, troubles);
	return troubles;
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
		complaint->first_reporter = node;
	}
	if (kind != complaint->kind)
		return;
	node_set_add(&complaint->reporters, job, node);
	node_set_add(&complaint->peers, job, peer);
}

bool troubles_take(struct troubles *troubles, uint32_t node, struct reader *in)
{
	struct head *head = troubles->head;
	enum link_trouble kind = get_below(in, LINK_TROUBLE_FATAL + 1);
	bool fatal = get_u8(in);
	uint32_t peer = get_u32(in);
	const char *why = get_text(in);
	struct complaint *complaint = kind == LINK_TROUBLE_TCP_PEER ?
					      &troubles->tcp :
					      &troubles->fabric;

	if (!reader_done(in))
		return false;
	if (kind == LINK_TROUBLE_FATAL) {
		verdict_report_node(head->verdict, EVENT_IMPAIRED, node, why);
	} else if (peer < head->job->node_count) {
		add(complaint, head->job, kind, node, peer, why);
		complaint->fatal |= fatal;
		complaint->told &= !fatal;
		timer_start(troubles->gathering,
			    kind == LINK_TROUBLE_NO_FABRIC && !fatal ?
				    NO_FABRIC_GATHER_WAIT :
				    GATHER_WAIT);
	}
	return true;
}

bool troubles_take_warning(struct troubles *troubles, uint32_t node,
			   struct reader *in)
{
	const char *text = get_text(in);

	if (!reader_done(in))
		return false;
	if (!troubles->warned)
		srun_say(troubles->head->srun, "warning: %s: %s",
			 head_node_name(troubles->head, node), text);
	troubles->warned = true;
	return true;
}
