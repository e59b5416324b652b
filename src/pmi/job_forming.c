/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/job_forming.h"

#include "fence/rank_coll.h"
#include "util/timer.h"
#include "util/watch.h"

/* For the head's word on a job that did not form. Then its programs fail. */
#define WORD_WAIT SECONDS(3)

struct place {
	struct pmi_forming *forming;
	struct rank *rank;
	/* While a program waits here. */
	struct event *hangup;
	bool excused;
};

struct pmi_forming {
	struct node *node;
	const struct pmi_forming_ops *ops;
	void *arg;
	/* By local rank. */
	struct place *places;
	struct rank_coll *rank_coll;
	struct timer *word_wait;
	bool entered, word_due, alone;
};

static struct place *place_of(const struct pmi_forming *forming,
			      const struct rank *rank)
{
	return &forming->places[rank - forming->node->ranks];
}

static void dismiss(struct place *place, bool runs_alone)
{
	struct pmi_forming *forming = place->forming;

	if (!place->hangup)
		return;
	if (runs_alone)
		forming->ops->run_alone(forming->arg,
					event_get_fd(place->hangup));
	watch_close(&place->hangup);
	node_rank_parted(forming->node, place->rank, runs_alone);
}

static void dismiss_all(struct pmi_forming *forming, bool run_alone)
{
	forming->word_due = false;
	timer_stop(forming->word_wait);
	for (uint32_t i = 0; i < forming->node->rank_count; i++)
		dismiss(&forming->places[i], run_alone);
}

static void on_no_word(void *arg)
{
	dismiss_all(arg, false);
}

static void form_job(struct pmi_forming *forming)
{
	forming->ops->formed(forming->arg);
	for (uint32_t i = 0; i < forming->node->rank_count; i++) {
		struct place *place = &forming->places[i];
		int fd;

		if (!place->hangup)
			continue;
		fd = event_get_fd(place->hangup);
		event_free(place->hangup);
		place->hangup = NULL;
		forming->ops->admit(forming->arg, place->rank, fd);
	}
}

static void on_done(void *arg, const struct rank_coll_result *result)
{
	struct pmi_forming *forming = arg;

	forming->rank_coll = NULL;
	forming->entered = false;
	forming->word_due = result->status != STATUS_OK;
	if (forming->word_due)
		timer_start(forming->word_wait, WORD_WAIT);
	else
		form_job(forming);
}

static bool has_arrived(void *arg, uint32_t rank)
{
	const struct pmi_forming *forming = arg;

	return place_of(forming, node_rank(forming->node, rank))->hangup;
}

static void open_rank_coll(struct pmi_forming *forming)
{
	static const struct rank_coll_ops ops = { .done = on_done,
						  .has_arrived = has_arrived };
	const struct node *node = forming->node;
	struct member everyone = { node->job->nspace, RANK_ALL };
	struct proc_set proc_set;

	proc_set_init(&proc_set, node->job, PROC_SET_PMI_START, NULL, &everyone,
		      1);
	forming->rank_coll =
		rank_coll_open(node->rank_colls, &proc_set, 0, &ops, forming);
}

static void count_heads(struct pmi_forming *forming)
{
	uint32_t waiting = 0, missing = 0;

	if (forming->entered || forming->word_due)
		return;
	for (uint32_t i = 0; i < forming->node->rank_count; i++) {
		waiting += forming->places[i].hangup != NULL;
		missing += !forming->places[i].hangup &&
			   !forming->places[i].excused;
	}
	if (!waiting) {
		if (forming->rank_coll)
			rank_coll_drop(forming->rank_coll);
		forming->rank_coll = NULL;
		return;
	}
	if (!forming->rank_coll)
		open_rank_coll(forming);
	if ((forming->entered = !missing))
		rank_coll_enter(forming->rank_coll, NULL);
}

static void on_hangup(evutil_socket_t fd, short events, void *arg)
{
	struct place *place = arg;

	dismiss(place, false);
	count_heads(place->forming);
}

bool pmi_forming_add(struct pmi_forming *forming, struct rank *rank,
		     pid_t program, int fd)
{
	struct place *place = place_of(forming, rank);

	if (forming->alone || place->hangup || place->excused)
		return false;
	place->hangup = mem_check(event_new(forming->node->base, fd, EV_CLOSED,
					    on_hangup, place));
	event_add(place->hangup, NULL);
	node_rank_joined(forming->node, rank, program, true);
	count_heads(forming);
	return true;
}

void pmi_forming_excuse(struct pmi_forming *forming, const struct rank *rank)
{
	place_of(forming, rank)->excused = true;
	count_heads(forming);
}

void pmi_forming_run_alone(struct pmi_forming *forming, bool for_good)
{
	if (forming->alone)
		return;
	if (for_good) {
		forming->alone = true;
		/* Other nodes may have begun it, and sent us their part. */
		if (!forming->rank_coll)
			open_rank_coll(forming);
		rank_coll_fail(forming->rank_coll, STATUS_UNREACHABLE);
	}
	if (forming->word_due)
		dismiss_all(forming, true);
}

struct pmi_forming *pmi_forming_create(struct node *node,
				       const struct pmi_forming_ops *ops,
				       void *arg)
{
	struct pmi_forming *forming = mem_new(struct pmi_forming);

	*forming = (struct pmi_forming){
		.node = node,
		.ops = ops,
		.arg = arg,
		.places = mem_alloc(node->rank_count, sizeof(*forming->places)),
		.word_wait = timer_new(node->base, on_no_word, forming),
	};
	for (uint32_t i = 0; i < node->rank_count; i++)
		forming->places[i] = (struct place){ .forming = forming,
						     .rank = &node->ranks[i] };
	return forming;
}
