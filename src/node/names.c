/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/names.h"

bool names_call(struct node *node, struct rank *rank, enum call call,
		struct name_request request, uint32_t timeout,
		rpc_reply_f *reply, void *arg)
{
	struct blob *body;

	request.rank = rank->rank;
	request.host = node_name(node);
	body = name_request_encode(&request);
	if (body->len > NAME_REQUEST_MAX) {
		blob_unref(body);
		return false;
	}
	rank->used_names = true;
	rpc_call(node->rpc, &(struct rpc_request){
				    .to = ADDRESS_OF_HUB,
				    .call = call,
				    .body = body,
				    .timeout = timeout,
				    .reply = reply,
				    .arg = arg,
			    });
	return true;
}

void names_rank_ended(struct node *node, struct rank *rank)
{
	struct writer out = { 0 };

	if (!rank->used_names)
		return;
	rank->used_names = false;
	put_u32(&out, rank->rank);
	rpc_call(node->rpc, &(struct rpc_request){
				    .to = ADDRESS_OF_HUB,
				    .call = CALL_FORGET,
				    .body = blob_from_writer(&out),
			    });
}
