/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/programs.h"

#include <string.h>

#include "host/openpmix/clients.h"
#include "host/openpmix/pairs.h"
#include "util/text.h"

#define START_UP_FENCES 2

struct program {
	struct rank *rank;
	bool is_descendant, is_open_mpi;
	uint32_t fences_open, fences_done;
};

struct programs {
	struct node *node;
	/* By connection. */
	struct program *all;
	uint32_t count;
	bool clash_told;
};

struct programs *programs_create(struct node *node)
{
	struct programs *programs = mem_new(struct programs);

	programs->node = node;
	return programs;
}

void programs_add(struct programs *programs, uint32_t connection,
		  struct rank *rank, bool is_descendant)
{
	if (connection >= programs->count) {
		uint32_t count = 2 * connection + 1;

		programs->all = mem_resize(programs->all, count,
					   sizeof(*programs->all));
		memset(programs->all + programs->count, 0,
		       (count - programs->count) * sizeof(*programs->all));
		programs->count = count;
	}
	programs->all[connection] =
		(struct program){ .rank = rank,
				  .is_descendant = is_descendant };
}

static struct program *find(const struct programs *programs,
			    uint32_t connection)
{
	return connection < programs->count && programs->all[connection].rank ?
		       &programs->all[connection] :
		       NULL;
}

/* Their values would replace each other, and their fences pair up wrongly. */
static void check_for_clash(struct programs *programs,
			    const struct program *program)
{
	struct node *node = programs->node;

	if (!program->is_open_mpi || program->is_descendant ||
	    program->rank->connection_count < 2 || node->job->rank_count < 2)
		return;
	for (uint32_t i = 0; i < programs->count && !programs->clash_told;
	     i++) {
		const struct program *other = &programs->all[i];

		if (other == program || other->rank != program->rank ||
		    !other->is_open_mpi || other->is_descendant ||
		    (!other->fences_open &&
		     other->fences_done >= START_UP_FENCES) ||
		    !clients_is_connected(i))
			continue;
		programs->clash_told = true;
		node->ops->failure(
			node->arg, FAILURE_TWO_PROGRAMS, program->rank, 0,
			"its task runs several MPI programs at once");
	}
}

static bool has_key_of_open_mpi(const struct blob *pairs)
{
	struct reader in = blob_reader(pairs);
	struct pair pair;

	while (pairs_next(&in, &pair))
		if (text_starts_with(pair.key, "btl.") ||
		    text_starts_with(pair.key, "pml.") ||
		    text_starts_with(pair.key, "mtl."))
			return true;
	return false;
}

void programs_note_commit(struct programs *programs, uint32_t connection,
			  const struct blob *local, const struct blob *remote)
{
	struct program *program = find(programs, connection);

	if (!program || program->is_open_mpi)
		return;
	program->is_open_mpi =
		has_key_of_open_mpi(local) || has_key_of_open_mpi(remote);
	check_for_clash(programs, program);
}

void programs_enter_fence(struct programs *programs, uint32_t connection)
{
	struct program *program = find(programs, connection);

	if (!program)
		return;
	program->fences_open++;
	program->rank->is_finalising =
		program->is_open_mpi && program->fences_done >= START_UP_FENCES;
	check_for_clash(programs, program);
}

void programs_leave_fence(struct programs *programs, uint32_t connection,
			  enum status status)
{
	struct program *program = find(programs, connection);

	if (!program || !program->fences_open)
		return;
	program->fences_open--;
	program->fences_done += status == STATUS_OK;
	program->rank->finalised_alone =
		program->rank->is_finalising && status == STATUS_TIMEOUT;
	program->rank->is_finalising = false;
}
