/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "spawn/parent.h"

void parent_tell_started(const struct view *view)
{
	if (view->plan)
		rpc_call(view->rpc, &(struct rpc_request){
					    view->plan->parent, NODE_HEAD,
					    REQUEST(CALL_CHILD_STARTED,
						    &(struct msg_child_started){
							    view->plan->ticket,
							    *view->job }) });
}

void parent_tell(const struct view *view, enum child_news news, int exit_code)
{
	if (view->plan)
		rpc_call(view->rpc,
			 &(struct rpc_request){
				 view->plan->parent, NODE_HEAD,
				 REQUEST(CALL_CHILD_NEWS,
					 &(struct msg_child_news){
						 view->plan->ticket, news,
						 (uint32_t) exit_code }) });
}
