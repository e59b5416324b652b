/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A fence brings every node's contact, and few of those nodes become peers. */
#ifndef PMIX_FAB_LINK_SPARE_CONTACTS_H
#define PMIX_FAB_LINK_SPARE_CONTACTS_H

#include "link/contact.h"
#include "util/map.h"

/* Starts zeroed. */
struct spare_contacts {
	struct map by_node;
};

/* Unless it has a later edition. `bytes` are the contact in wire form. */
void spare_contacts_keep(struct spare_contacts *contacts,
			 const struct contact *contact, struct reader bytes);

/* In wire form, or NULL. It is then the caller's. */
struct blob *spare_contacts_take(struct spare_contacts *contacts,
				 uint32_t node);

void spare_contacts_clear(struct spare_contacts *contacts);

#endif
