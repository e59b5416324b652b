/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "spawn/allocation.h"

struct allocation {
	struct view *view;
	struct placement *placement;
	/* If a node has corrected the step's list: that, and what it replaced.
	 */
	struct blob *corrected_bytes;
	struct msg_allocated corrected, original;
};

static void set_nodes(struct step *step, const struct msg_allocated *allocated)
{
	step->allocated_list = allocated->list;
	step->allocated = allocated->nodes;
	step->allocated_count = allocated->count;
}

static void on_allocated(void *arg, const struct envelope *call)
{
	const struct msg_allocated *told = call->message;
	struct allocation *allocation = arg;
	struct step *step = allocation->view->step;

	if (allocation->placement || allocation->corrected_bytes ||
	    !told->count)
		return;
	allocation->corrected_bytes =
		blob_from_record(TYPE_OF(msg_allocated), told);
	record_decode(blob_reader(allocation->corrected_bytes),
		      TYPE_OF(msg_allocated), &allocation->corrected,
		      NO_BOUNDS);
	allocation->original =
		(struct msg_allocated){ step->allocated_list, step->allocated,
					step->allocated_count };
	set_nodes(step, &allocation->corrected);
}

struct allocation *allocation_create(struct view *view)
{
	struct allocation *allocation = mem_new(struct allocation);

	allocation->view = view;
	rpc_serve(view->rpc, CALL_ALLOCATED, on_allocated, allocation);
	return allocation;
}

void allocation_destroy(struct allocation *allocation)
{
	placement_destroy(allocation->placement);
	if (allocation->corrected_bytes)
		set_nodes(allocation->view->step, &allocation->original);
	record_free(TYPE_OF(msg_allocated), &allocation->corrected);
	blob_unref(allocation->corrected_bytes);
	free(allocation);
}

struct placement *allocation_placement(struct allocation *allocation)
{
	const struct view *view = allocation->view;

	if (!allocation->placement)
		allocation->placement =
			placement_create(view->step, view->job, view->plan);
	return allocation->placement;
}
