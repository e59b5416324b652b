/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/inquiry.h"

#include <string.h>

#include "coll/colls.h"
#include "common/builder.h"
#include "common/map.h"
#include "common/party.h"
#include "common/timer.h"
#include "head/needed.h"
#include "head/srun.h"
#include "head/verdict.h"

#define ANSWER_WAIT SECONDS(1)
/* With one notice and one verdict, a step gets at most five lines. */
#define FAILURES_TOLD_MAX 3
#define CANCELS_REMEMBERED_MAX 65536

struct absentee {
	uint32_t rank;
	enum absence absence;
};

struct inquiry {
	TAILQ_ENTRY(inquiry) entry;
	struct inquiries *inquiries;
	uint32_t number, seconds;
	enum stall_reason reason;
	struct party party;
	struct timer *deadline;

	/* By node. */
	bool *unanswered;
	uint32_t unanswered_count;
	uint32_t absent_count, named_count;
	struct absentee named[ABSENT_NAMED_MAX];
};

struct inquiries {
	struct head *head;
	struct needed *needed;
	TAILQ_HEAD(, inquiry) open;
	uint32_t last_number;
	/* By coll_id, as many nodes report the same one. */
	struct map cancelled;
	bool noticed, gone_told;
	unsigned failures_told;
};

static bool says_more(struct absentee a, struct absentee b)
{
	return a.absence != b.absence ? a.absence > b.absence : a.rank < b.rank;
}

/* Keeps the most telling few, in that order. */
static void name_absentee(struct inquiry *inquiry, struct absentee absentee)
{
	for (uint32_t i = 0; i < inquiry->named_count; i++) {
		if (says_more(absentee, inquiry->named[i])) {
			struct absentee displaced = inquiry->named[i];

			inquiry->named[i] = absentee;
			absentee = displaced;
		}
	}
	if (inquiry->named_count < ABSENT_NAMED_MAX)
		inquiry->named[inquiry->named_count++] = absentee;
}

static enum absence absence_of_node(const struct head *head, uint32_t node)
{
	if (head->node_states[node] == NODE_AWAITED)
		return ABSENCE_NO_AGENT;
	if (head->node_states[node] == NODE_JOINED)
		return ABSENCE_NO_ANSWER;
	return head->cut_short[node] ? ABSENCE_CUT_SHORT : ABSENCE_EXITED;
}

static void answer_for_node(struct inquiry *inquiry, uint32_t node)
{
	const struct head *head = inquiry->inquiries->head;
	enum absence absence = absence_of_node(head, node);
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(head->job, node, &count);

	for (uint32_t i = 0; i < count; i++) {
		if (party_has(&inquiry->party, ranks[i]) &&
		    head->process_states[ranks[i]] != PROCESS_DIED) {
			inquiry->absent_count++;
			name_absentee(inquiry,
				      (struct absentee){ ranks[i], absence });
		}
	}
}

static const char *absence_in_words(enum absence absence, enum party_kind kind)
{
	static const char *const words[ABSENCE_COUNT] = {
		[ABSENCE_UNCERTAIN] =
			"it, or another rank on its node, has not entered it",
		[ABSENCE_RUNNING] = "is running, but has not entered it",
		[ABSENCE_NO_INIT] = "has not called PMIx_Init",
		[ABSENCE_NOT_STARTED] = "has not been started",
		[ABSENCE_STOPPED] = "is stopped",
		[ABSENCE_FINALIZED] = "has finalised",
		[ABSENCE_EXITED] = "has exited",
		[ABSENCE_NO_AGENT] =
			"its node has not started the step, or cannot reach srun",
		[ABSENCE_NO_ANSWER] = "its node's agent does not answer",
		[ABSENCE_CUT_SHORT] =
			"its node left before others had taken its data",
	};

	return absence == ABSENCE_NO_INIT && kind == PARTY_PMI_BARRIER ?
		       "has not called PMI_Init" :
		       words[absence];
}

static char *list_absentees(const struct inquiry *inquiry)
{
	const struct head *head = inquiry->inquiries->head;
	const struct party *party = &inquiry->party;
	uint32_t rest = inquiry->absent_count - inquiry->named_count;
	struct writer out = { 0 };

	for (uint32_t i = 0; i < inquiry->named_count; i++) {
		const struct absentee *absentee = &inquiry->named[i];

		builder_add(&out, "%srank %u on %s (%s)", i ? ", " : "",
			    absentee->rank,
			    head_node_name(
				    head, head->job->rank_node[absentee->rank]),
			    absence_in_words(absentee->absence, party->kind));
	}
	if (rest)
		builder_add(&out, " and %u more rank%s", rest,
			    rest > 1 ? "s" : "");
	if (!inquiry->absent_count && party->other_count)
		builder_add(&out, "the ranks of %s%s", party->others[0],
			    party->other_count > 1 ? " or of other steps" : "");
	else if (!inquiry->absent_count)
		builder_add(
			&out,
			"the network, as every rank has entered it: try `srun pmix-fab check`");
	return builder_finish(&out);
}

static void tell(const struct inquiry *inquiry)
{
	struct srun *srun = inquiry->inquiries->head->srun;
	const char *kind = party_kind_name(inquiry->party.kind);
	char *whom = list_absentees(inquiry);

	if (inquiry->reason == STALL_TIMEOUT)
		srun_say(srun, "%s timed out after %u s: waiting for %s", kind,
			 inquiry->seconds, whom);
	else if (inquiry->reason == STALL_GONE && !inquiry->absent_count &&
		 inquiry->inquiries->head->death_count)
		srun_say(
			srun,
			"%s failed, as a member died meanwhile: the others can try again",
			kind);
	else if (inquiry->reason == STALL_GONE)
		srun_say(srun, "%s failed: waiting for %s", kind, whom);
	else if (inquiry->reason == STALL_TOO_BIG)
		srun_say(
			srun,
			"%s failed: its data would pass %zu MiB; put less, or leave it to direct modex",
			kind, COLL_RESULT_MAX >> 20);
	else if (inquiry->absent_count || inquiry->party.other_count)
		srun_say(srun, "%s is still open after %u s: waiting for %s",
			 kind, inquiry->seconds, whom);
	else /* It has completed meanwhile. */
		inquiry->inquiries->noticed = false;
	free(whom);
}

static void conclude(struct inquiry *inquiry)
{
	tell(inquiry);
	TAILQ_REMOVE(&inquiry->inquiries->open, inquiry, entry);
	timer_free(inquiry->deadline);
	party_free(&inquiry->party);
	free(inquiry->unanswered);
	free(inquiry);
}

static void on_deadline(void *arg)
{
	struct inquiry *inquiry = arg;
	const struct head *head = inquiry->inquiries->head;

	for (uint32_t node = 0; node < head->job->node_count; node++)
		if (inquiry->unanswered[node])
			answer_for_node(inquiry, node);
	conclude(inquiry);
}

/* Takes over the party. */
static void inquiry_open(struct inquiries *inquiries, struct inquiry *asked,
			 const uint32_t *nodes, uint32_t count)
{
	struct inquiry *inquiry = mem_copy(asked, sizeof(*asked));
	const struct head *head = inquiries->head;

	asked->party = (struct party){ 0 };
	inquiry->inquiries = inquiries;
	inquiry->unanswered = mem_alloc(head->job->node_count, sizeof(bool));
	for (uint32_t i = 0; i < count; i++) {
		if (head->node_states[nodes[i]] == NODE_JOINED) {
			inquiry->unanswered[nodes[i]] = true;
			inquiry->unanswered_count++;
		} else {
			answer_for_node(inquiry, nodes[i]);
		}
	}
	inquiry->deadline = timer_new(head->base, on_deadline, inquiry);
	timer_start(inquiry->deadline,
		    inquiry->unanswered_count ? ANSWER_WAIT : 0);
	TAILQ_INSERT_TAIL(&inquiries->open, inquiry, entry);
}

static void inquire(struct inquiries *inquiries, struct inquiry *asked,
		    uint32_t generation, bool explain)
{
	struct head *head = inquiries->head;
	uint32_t count, *nodes = party_nodes(&asked->party, head->job, &count);
	struct writer out = { 0 };
	struct blob *question;

	asked->number = ++inquiries->last_number;
	put_u32(&out, asked->number);
	put_u32(&out, asked->reason);
	party_encode(&asked->party, &out);
	put_u32(&out, generation);
	question = blob_from_writer(&out);
	for (uint32_t i = 0; i < count; i++)
		head_send(head, nodes[i], MESSAGE_INQUIRE, question);
	blob_unref(question);

	if (explain)
		inquiry_open(inquiries, asked, nodes, count);
	free(nodes);
}

static void cancel(struct inquiries *inquiries, struct inquiry *asked,
		   uint32_t generation)
{
	struct coll_id id = { .generation = generation };
	/* Nodes that come one by one each find that a rank has gone. */
	bool explain = inquiries->failures_told < FAILURES_TOLD_MAX &&
		       !(asked->reason == STALL_GONE && inquiries->gone_told);

	memcpy(id.name, asked->party.name, sizeof(id.name));
	if (inquiries->cancelled.count == CANCELS_REMEMBERED_MAX)
		map_clear(&inquiries->cancelled, NULL);
	if (map_put(&inquiries->cancelled, &id, sizeof(id), inquiries))
		return;
	needed_forget(inquiries->needed, &asked->party);
	inquiries->failures_told += explain;
	inquiries->gone_told |= asked->reason == STALL_GONE;
	inquire(inquiries, asked, generation, explain);
}

bool inquiries_take_stall(struct inquiries *inquiries, struct reader *in)
{
	struct head *head = inquiries->head;
	struct inquiry asked = { .reason = get_below(in, STALL_REASON_COUNT) };
	uint32_t generation;
	bool sound;

	asked.seconds = get_u32(in);
	party_decode(&asked.party, head->job, in);
	generation = get_u32(in);
	if ((sound = reader_done(in)))
		needed_check(inquiries->needed, &asked.party);

	if (!sound || verdict_is_made(head->verdict)) {
		/* The step is ending anyway. */
	} else if (asked.reason == STALL_SLOW) {
		needed_remember(inquiries->needed, &asked.party);
	} else if (asked.reason != STALL_NOTICE) {
		cancel(inquiries, &asked, generation);
	} else if (!inquiries->noticed) {
		inquiries->noticed = true;
		inquire(inquiries, &asked, generation, true);
	}
	party_free(&asked.party);
	return sound;
}

bool inquiries_take_answer(struct inquiries *inquiries, uint32_t node,
			   struct reader *in)
{
	const struct job *job = inquiries->head->job;
	uint32_t number = get_u32(in),
		 absent = get_below(in, job->rank_count + 1);
	uint32_t named = get_below(in, MIN(absent, ABSENT_NAMED_MAX) + 1);
	struct inquiry *inquiry;

	TAILQ_FOREACH (inquiry, &inquiries->open, entry)
		if (inquiry->number == number)
			break;
	if (!inquiry || !inquiry->unanswered[node])
		return !in->failed;

	inquiry->absent_count += absent;
	for (uint32_t i = 0; i < named; i++) {
		uint32_t rank = get_below(in, job->rank_count);

		name_absentee(inquiry,
			      (struct absentee){
				      rank, get_below(in, ABSENCE_COUNT) });
	}
	inquiry->unanswered[node] = false;
	if (!--inquiry->unanswered_count)
		conclude(inquiry);
	return reader_done(in);
}

bool inquiries_take_never_came(struct inquiries *inquiries, struct reader *in)
{
	for (uint32_t left = get_count(in, sizeof(uint32_t)); left; left--) {
		uint32_t rank = get_below(in, inquiries->head->job->rank_count);

		if (!in->failed)
			needed_never_came(inquiries->needed, rank);
	}
	return reader_done(in);
}

struct inquiries *inquiries_create(struct head *head)
{
	struct inquiries *inquiries = mem_new(struct inquiries);

	inquiries->head = head;
	inquiries->needed = needed_create(head);
	TAILQ_INIT(&inquiries->open);
	return inquiries;
}

bool inquiries_are_open(const struct inquiries *inquiries)
{
	return !TAILQ_EMPTY(&inquiries->open);
}

void inquiries_flush(struct inquiries *inquiries)
{
	struct inquiry *inquiry, *next;

	TAILQ_FOREACH_SAFE (inquiry, &inquiries->open, entry, next)
		on_deadline(inquiry);
}
