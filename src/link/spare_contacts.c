/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/spare_contacts.h"

#include <string.h>

struct spare_contact {
	uint8_t edition;
	uint16_t len;
	uint8_t bytes[];
};

void spare_contacts_keep(struct spare_contacts *contacts,
			 const struct contact *contact, struct reader bytes)
{
	struct spare_contact *spare = map_get(
		&contacts->by_node, &contact->node, sizeof(contact->node));

	if (spare && spare->edition >= contact->edition)
		return;
	spare = mem_resize(spare, 1, sizeof(*spare) + bytes.left);
	spare->edition = contact->edition;
	spare->len = (uint16_t) bytes.left;
	memcpy(spare->bytes, bytes.next, bytes.left);
	map_put(&contacts->by_node, &contact->node, sizeof(contact->node),
		spare);
}

struct blob *spare_contacts_take(struct spare_contacts *contacts, uint32_t node)
{
	struct spare_contact *spare =
		map_remove(&contacts->by_node, &node, sizeof(node));
	struct blob *bytes = spare ? blob_copy(spare->bytes, spare->len) : NULL;

	free(spare);
	return bytes;
}

void spare_contacts_clear(struct spare_contacts *contacts)
{
	map_clear(&contacts->by_node, free);
}
