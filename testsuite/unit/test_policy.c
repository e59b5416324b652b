/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When the head ends a step, and when an agent ends its tasks. */
#include <signal.h>
#include <sys/wait.h>

#include "agent/policy.h"
#include "failure/step_policy.h"
#include "unit.h"
#include "util/macros.h"

/* clang-format off */
#define EXITS(code, flags) { EVENT_RANK_DIED, W_EXITCODE(code, 0), flags }
#define DIES(signal, flags) { EVENT_RANK_DIED, signal, flags }
#define VANISHES { EVENT_RANK_DIED, WAIT_STATUS_UNKNOWN, EXIT_WRAPPED }
#define ON(name) { .event = EVENT_##name }
#define WAITING .in_use = true, .others_wait = true
#define END (STEP_SAY | STEP_SET_CODE | STEP_END_FAMILY | STEP_TERMINATE)
#define SPARE (STEP_SPARE | STEP_END_FAMILY)
#define TELL (STEP_TELL_SURVIVORS | STEP_TELL_USER)

static const struct {
	enum step_state state;
	struct incident incident;
	struct step_facts facts;
	struct step_decision expected;
} step_rows[] = {
	/* A crash ends a step whose other ranks may wait, and no other. */
	{ STEP_RUNNING, DIES(SIGSEGV, 0), { WAITING }, { STEP_FAILING, STEP_HOLD } },
	{ STEP_RUNNING, EXITS(5, 0), { WAITING }, { STEP_FAILING, STEP_HOLD } },
	{ STEP_RUNNING, DIES(SIGKILL, 0), { WAITING }, { STEP_FAILING, STEP_HOLD } },
	{ STEP_FAILING, ON(CHANGE), { WAITING }, { STEP_FAILING, 0 } },
	{ STEP_FAILING, ON(TIME_UP), { WAITING }, { STEP_ENDING, END } },
	{ STEP_FAILING, ON(CHANGE), { 0 }, { STEP_RUNNING, SPARE | STEP_SAY } },
	{ STEP_FAILING, ON(CHANGE), { .wrapped = true }, { STEP_RUNNING, SPARE } },
	/* The first cause is named. */
	{ STEP_FAILING, EXITS(1, 0), { WAITING }, { STEP_FAILING, 0 } },
	{ STEP_FAILING, ON(RANK_ABORTED), { WAITING }, { STEP_FAILING, 0 } },
	{ STEP_ABORTING, DIES(SIGSEGV, 0), { WAITING }, { STEP_FAILING, STEP_HOLD } },
	{ STEP_ABORTING, ON(TIME_UP), { WAITING }, { STEP_ENDING, END } },
	{ STEP_FAILING, ON(CHANGE), { .code_hidden = true }, { STEP_RUNNING, SPARE | STEP_SAY | STEP_SET_CODE } },
	/* Exit code 0 never ends it. */
	{ STEP_RUNNING, EXITS(0, 0), { WAITING }, { STEP_SHORT, STEP_HOLD } },
	{ STEP_SHORT, ON(TIME_UP), { WAITING }, { STEP_RUNNING, STEP_WARN } },
	{ STEP_SHORT, ON(FINISHED), { 0 }, { STEP_RUNNING, 0 } },
	/* An unknown status might be either. */
	{ STEP_RUNNING, VANISHES, { WAITING }, { STEP_DOUBTFUL, STEP_HOLD } },
	{ STEP_DOUBTFUL, ON(TIME_UP), { WAITING, .node_runs = true }, { STEP_ENDING, END } },
	{ STEP_DOUBTFUL, ON(TIME_UP), { WAITING }, { STEP_SUSPECT, STEP_WARN } },
	{ STEP_SUSPECT, ON(TIME_UP), { WAITING }, { STEP_ENDING, END } },
	{ STEP_SUSPECT, ON(CHANGE), { 0 }, { STEP_RUNNING, STEP_SPARE } },
	/* Under scancel and srun -K, nobody is blamed or hurried. */
	{ STEP_RUNNING, DIES(SIGTERM, EXIT_SIGNALLED), { WAITING }, { STEP_SIGNALLED, STEP_HOLD } },
	{ STEP_RUNNING, EXITS(1, EXIT_SIGNALLED), { WAITING }, { STEP_SIGNALLED, STEP_HOLD } },
	{ STEP_RUNNING, DIES(SIGKILL, EXIT_SIGNALLED), { WAITING }, { STEP_HIT, STEP_HOLD } },
	{ STEP_RUNNING, DIES(SIGTERM, 0), { WAITING, .bad_exit = true }, { STEP_SIGNALLED, STEP_HOLD } },
	{ STEP_ABORTING, DIES(SIGTERM, 0), { WAITING }, { STEP_HIT, STEP_HOLD } },
	{ STEP_HIT, ON(TIME_UP), { WAITING, .bad_exit = true }, { STEP_SIGNALLED, 0 } },
	{ STEP_SIGNALLED, ON(RANK_ABORTED), { WAITING }, { STEP_SIGNALLED, STEP_SPARE } },
	{ STEP_SIGNALLED, ON(CHANGE), { 0 }, { STEP_RUNNING, SPARE } },
	{ STEP_RUNNING, ON(FINISHED), { .cancelled = true }, { STEP_RUNNING, STEP_END_FAMILY } },
	/* But a signal is no licence to hang. */
	{ STEP_RUNNING, DIES(SIGSEGV, EXIT_SIGNALLED), { WAITING }, { STEP_FAILING, STEP_HOLD } },
	{ STEP_HIT, ON(TIME_UP), { WAITING }, { STEP_ENDING, END } },
	{ STEP_SIGNALLED, ON(TIME_UP), { WAITING }, { STEP_ENDING, END } },
	/* What a step does not use cannot end it. */
	{ STEP_RUNNING, ON(IMPAIRED), { .others_wait = true }, { STEP_IMPAIRED, STEP_HOLD } },
	{ STEP_RUNNING, ON(UNSERVED), { .others_wait = true }, { STEP_IMPAIRED, STEP_HOLD } },
	{ STEP_RUNNING, ON(UNSERVED), { WAITING }, { STEP_BROKEN, STEP_HOLD } },
	{ STEP_RUNNING, ON(UNSERVED), { .spawned = true }, { STEP_BROKEN, STEP_HOLD } },
	{ STEP_IMPAIRED, ON(TIME_UP), { .others_wait = true }, { STEP_IMPAIRED, STEP_WARN } },
	{ STEP_IMPAIRED, ON(FINISHED), { 0 }, { STEP_RUNNING, STEP_WARN } },
	{ STEP_IMPAIRED, ON(CHANGE), { WAITING }, { STEP_BROKEN, 0 } },
	{ STEP_BROKEN, ON(CHANGE), { 0 }, { STEP_BROKEN, 0 } },
	{ STEP_BROKEN, ON(FINISHED), { 0 }, { STEP_OVER, STEP_SAY | STEP_SET_CODE | STEP_END_FAMILY } },
	/* Recovery. */
	{ STEP_RUNNING, DIES(SIGKILL, 0), { WAITING, .recovery = true }, { STEP_RUNNING, TELL } },
	{ STEP_RUNNING, DIES(SIGTERM, EXIT_SIGNALLED), { WAITING, .recovery = true }, { STEP_RUNNING, STEP_TELL_SURVIVORS } },
	{ STEP_RUNNING, ON(NODE_GONE), { WAITING, .recovery = true }, { STEP_RUNNING, STEP_BAN } },
	{ STEP_RUNNING, ON(NODE_GONE), { WAITING }, { STEP_RUNNING, 0 } },
	{ STEP_ENDING, ON(NODE_GONE), { WAITING, .recovery = true }, { STEP_ENDING, 0 } },
	{ STEP_RUNNING, ON(CHILD_FAILED), { WAITING, .recovery = true }, { STEP_RUNNING, 0 } },
	{ STEP_RUNNING, ON(RANK_MISSED), { WAITING, .recovery = true }, { STEP_FAILING, STEP_HOLD } },
	{ STEP_RUNNING, ON(RANK_ABORTED), { WAITING, .recovery = true }, { STEP_ABORTING, STEP_HOLD } },
	/* SIGTERM, KillWait, SIGKILL; a lost node is not waited for, but the others are. */
	{ STEP_ENDING, ON(CHANGE), { .any_lost = true }, { STEP_ENDING, 0 } },
	{ STEP_ENDING, ON(TIME_UP), { 0 }, { STEP_KILLED, STEP_KILL } },
	{ STEP_ENDING, ON(CHANGE), { .any_lost = true, .only_lost_left = true }, { STEP_OVER, STEP_ABANDON } },
	{ STEP_KILLED, ON(CHANGE), { .any_lost = true }, { STEP_OVER, STEP_ABANDON } },
	{ STEP_RUNNING, ON(CHANGE), { .any_lost = true, .only_lost_left = true }, { STEP_RUNNING, 0 } },
	{ STEP_RUNNING, ON(SRUN_GONE), { WAITING }, { STEP_OVER, STEP_END_FAMILY } },
};

#define END_TASKS (AGENT_SAY | AGENT_TERMINATE | AGENT_RELEASE)

static const struct {
	enum agent_state state;
	enum agent_event event;
	struct agent_facts facts;
	struct agent_decision expected;
} agent_rows[] = {
	{ AGENT_SERVING, AGENT_RANK_DIED, { 0 }, { AGENT_REPORTED, AGENT_WATCH_HEAD } },
	{ AGENT_SERVING, AGENT_RANK_DIED, { .recovery = true }, { AGENT_SERVING, 0 } },
	{ AGENT_REPORTED, AGENT_TOLD_TO_SPARE, { 0 }, { AGENT_SERVING, AGENT_RELEASE } },
	{ AGENT_REPORTED, AGENT_TOLD_TO_END, { 0 }, { AGENT_STEP_ENDING, 0 } },
	{ AGENT_STEP_ENDING, AGENT_TOLD_TO_SPARE, { 0 }, { AGENT_STEP_ENDING, 0 } },
	{ AGENT_STEP_ENDING, AGENT_TIME_UP, { 0 }, { AGENT_TERMINATED, AGENT_TERMINATE_IF_SPARED | AGENT_RELEASE } },
	{ AGENT_TERMINATED, AGENT_TIME_UP, { 0 }, { AGENT_KILLED, AGENT_KILL } },
	/* Tasks that have no need of the agent go on without it. */
	{ AGENT_SERVING, AGENT_NODE_FAILED, { 0 }, { AGENT_SERVING, AGENT_GIVE_UP } },
	{ AGENT_SERVING, AGENT_NODE_FAILED, { .headless = true }, { AGENT_SERVING, AGENT_GIVE_UP } },
	{ AGENT_SERVING, AGENT_NODE_FAILED, { .needed = true }, { AGENT_REPORTED, AGENT_WATCH_HEAD } },
	/* The head's loss ends nothing, until something needs the head. */
	{ AGENT_SERVING, AGENT_HEAD_LOST, { .headless = true }, { AGENT_SERVING, 0 } },
	{ AGENT_REPORTED, AGENT_HEAD_LOST, { .headless = true }, { AGENT_TERMINATED, END_TASKS } },
	{ AGENT_REPORTED, AGENT_HEAD_SILENT, { 0 }, { AGENT_TERMINATED, END_TASKS } },
	{ AGENT_SERVING, AGENT_RANK_DIED, { .headless = true }, { AGENT_TERMINATED, END_TASKS } },
	{ AGENT_SERVING, AGENT_STRANDED, { .headless = true }, { AGENT_TERMINATED, END_TASKS } },
	{ AGENT_SERVING, AGENT_STEPD_DIED, { 0 }, { AGENT_TERMINATED, AGENT_TERMINATE | AGENT_RELEASE } },
	/* In recovery the others go on, so these ranks must not. */
	{ AGENT_SERVING, AGENT_HEAD_LOST, { .recovery = true, .in_use = true }, { AGENT_KILLED, AGENT_SAY_LOST | AGENT_KILL } },
	{ AGENT_TERMINATED, AGENT_HEAD_LOST, { .recovery = true, .in_use = true }, { AGENT_KILLED, AGENT_SAY_LOST | AGENT_KILL } },
	{ AGENT_SERVING, AGENT_HEAD_LOST, { .recovery = true }, { AGENT_SERVING, 0 } },
	/* Such as a shell. */
	{ AGENT_SERVING, AGENT_RANK_ABORTED, { .headless = true, .alone = true }, { AGENT_SERVING, AGENT_RELEASE } },
	{ AGENT_SERVING, AGENT_STRANDED, { .headless = true, .alone = true }, { AGENT_SERVING, AGENT_SAY } },
};
/* clang-format on */

START_TEST(the_head_follows_its_table)
{
	struct step_decision decision =
		step_decide(step_rows[_i].state, step_rows[_i].incident,
			    step_rows[_i].facts);

	ck_assert_int_eq(decision.next, step_rows[_i].expected.next);
	ck_assert_uint_eq(decision.actions, step_rows[_i].expected.actions);
}
END_TEST

START_TEST(an_agent_follows_its_table)
{
	struct agent_decision decision =
		agent_decide(agent_rows[_i].state, agent_rows[_i].event,
			     agent_rows[_i].facts);

	ck_assert_int_eq(decision.next, agent_rows[_i].expected.next);
	ck_assert_uint_eq(decision.actions, agent_rows[_i].expected.actions);
}
END_TEST

static struct incident any_incident(uint64_t *seed)
{
	static const int statuses[] = { 0,	 W_EXITCODE(1, 0),
					SIGTERM, SIGKILL,
					SIGSEGV, WAIT_STATUS_UNKNOWN };

	return (struct incident){
		(enum step_event) unit_random(seed, EVENT_COUNT),
		statuses[unit_random(seed, ARRAY_SIZE(statuses))],
		(unsigned) unit_random(seed, 2 * EXIT_WRAPPED),
	};
}

START_TEST(sigterm_comes_once_and_before_sigkill)
{
	uint64_t seed = 1;

	for (int run = 0; run < 10000; run++) {
		enum step_state state = STEP_RUNNING;
		unsigned done = 0;

		for (int i = 0; i < 12; i++) {
			uint64_t bits = unit_random(&seed, 64);
			struct step_decision decision = step_decide(
				state, any_incident(&seed),
				(struct step_facts){ .recovery = bits & 1,
						     .in_use = bits & 2,
						     .others_wait = bits & 4,
						     .bad_exit = bits & 8,
						     .any_lost = bits & 16,
						     .node_runs = bits & 32 });
			bool terminated = done & STEP_TERMINATE;

			if (decision.actions & (STEP_KILL | STEP_ABANDON))
				ck_assert(terminated);
			if (decision.actions & (STEP_TERMINATE | STEP_SAY))
				ck_assert(!terminated);
			done |= decision.actions;
			state = decision.next;
		}
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_head_follows_its_table, 0,
			    ARRAY_SIZE(step_rows));
	tcase_add_loop_test(tests, an_agent_follows_its_table, 0,
			    ARRAY_SIZE(agent_rows));
	tcase_add_test(tests, sigterm_comes_once_and_before_sigkill);
}
