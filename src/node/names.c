/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/names.h"

#include <string.h>

static void on_looked_up(void *arg, const struct envelope *reply)
{
	struct lookup *lookup = arg;

	LIST_REMOVE(lookup, entry);
	lookup->reply(lookup->arg, reply);
	free(lookup->key);
	free(lookup);
}

bool names_call(struct node *node, struct rank *rank, enum call call,
		struct name_request request, uint32_t timeout,
		envelope_handler_f *reply, void *arg)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < request.count; i++)
		bytes += strlen(request.names[i].key) +
			 request.names[i].value_len;
	if (bytes > NAME_REQUEST_MAX)
		return false;
	request.rank = rank->rank;
	request.host = node_name(node);
	rank->used_names = true;
	if (call == CALL_LOOKUP && request.count) {
		struct lookup *lookup = mem_new(struct lookup);

		*lookup = (struct lookup){
			.rank = rank->rank,
			.key = mem_check(
				strndup(request.names->key, NAME_KEY_MAX)),
			.began_at = deadlines_now(node->deadlines),
			.reply = reply,
			.arg = arg
		};
		LIST_INSERT_HEAD(&node->lookups, lookup, entry);
		reply = on_looked_up;
		arg = lookup;
	}
	rpc_call(node->rpc,
		 &(struct rpc_request){ NSPACE_HUB, NODE_HEAD, call, &request,
					timeout, reply, .arg = arg });
	return true;
}

void names_rank_ended(struct node *node, struct rank *rank)
{
	if (rank->used_names)
		rpc_call(node->rpc,
			 &(struct rpc_request){
				 NSPACE_HUB, NODE_HEAD,
				 REQUEST(CALL_FORGET,
					 &(struct msg_forget){ rank->rank }) });
	rank->used_names = false;
}
