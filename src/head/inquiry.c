/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/inquiry.h"

#include <string.h>

#include "coll/colls.h"
#include "common/map.h"
#include "common/timer.h"
#include "head/absentees.h"
#include "head/needed.h"
#include "head/silence.h"
#include "head/srun.h"
#include "head/verdict.h"

#define ANSWER_WAIT SECONDS(1)
/* With one notice and one verdict, a step gets at most five lines. */
#define FAILURES_TOLD_MAX 3
#define CANCELS_REMEMBERED_MAX 65536
/* More than an MPI_Init has. */
#define START_UP_FENCES 5

struct inquiry {
	TAILQ_ENTRY(inquiry) entry;
	struct inquiries *inquiries;
	uint32_t number, seconds, generation;
	/* The caller chose the timeout; the user has heard enough. */
	bool callers_timeout, quiet;
	enum stall_reason reason;
	struct party party;
	struct timer *deadline;

	/* By node. */
	bool *unanswered;
	uint32_t unanswered_count;
	struct absentees absent;
};

struct inquiries {
	struct head *head;
	TAILQ_HEAD(, inquiry) open;
	uint32_t last_number;
	/* By coll_id, as many nodes report the same one. */
	struct map cancelled;
	bool noticed, gone_told;
	unsigned failures_told;
	usec_t listened_at;
	/* A rank that missed the job's first fences, and a generation past
	 * them. */
	uint32_t late_rank, start_up_end;
};

/* NULL if there is nothing to say. The caller frees it. */
static char *describe(const struct inquiry *inquiry)
{
	const struct head *head = inquiry->inquiries->head;
	const char *kind = party_kind_name(inquiry->party.kind);
	char *whom = absentees_format(&inquiry->absent, head, &inquiry->party);
	char *text = NULL;

	if (inquiry->reason == STALL_TIMEOUT)
		text = mem_printf("%s timed out after %u s: waiting for %s",
				  kind, inquiry->seconds, whom);
	else if (inquiry->reason == STALL_GONE && !inquiry->absent.count &&
		 head->death_count)
		text = mem_printf(
			"%s failed, as a member died meanwhile: the others can try again",
			kind);
	else if (inquiry->reason == STALL_GONE)
		text = mem_printf("%s failed: waiting for %s", kind, whom);
	else if (inquiry->reason == STALL_TOO_BIG)
		text = mem_printf(
			"%s failed: its data would pass %zu MiB; put less, or leave it to direct modex",
			kind, COLL_RESULT_MAX >> 20);
	else if (inquiry->absent.count || inquiry->party.other_count)
		text = mem_printf("%s is still open after %u s: waiting for %s",
				  kind, inquiry->seconds, whom);
	free(whom);
	return text;
}

static void tell(const struct inquiry *inquiry, const char *outcome)
{
	struct inquiries *inquiries = inquiry->inquiries;
	struct head *head = inquiries->head;
	char *text = describe(inquiry);

	if (!text) /* It has completed meanwhile. */
		inquiries->noticed = false;
	else if (!inquiry->quiet)
		srun_say(head->srun, "%s%s", text, outcome);
	if (text && inquiry->reason >= STALL_TIMEOUT)
		head_trace(head,
			   inquiry->absent.count ?
				   head->job->rank_node[inquiry->absent.named
								->rank] :
				   NODE_HEAD,
			   text);
	free(text);
}

static bool is_missing(const struct inquiry *inquiry, enum absence least,
		       enum absence most)
{
	return inquiry->absent.count &&
	       inquiry->absent.named->absence >= least &&
	       inquiry->absent.named->absence <= most;
}

/* Open MPI goes on past a failed fence, and is then a fence ahead for good. */
static bool is_out_of_step(const struct inquiry *inquiry)
{
	struct inquiries *inquiries = inquiry->inquiries;

	if (inquiry->party.kind != PARTY_FENCE || inquiry->party.ranks)
		return false;
	if (is_missing(inquiry, ABSENCE_NO_INIT, ABSENCE_NOT_STARTED) ||
	    is_missing(inquiry, ABSENCE_NO_AGENT, ABSENCE_NO_AGENT)) {
		inquiries->late_rank = inquiry->absent.named->rank;
		inquiries->start_up_end = inquiry->generation + START_UP_FENCES;
		return false;
	}
	return inquiry->generation < inquiries->start_up_end &&
	       is_missing(inquiry, ABSENCE_UNCERTAIN, ABSENCE_RUNNING);
}

static void conclude_timeout(const struct inquiry *inquiry)
{
	struct head *head = inquiry->inquiries->head;
	struct writer out = { 0 };

	for (uint32_t node = 0; node < head->job->node_count; node++)
		if (inquiry->unanswered[node])
			silence_watch(head->silence, node, SILENCE_WHEN_NEEDED);

	if (is_out_of_step(inquiry)) {
		uint32_t rank = inquiry->inquiries->late_rank;
		uint32_t node = head->job->rank_node[rank];

		verdict_report(
			head->verdict,
			(struct charge){ .incident.event = EVENT_FAULT,
					 .node = node,
					 .exit_code = EXIT_FAILURE },
			"ending the step, as rank %u on %s started too late, and the others have gone on without it: raise SLURM_PMIX_TIMEOUT",
			rank, head_node_name(head, node));
	} else if (inquiry->party.kind == PARTY_PMI_START &&
		   inquiry->absent.count == head->job->rank_count - 1 &&
		   !is_missing(inquiry, ABSENCE_NO_AGENT, ABSENCE_CUT_SHORT)) {
		tell(inquiry, "; the one program that came runs by itself");
		put_u8(&out, false);
		head_broadcast(head, MESSAGE_RUN_ALONE, &out);
	} else {
		tell(inquiry, "");
	}
}

/* NOLINTBEGIN(misc-no-recursion): what a cancel asks leads to no other */

static void cancel(struct inquiries *inquiries, struct inquiry *asked);

static void conclude(struct inquiry *inquiry)
{
	struct inquiries *inquiries = inquiry->inquiries;
	const struct head *head = inquiries->head;
	bool exited = is_missing(inquiry, ABSENCE_EXITED, ABSENCE_EXITED);

	/* First, since a verdict concludes all that are listed. */
	TAILQ_REMOVE(&inquiries->open, inquiry, entry);
	if (inquiry->reason < STALL_TIMEOUT && exited &&
	    !head->step->settings.number[SETTING_RECOVERY]) {
		inquiry->reason = STALL_GONE;
		cancel(inquiries, inquiry);
	} else if (inquiry->reason == STALL_TIMEOUT &&
		   !inquiry->callers_timeout) {
		conclude_timeout(inquiry);
	} else if (inquiry->reason == STALL_GONE && exited &&
		   inquiry->party.kind == PARTY_PMI_START) {
		needed_muster_failed(head->needed, inquiry->absent.named->rank);
	} else if (inquiry->reason != STALL_SLOW) {
		tell(inquiry, "");
	}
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
			absentees_add_node(&inquiry->absent, head,
					   &inquiry->party, node);
	conclude(inquiry);
}

/* Returns the nodes that were asked, for the caller to free. */
static uint32_t *ask(struct inquiries *inquiries, struct inquiry *asked,
		     uint32_t *count)
{
	struct head *head = inquiries->head;
	uint32_t *nodes = party_nodes(&asked->party, head->job, count);
	struct writer out = { 0 };
	struct blob *question;

	asked->number = ++inquiries->last_number;
	put_u32(&out, asked->number);
	put_u32(&out, asked->reason);
	party_encode(&asked->party, &out);
	put_u32(&out, asked->generation);
	question = blob_from_writer(&out);
	for (uint32_t i = 0; i < *count; i++)
		head_send(head, nodes[i], MESSAGE_INQUIRE, question);
	blob_unref(question);
	return nodes;
}

/* Takes over the party. */
static void inquire(struct inquiries *inquiries, struct inquiry *asked)
{
	uint32_t count, *nodes = ask(inquiries, asked, &count);
	struct inquiry *inquiry = mem_copy(asked, sizeof(*asked));
	const struct head *head = inquiries->head;

	asked->party = (struct party){ 0 };
	inquiry->inquiries = inquiries;
	inquiry->absent = (struct absentees){ 0 };
	inquiry->unanswered = mem_alloc(head->job->node_count, sizeof(bool));
	inquiry->unanswered_count = 0;
	for (uint32_t i = 0; i < count; i++) {
		if (head->nodes[nodes[i]].state == NODE_JOINED) {
			inquiry->unanswered[nodes[i]] = true;
			inquiry->unanswered_count++;
		} else {
			absentees_add_node(&inquiry->absent, head,
					   &inquiry->party, nodes[i]);
		}
	}
	inquiry->deadline = timer_new(head->base, on_deadline, inquiry);
	timer_start(inquiry->deadline,
		    inquiry->unanswered_count ? ANSWER_WAIT : 0);
	TAILQ_INSERT_TAIL(&inquiries->open, inquiry, entry);
	free(nodes);
}

static void cancel(struct inquiries *inquiries, struct inquiry *asked)
{
	struct coll_id id = { .generation = asked->generation };

	memcpy(id.name, asked->party.name, sizeof(id.name));
	if (inquiries->cancelled.count == CANCELS_REMEMBERED_MAX)
		map_clear(&inquiries->cancelled, NULL);
	if (map_put(&inquiries->cancelled, &id, sizeof(id), inquiries))
		return;
	needed_forget(inquiries->head->needed, &asked->party);
	/* Nodes that come one by one each find that a rank has gone. */
	asked->quiet = inquiries->failures_told == FAILURES_TOLD_MAX ||
		       (asked->reason == STALL_GONE && inquiries->gone_told) ||
		       verdict_is_near(inquiries->head->verdict);
	inquiries->failures_told += !asked->quiet;
	inquiries->gone_told |= asked->reason == STALL_GONE;
	inquire(inquiries, asked);
}

/* NOLINTEND(misc-no-recursion) */

/* The question is only something for the nodes' kernels to acknowledge. */
static void listen_for_silence(struct inquiries *inquiries,
			       struct inquiry *asked)
{
	const struct head *head = inquiries->head;
	usec_t limit = SECONDS(head->step->settings.number[SETTING_SILENCE]);
	uint32_t count, *nodes;

	/* Each of the job's nodes asks for it. */
	if (!asked->party.ranks) {
		if (clock_now() < inquiries->listened_at + limit / 4)
			return;
		inquiries->listened_at = clock_now();
	}
	nodes = ask(inquiries, asked, &count);
	for (uint32_t i = 0; i < count; i++)
		silence_watch(head->silence, nodes[i], limit);
	free(nodes);
}

/* Its node may have no other member, which would find that out. */
static bool has_dead_member(const struct head *head, const struct party *party)
{
	for (uint32_t i = 0; party->ranks && i < party->rank_count; i++)
		if (head->process_states[party->ranks[i]] == PROCESS_DIED)
			return true;
	return false;
}

static void take_stall(struct inquiries *inquiries, struct inquiry *asked)
{
	struct head *head = inquiries->head;

	/* A collective can outlive its ranks. */
	if (head->idle_count == head->job->node_count)
		return;
	if (asked->reason >= STALL_TIMEOUT) {
		cancel(inquiries, asked);
	} else if (asked->reason == STALL_SILENCE) {
		listen_for_silence(inquiries, asked);
	} else if (asked->reason == STALL_SLOW) {
		if (has_dead_member(head, &asked->party))
			inquire(inquiries, asked);
		else
			needed_remember(head->needed, &asked->party);
	} else if (!inquiries->noticed && !verdict_is_near(head->verdict)) {
		inquiries->noticed = true;
		inquire(inquiries, asked);
	}
}

bool inquiries_take_stall(struct inquiries *inquiries, struct reader *in)
{
	struct head *head = inquiries->head;
	struct inquiry asked = { .reason = get_below(in, STALL_REASON_COUNT) };
	bool sound;

	asked.seconds = get_u32(in);
	asked.callers_timeout = get_u8(in);
	party_decode(&asked.party, head->job, in);
	asked.generation = get_u32(in);
	if ((sound = reader_done(in)))
		needed_check(head->needed, &asked.party);
	if (sound && !verdict_is_made(head->verdict))
		take_stall(inquiries, &asked);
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

	inquiry->absent.count += absent;
	for (uint32_t i = 0; i < named; i++) {
		uint32_t rank = get_below(in, job->rank_count);

		absentees_name(&inquiry->absent,
			       (struct absentee){
				       rank, get_below(in, ABSENCE_COUNT) });
	}
	inquiry->unanswered[node] = false;
	if (!--inquiry->unanswered_count)
		conclude(inquiry);
	return reader_done(in);
}

struct inquiries *inquiries_create(struct head *head)
{
	struct inquiries *inquiries = mem_new(struct inquiries);

	inquiries->head = head;
	TAILQ_INIT(&inquiries->open);
	return inquiries;
}

void inquiries_flush(struct inquiries *inquiries)
{
	while (!TAILQ_EMPTY(&inquiries->open))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		on_deadline(TAILQ_FIRST(&inquiries->open));
}
