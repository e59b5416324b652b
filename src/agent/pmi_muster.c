/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/pmi_muster.h"

#include "node/meeting.h"
#include "util/timer.h"
#include "util/watch.h"

/* For the head's word on a job that did not form. Then its programs fail. */
#define WORD_WAIT SECONDS(3)

struct place {
	struct pmi_muster *muster;
	struct rank *rank;
	/* While a program waits here. */
	struct event *hangup;
	bool excused;
};

struct pmi_muster {
	struct node *node;
	const struct pmi_muster_ops *ops;
	void *arg;
	/* By local rank. */
	struct place *places;
	struct meeting *meeting;
	struct timer *word_wait;
	bool entered, word_due, alone;
};

static struct place *place_of(const struct pmi_muster *muster,
			      const struct rank *rank)
{
	return &muster->places[rank - muster->node->ranks];
}

static void dismiss(struct place *place, bool runs_alone)
{
	struct pmi_muster *muster = place->muster;

	if (!place->hangup)
		return;
	if (runs_alone)
		muster->ops->run_alone(muster->arg,
				       event_get_fd(place->hangup));
	watch_close(&place->hangup);
	node_rank_parted(muster->node, place->rank, runs_alone);
}

static void dismiss_all(struct pmi_muster *muster, bool run_alone)
{
	muster->word_due = false;
	timer_stop(muster->word_wait);
	for (uint32_t i = 0; i < muster->node->rank_count; i++)
		dismiss(&muster->places[i], run_alone);
}

static void on_no_word(void *arg)
{
	dismiss_all(arg, false);
}

static void form_job(struct pmi_muster *muster)
{
	muster->ops->formed(muster->arg);
	for (uint32_t i = 0; i < muster->node->rank_count; i++) {
		struct place *place = &muster->places[i];
		int fd;

		if (!place->hangup)
			continue;
		fd = event_get_fd(place->hangup);
		event_free(place->hangup);
		place->hangup = NULL;
		muster->ops->admit(muster->arg, place->rank, fd);
	}
}

static void on_done(void *arg, const struct meeting_result *result)
{
	struct pmi_muster *muster = arg;

	muster->meeting = NULL;
	muster->entered = false;
	muster->word_due = result->status != STATUS_OK;
	if (muster->word_due)
		timer_start(muster->word_wait, WORD_WAIT);
	else
		form_job(muster);
}

static bool has_arrived(void *arg, uint32_t rank)
{
	const struct pmi_muster *muster = arg;

	return place_of(muster, node_rank(muster->node, rank))->hangup;
}

static void open_meeting(struct pmi_muster *muster)
{
	static const struct meeting_ops ops = { .done = on_done,
						.has_arrived = has_arrived };
	const struct node *node = muster->node;
	struct member everyone = { node->job->nspace, RANK_ALL };
	struct party party;

	party_init(&party, node->job, PARTY_PMI_START, NULL, &everyone, 1);
	muster->meeting = meeting_open(node->meetings, &party, 0, &ops, muster);
}

static void count_heads(struct pmi_muster *muster)
{
	uint32_t waiting = 0, missing = 0;

	if (muster->entered || muster->word_due)
		return;
	for (uint32_t i = 0; i < muster->node->rank_count; i++) {
		waiting += muster->places[i].hangup != NULL;
		missing +=
			!muster->places[i].hangup && !muster->places[i].excused;
	}
	if (!waiting) {
		if (muster->meeting)
			meeting_drop(muster->meeting);
		muster->meeting = NULL;
		return;
	}
	if (!muster->meeting)
		open_meeting(muster);
	if ((muster->entered = !missing))
		meeting_enter(muster->meeting, NULL);
}

static void on_hangup(evutil_socket_t fd, short events, void *arg)
{
	struct place *place = arg;

	dismiss(place, false);
	count_heads(place->muster);
}

bool pmi_muster_add(struct pmi_muster *muster, struct rank *rank, pid_t program,
		    int fd)
{
	struct place *place = place_of(muster, rank);

	if (muster->alone || place->hangup || place->excused)
		return false;
	place->hangup = mem_check(
		event_new(muster->node->base, fd, EV_CLOSED, on_hangup, place));
	event_add(place->hangup, NULL);
	node_rank_joined(muster->node, rank, program, true);
	count_heads(muster);
	return true;
}

void pmi_muster_excuse(struct pmi_muster *muster, const struct rank *rank)
{
	place_of(muster, rank)->excused = true;
	count_heads(muster);
}

void pmi_muster_run_alone(struct pmi_muster *muster, bool for_good)
{
	if (muster->alone)
		return;
	if (for_good) {
		muster->alone = true;
		/* Other nodes may have begun it, and sent us their part. */
		if (!muster->meeting)
			open_meeting(muster);
		meeting_fail(muster->meeting, STATUS_UNREACHABLE);
	}
	if (muster->word_due)
		dismiss_all(muster, true);
}

struct pmi_muster *pmi_muster_create(struct node *node,
				     const struct pmi_muster_ops *ops,
				     void *arg)
{
	struct pmi_muster *muster = mem_new(struct pmi_muster);

	*muster = (struct pmi_muster){
		.node = node,
		.ops = ops,
		.arg = arg,
		.places = mem_alloc(node->rank_count, sizeof(*muster->places)),
		.word_wait = timer_new(node->base, on_no_word, muster),
	};
	for (uint32_t i = 0; i < node->rank_count; i++)
		muster->places[i] = (struct place){ .muster = muster,
						    .rank = &node->ranks[i] };
	return muster;
}
