/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/put_once.h"

#include <string.h>

#include "util/text.h"

/* How the keys begin that a library puts once in a process's life. */
static const char *const put_once[] = {
	/* Open MPI and its OpenSHMEM name a key for its component. */
	"btl.",
	"mtl.",
	"pml.",
	"smsc.",
	"osc.",
	"coll.",
	"spml.",
	"opal.",
	"ompi.",
	"OMPI_",
	"pmix.",
	/* Sandia OpenSHMEM. */
	"shmem-",
	/* MPICH counts its exchanges. */
	"-allgather-",
	"-bcast-",
	/* So does NVSHMEM. */
	"BOOTSTRAP-ALLGATHER-",
	"BOOTSTRAP-ALLTOALL-",
};

static bool is_listed(const char *list, const char *key)
{
	while (list && *(list += strspn(list, ", \t"))) {
		size_t len = strcspn(list, ", \t");

		if (!strncmp(list, key, len))
			return true;
		list += len;
	}
	return false;
}

bool key_is_put_once(const struct node *node, const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(put_once); i++)
		if (text_starts_with(key, put_once[i]))
			return true;
	return is_listed(node->step->settings.text[SETTING_PUT_ONCE], key);
}
