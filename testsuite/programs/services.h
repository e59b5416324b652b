/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the PMIx clients share for names, queries, groups and events. */
#ifndef PMIX_FAB_SERVICES_H
#define PMIX_FAB_SERVICES_H

#include <stdatomic.h>

#include <pthread.h>

#include "client.h"
#include "modes.h"

#define EVENTS_MAX 64
#define EVENT_RANK_KEY "test.rank"

static inline const pmix_value_t *find_info(const pmix_info_t *info,
					    size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(info[i].key, key))
			return &info[i].value;
	return NULL;
}

static inline pmix_proc_t proc_in(const char *nspace, pmix_rank_t rank)
{
	pmix_proc_t proc = { .rank = rank };

	snprintf(proc.nspace, sizeof(proc.nspace), "%s", nspace);
	return proc;
}

static inline pmix_value_t *get_from(pmix_proc_t proc, const char *key,
				     pmix_data_type_t type)
{
	pmix_value_t *value = NULL;
	pmix_status_t status = PMIx_Get(&proc, key, NULL, 0, &value);

	REQUIRE(status == PMIX_SUCCESS && value && value->type == type,
		"get %s of %s rank %d: %s", key, proc.nspace, (int) proc.rank,
		PMIx_Error_string(status));
	return value;
}

static inline pmix_status_t publish(const char *key, const char *text,
				    pmix_data_range_t range,
				    pmix_persistence_t life)
{
	pmix_info_t info[] = {
		info_of(key, text, PMIX_STRING),
		info_of(PMIX_RANGE, &range, PMIX_DATA_RANGE),
		info_of(PMIX_PERSISTENCE, &life, PMIX_PERSIST),
	};

	return PMIx_Publish(info, COUNT(info));
}

/* It waits for up to `seconds`, unless that is 0. */
static inline pmix_status_t lookup(const char *key, pmix_data_range_t range,
				   int seconds, pmix_pdata_t *found)
{
	pmix_info_t info[] = {
		info_of(PMIX_RANGE, &range, PMIX_DATA_RANGE),
		info_flag(PMIX_WAIT, true),
		info_timeout(seconds),
	};

	*found = (pmix_pdata_t){ 0 };
	snprintf(found->key, sizeof(found->key), "%s", key);
	return PMIx_Lookup(found, 1, info, seconds ? COUNT(info) : 1);
}

/* `qualifier` may be NULL. The result is never freed. */
static inline const pmix_value_t *query(const char *key, const char *qualifier,
					const char *text)
{
	pmix_info_t qualifiers[2] = { info_flag(PMIX_QUERY_REFRESH_CACHE,
						true) };
	char *keys[] = { (char *) key, NULL };
	pmix_query_t question = { keys, qualifiers, qualifier ? 2 : 1 };
	const pmix_value_t *answer;
	pmix_info_t *results = NULL;
	size_t count = 0;

	if (qualifier)
		qualifiers[1] = info_of(qualifier, text, PMIX_STRING);
	CHECK(PMIx_Query_info(&question, 1, &results, &count));
	answer = find_info(results, count, key);
	REQUIRE(answer, "no answer to %s", key);
	return answer;
}

static inline void expect_listed(const char *nspace)
{
	const char *list =
		query(PMIX_QUERY_NAMESPACES, NULL, NULL)->data.string;

	REQUIRE(strstr(list, nspace), "%s is not among %s", nspace, list);
}

/* Returns its context id. `extra` may be NULL. */
static inline size_t construct(const char *name, const pmix_proc_t *members,
			       size_t count, const pmix_info_t *extra)
{
	pmix_info_t info[2] = { info_flag(PMIX_GROUP_ASSIGN_CONTEXT_ID, true) };
	const pmix_value_t *context;
	pmix_info_t *results = NULL;
	size_t result_count = 0;

	if (extra)
		info[1] = *extra;
	CHECK(PMIx_Group_construct(name, members, count, info, extra ? 2 : 1,
				   &results, &result_count));
	context = find_info(results, result_count, PMIX_GROUP_CONTEXT_ID);
	REQUIRE(context, "the group %s has no context id", name);
	return context->data.size;
}

struct event_seen {
	pmix_status_t code;
	pmix_proc_t source;
	/* From PMIX_EVENT_AFFECTED_PROC or EVENT_RANK_KEY, and PMIX_EXIT_CODE.
	 */
	pmix_rank_t rank;
	int exit_code;
	/* For the end of a job. */
	pmix_proc_t affected;
	pmix_status_t job_status;
};

static struct event_seen events_seen[EVENTS_MAX];
static atomic_uint event_count;
/* OpenPMIx 4.2 runs the handler of a rank's own event in the raising thread. */
static pthread_mutex_t events_lock = PTHREAD_MUTEX_INITIALIZER;

static inline void on_event(size_t handler, pmix_status_t code,
			    const pmix_proc_t *source, pmix_info_t info[],
			    size_t count, pmix_info_t results[],
			    size_t result_count,
			    pmix_event_notification_cbfunc_fn_t done, void *arg)
{
	struct event_seen seen = { code, *source, PMIX_RANK_UNDEF,
				   .exit_code = -1 };
	const pmix_value_t *value;

	if ((value = find_info(info, count, PMIX_EVENT_AFFECTED_PROC))) {
		seen.affected = *value->data.proc;
		seen.rank = seen.affected.rank;
	}
	if ((value = find_info(info, count, PMIX_JOB_TERM_STATUS)))
		seen.job_status = value->data.status;
	if ((value = find_info(info, count, EVENT_RANK_KEY)))
		seen.rank = value->data.rank;
	if ((value = find_info(info, count, PMIX_EXIT_CODE)))
		seen.exit_code = value->data.integer;
	pthread_mutex_lock(&events_lock);
	REQUIRE(event_count < EVENTS_MAX, "too many events");
	events_seen[event_count] = seen;
	event_count++;
	pthread_mutex_unlock(&events_lock);
	done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, arg);
}

static inline void watch_event(pmix_status_t code)
{
	REQUIRE(PMIx_Register_event_handler(&code, 1, NULL, 0, on_event, NULL,
					    NULL) >= 0,
		"cannot watch event %d", code);
}

static inline unsigned count_events(pmix_status_t code)
{
	unsigned count = 0;

	for (unsigned i = 0; i < event_count; i++)
		count += events_seen[i].code == code;
	return count;
}

/* The one at `index` among those with that code. */
static inline struct event_seen await_event(pmix_status_t code, unsigned index)
{
	for (int tries = 0; count_events(code) <= index; tries++) {
		REQUIRE(tries < 2000, "event %d never came", code);
		sleep_ms(10);
	}
	for (unsigned i = 0;; i++)
		if (events_seen[i].code == code && !index--)
			return events_seen[i];
}

/* `extra` may be NULL. */
static inline void raise_event(pmix_status_t code, pmix_data_range_t range,
			       const pmix_info_t *extra)
{
	pmix_info_t info[2] = { info_of(EVENT_RANK_KEY, &me.rank,
					PMIX_PROC_RANK) };

	if (extra)
		info[1] = *extra;
	CHECK(PMIx_Notify_event(code, &me, range, info, extra ? 2 : 1, NULL,
				NULL));
}

static inline bool shares_node(pmix_rank_t rank)
{
	return !strcmp(
		get_value(rank, PMIX_HOSTNAME, PMIX_STRING, NULL)->data.string,
		host_name());
}

#endif
