/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/group.h"

#include "host/infos.h"

struct group_reply {
	pmix_info_cbfunc_t done;
	void *arg;
	bool construct;
	struct infos results;
};

/* One opaque object for each node, whose concatenation OpenPMIx takes back. */
struct blob *group_contribution(const pmix_info_t *info, size_t count)
{
	const pmix_value_t *data =
		info_find(info, count, PMIX_GROUP_ENDPT_DATA);

	if (!data || data->type != PMIX_BYTE_OBJECT)
		return NULL;
	return blob_copy(data->data.bo.bytes, data->data.bo.size);
}

static void add_contributions(struct infos *results, const struct blob *all)
{
	pmix_byte_object_t object = { (char *) all->data, all->len };

	if (all->len)
		infos_add(results, PMIX_GROUP_ENDPT_DATA, &object,
			  PMIX_BYTE_OBJECT);
}

struct group_reply *group_reply_create(const struct tracker_view *view,
				       pmix_info_cbfunc_t done)
{
	struct group_reply *reply = mem_new(struct group_reply);

	reply->done = done;
	reply->arg = view->tracker;
	reply->construct = view->kind == PARTY_GROUP_CONSTRUCT;
	if (reply->construct)
		infos_take_array(
			&reply->results, PMIX_GROUP_MEMBERSHIP,
			mem_copy(view->procs,
				 view->proc_count * sizeof(*view->procs)),
			view->proc_count, PMIX_PROC);
	return reply;
}

void group_answer(struct group_reply *reply, pmix_status_t status,
		  const struct meeting_result *result)
{
	struct infos *results = infos_keep(&reply->results);

	if (status == PMIX_SUCCESS && reply->construct) {
		size_t context = result->context;

		infos_add(results, PMIX_GROUP_CONTEXT_ID, &context, PMIX_SIZE);
		add_contributions(results, result->data);
	}
	reply->done(status, results->items, results->count, reply->arg,
		    infos_release, results);
	free(reply);
}
