/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/queues.h"

#include "fabric/efa.h"
#include "util/log.h"
#include "util/mem.h"

#define EVENTS_PER_TURN 64

static char *describe(const struct endpoint *endpoint, int error, int detail)
{
	const char *cause = NULL;

	if (is_efa(endpoint->info))
		cause = efa_describe_error(detail);
	if (cause)
		return mem_strdup(cause);
	return mem_printf("%s (code %d of provider %s)",
			  libfabric.strerror(abs(error)), detail,
			  endpoint->info->fabric_attr->prov_name);
}

char *queue_take_error(struct endpoint *endpoint, struct buffer **buffer)
{
	/* Later releases have lengthened the entry. */
	union {
		struct fi_cq_err_entry entry;
		char room[256];
	} error = { .room = { 0 } };

	if (fi_cq_readerr(endpoint->cq, &error.entry, 0) <= 0)
		return NULL;
	*buffer = buffer_of(error.entry.op_context);
	return describe(endpoint, error.entry.err, error.entry.prov_errno);
}

static bool drain_event(struct endpoint *endpoint, int *last_error)
{
	struct fi_eq_err_entry error = { 0 };
	struct fi_eq_entry entry;
	uint32_t kind;
	ssize_t result =
		fi_eq_read(endpoint->eq, &kind, &entry, sizeof(entry), 0);
	char *why;

	if (result != -FI_EAVAIL)
		return result > 0;
	if (fi_eq_readerr(endpoint->eq, &error, 0) <= 0)
		return false;

	*last_error = -abs(error.err);
	why = describe(endpoint, error.err, error.prov_errno);
	log_debug("fabric: error event: %s", why);
	free(why);
	return true;
}

int queue_drain_events(struct endpoint *endpoint)
{
	int last_error = 0;

	for (int i = 0; endpoint->eq && i < EVENTS_PER_TURN; i++)
		if (!drain_event(endpoint, &last_error))
			break;
	return last_error;
}
