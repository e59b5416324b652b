/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/contact.h"

#include <netinet/in.h>
#include <string.h>

enum wire_family {
	WIRE_NO_ADDRESS = 0,
	WIRE_IPV4 = 4,
	WIRE_IPV6 = 6,
};

static void put_address(struct writer *out,
			const struct sockaddr_storage *address)
{
	const struct sockaddr_in *v4 = (const void *) address;
	const struct sockaddr_in6 *v6 = (const void *) address;

	if (address->ss_family == AF_INET) {
		put_u8(out, WIRE_IPV4);
		put_u16(out, ntohs(v4->sin_port));
		put_raw(out, &v4->sin_addr, sizeof(v4->sin_addr));
	} else if (address->ss_family == AF_INET6) {
		put_u8(out, WIRE_IPV6);
		put_u16(out, ntohs(v6->sin6_port));
		put_raw(out, &v6->sin6_addr, sizeof(v6->sin6_addr));
	} else {
		put_u8(out, WIRE_NO_ADDRESS);
	}
}

static void get_into(struct reader *in, void *field, size_t len)
{
	const void *bytes = get_raw(in, len);

	if (bytes)
		memcpy(field, bytes, len);
}

static void get_address(struct reader *in, struct sockaddr_storage *address)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6 };

	switch (get_u8(in)) {
	case WIRE_NO_ADDRESS:
		break;
	case WIRE_IPV4:
		v4.sin_port = htons(get_u16(in));
		get_into(in, &v4.sin_addr, sizeof(v4.sin_addr));
		memcpy(address, &v4, sizeof(v4));
		break;
	case WIRE_IPV6:
		v6.sin6_port = htons(get_u16(in));
		get_into(in, &v6.sin6_addr, sizeof(v6.sin6_addr));
		memcpy(address, &v6, sizeof(v6));
		break;
	default:
		in->failed = true;
	}
}

struct blob *contact_encode(const struct contact *contact)
{
	struct writer out = { 0 };

	put_u32(&out, contact->node);
	put_u8(&out, contact->edition);
	put_address(&out, &contact->address);
	put_u8(&out, contact->fabric);
	if (contact->fabric == CONTACT_FABRIC_OPEN) {
		put_text(&out, contact->provider);
		put_bytes(&out, contact->name, contact->name_len);
	}
	return blob_from_writer(&out);
}

bool contact_decode(struct contact *contact, const void *data, size_t len)
{
	struct reader in = reader_of(data, len);
	uint8_t fabric;

	*contact = (struct contact){ .node = get_u32(&in) };
	contact->edition = get_u8(&in);
	get_address(&in, &contact->address);
	fabric = get_u8(&in);
	if (len > CONTACT_BYTES_MAX || !contact->edition ||
	    fabric > CONTACT_FABRIC_OPEN)
		return false;

	contact->fabric = fabric;
	if (fabric == CONTACT_FABRIC_OPEN) {
		contact->provider = get_text(&in);
		contact->name = get_bytes(&in, &contact->name_len);
		if (!contact->name_len)
			return false;
	}
	return reader_done(&in);
}
