/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/step_policy.h"

#include <signal.h>
#include <sys/wait.h>

static struct step_decision go(enum step_state next, unsigned actions)
{
	return (struct step_decision){ next, actions };
}

/* EXIT_SIGNALLED never goes away, and Slurm does not set it for `srun -K`. */
static enum step_state state_for_death(struct incident death, bool bad_exit)
{
	bool flagged = death.flags & EXIT_SIGNALLED;

	if (death.wait_status == WAIT_STATUS_UNKNOWN)
		return flagged ? STEP_SIGNALLED : STEP_DOUBTFUL;
	if (!death.wait_status)
		return STEP_SHORT;
	if (!WIFSIGNALED(death.wait_status))
		return flagged || bad_exit ? STEP_SIGNALLED : STEP_FAILING;
	switch (WTERMSIG(death.wait_status)) {
	case SIGTERM:
		return flagged || bad_exit ? STEP_SIGNALLED : STEP_HIT;
	case SIGKILL:
		return flagged || bad_exit ? STEP_HIT : STEP_FAILING;
	case SIGINT:
		return STEP_HIT;
	default:
		return STEP_FAILING;
	}
}

static enum step_state state_for(struct incident incident,
				 struct step_facts facts)
{
	bool flagged = incident.flags & EXIT_SIGNALLED;

	switch (incident.event) {
	case EVENT_RANK_DIED:
		return state_for_death(incident, facts.bad_exit);
	case EVENT_RANK_ABORTED:
		return STEP_ABORTING;
	case EVENT_RANK_MISSED:
		return flagged ? STEP_SIGNALLED : STEP_FAILING;
	case EVENT_CHILD_FAILED:
		return flagged ? STEP_HIT : STEP_FAILING;
	case EVENT_IMPAIRED:
		return facts.in_use ? STEP_BROKEN : STEP_IMPAIRED;
	case EVENT_UNSERVED:
		return facts.in_use || facts.spawned ? STEP_BROKEN :
						       STEP_IMPAIRED;
	default:
		return STEP_BROKEN;
	}
}

static struct step_decision
take(enum step_state state, struct incident incident, struct step_facts facts)
{
	enum step_state next = state_for(incident, facts);

	if (facts.recovery && incident.event == EVENT_CHILD_FAILED)
		return go(state, 0);
	if (facts.recovery && incident.event == EVENT_RANK_DIED) {
		bool by_slurm = incident.flags & EXIT_SIGNALLED &&
				(next == STEP_HIT || next == STEP_SIGNALLED);

		return go(state, STEP_TELL_SURVIVORS |
					 (by_slurm ? 0 : STEP_TELL_USER));
	}
	if (next > state)
		return go(next, STEP_HOLD);
	/* It would wait in its abort for as long as the others take to save. */
	if (state == STEP_SIGNALLED && next == STEP_ABORTING)
		return go(state, STEP_SPARE);
	return go(state, 0);
}

static struct step_decision end_step(void)
{
	return go(STEP_ENDING,
		  STEP_SAY | STEP_SET_CODE | STEP_END_FAMILY | STEP_TERMINATE);
}

/* Nobody waits, so the tasks that are left may do as they please. */
static struct step_decision spare(enum step_state state,
				  struct step_facts facts)
{
	unsigned actions = STEP_SPARE | STEP_END_FAMILY;

	if (state == STEP_RUNNING || state == STEP_SHORT)
		return go(STEP_RUNNING, 0);
	if (state == STEP_DOUBTFUL || state == STEP_SUSPECT)
		return go(STEP_RUNNING, STEP_SPARE);
	/* A wrapper has seen its child fail, and its own exit code counts. */
	if ((state == STEP_ABORTING || state == STEP_FAILING) && !facts.wrapped)
		actions |= STEP_SAY | (facts.code_hidden ? STEP_SET_CODE : 0);
	return go(STEP_RUNNING, actions);
}

static struct step_decision reconsider(enum step_state state,
				       struct step_facts facts)
{
	if (state == STEP_IMPAIRED)
		return go(facts.in_use ? STEP_BROKEN : state, 0);
	if (state == STEP_BROKEN || facts.others_wait)
		return go(state, 0);
	return spare(state, facts);
}

static struct step_decision time_up(enum step_state state,
				    struct step_facts facts)
{
	if (state == STEP_RUNNING)
		return go(state, 0);
	if (state == STEP_IMPAIRED)
		return go(state, STEP_WARN);
	if (state == STEP_SHORT)
		return go(STEP_RUNNING, STEP_WARN);
	if (state == STEP_DOUBTFUL && !facts.node_runs)
		return go(STEP_SUSPECT, STEP_WARN);
	if (state == STEP_HIT && facts.bad_exit)
		return go(STEP_SIGNALLED, 0);
	return end_step();
}

static struct step_decision finish(enum step_state state,
				   struct step_facts facts)
{
	struct step_decision decision =
		state == STEP_BROKEN ? go(STEP_OVER, STEP_SAY | STEP_SET_CODE |
							     STEP_END_FAMILY) :
		state == STEP_IMPAIRED ? go(STEP_RUNNING, STEP_WARN) :
					 spare(state, facts);

	decision.actions |= facts.cancelled ? STEP_END_FAMILY : 0;
	return decision;
}

static struct step_decision while_ending(enum step_state state,
					 enum step_event event,
					 struct step_facts facts)
{
	if (state == STEP_OVER || event == EVENT_FINISHED ||
	    event == EVENT_SRUN_GONE)
		return go(STEP_OVER, 0);
	if (facts.only_lost_left || (facts.any_lost && state == STEP_KILLED))
		return go(STEP_OVER, STEP_ABANDON);
	if (state == STEP_ENDING && event == EVENT_TIME_UP)
		return go(STEP_KILLED, STEP_KILL);
	return go(state, 0);
}

struct step_decision step_decide(enum step_state state,
				 struct incident incident,
				 struct step_facts facts)
{
	if (state >= STEP_ENDING)
		return while_ending(state, incident.event, facts);
	switch (incident.event) {
	case EVENT_CHANGE:
		return reconsider(state, facts);
	case EVENT_TIME_UP:
		return time_up(state, facts);
	case EVENT_FINISHED:
		return finish(state, facts);
	case EVENT_NODE_GONE:
		return go(state, facts.recovery ? STEP_BAN : 0);
	case EVENT_SRUN_GONE:
		return go(STEP_OVER, STEP_END_FAMILY);
	case EVENT_PARENT_FAILED:
		/* The parent's srun has said why. */
		return go(STEP_ENDING, STEP_HOLD | STEP_SET_CODE |
					       STEP_END_FAMILY |
					       STEP_TERMINATE);
	default:
		return take(state, incident, facts);
	}
}
