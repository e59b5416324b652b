/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/policy.h"

static struct agent_decision go(enum agent_state next, unsigned actions)
{
	return (struct agent_decision){ next, actions };
}

static struct agent_decision end_tasks(void)
{
	return go(AGENT_TERMINATED,
		  AGENT_SAY | AGENT_TERMINATE | AGENT_RELEASE);
}

static struct agent_decision without_head(struct agent_facts facts)
{
	return facts.alone ? go(AGENT_SERVING, AGENT_RELEASE) : end_tasks();
}

static struct agent_decision while_ending(enum agent_state state,
					  enum agent_event event)
{
	if (state == AGENT_STEP_ENDING && event == AGENT_STEPD_DIED)
		return go(AGENT_TERMINATED, AGENT_TERMINATE | AGENT_RELEASE);
	if (state == AGENT_STEP_ENDING && event == AGENT_TIME_UP)
		return go(AGENT_TERMINATED,
			  AGENT_TERMINATE_IF_SPARED | AGENT_RELEASE);
	if (state == AGENT_TERMINATED && event == AGENT_TIME_UP)
		return go(AGENT_KILLED, AGENT_KILL);
	if (state == AGENT_TERMINATED && event == AGENT_RANK_ABORTED)
		return go(state, AGENT_RELEASE);
	return go(state, 0);
}

struct agent_decision agent_decide(enum agent_state state,
				   enum agent_event event,
				   struct agent_facts facts)
{
	/* The others go on without these ranks, which must not act any more. */
	if (facts.recovery && facts.in_use && state != AGENT_STEP_ENDING &&
	    state != AGENT_KILLED &&
	    (event == AGENT_HEAD_LOST || event == AGENT_HEAD_SILENT))
		return go(AGENT_KILLED, AGENT_SAY_LOST | AGENT_KILL);
	if (state >= AGENT_STEP_ENDING)
		return while_ending(state, event);
	if (event == AGENT_RANK_DIED && facts.recovery)
		return go(state, 0);

	switch (event) {
	case AGENT_RANK_DIED:
	case AGENT_RANK_ABORTED:
		return facts.headless ? without_head(facts) :
					go(AGENT_REPORTED, AGENT_WATCH_HEAD);
	case AGENT_NODE_FAILED:
		if (!facts.needed)
			return go(state, AGENT_GIVE_UP);
		return facts.headless ? end_tasks() :
					go(AGENT_REPORTED, AGENT_WATCH_HEAD);
	case AGENT_STEPD_DIED:
		return go(AGENT_TERMINATED, AGENT_TERMINATE | AGENT_RELEASE);
	case AGENT_STRANDED:
		return facts.alone ? go(state, AGENT_SAY) : end_tasks();
	case AGENT_HEAD_LOST:
		return state == AGENT_REPORTED ? without_head(facts) :
						 go(state, 0);
	case AGENT_HEAD_SILENT:
		return without_head(facts);
	case AGENT_TOLD_TO_END:
		return go(AGENT_STEP_ENDING, 0);
	case AGENT_TOLD_TO_SPARE:
		return go(AGENT_SERVING, AGENT_RELEASE);
	default:
		return go(state, 0);
	}
}
