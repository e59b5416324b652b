/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An envelope as a message on a link. */
#ifndef PMIX_FAB_LINK_POST_H
#define PMIX_FAB_LINK_POST_H

#include "common/envelope.h"
#include "link/links.h"

static inline void links_post(struct links *links, uint32_t peer,
			      const struct envelope *envelope)
{
	struct blob *parts[] = { envelope_header(envelope), envelope->body };

	links_send(links, peer, MESSAGE_ENVELOPE, parts,
		   envelope->body ? 2 : 1);
	blob_unref(parts[0]);
}

#endif
