/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_topology: count the packages in the topology that the server gives. */
#include "client.h"

int main(void)
{
	const char *xml;
	unsigned count = 0;

	client_init();
	xml = get_value(PMIX_RANK_WILDCARD, PMIX_HWLOC_XML_V2, PMIX_STRING,
			NULL)
		      ->data.string;
	for (; (xml = strstr(xml, "<object type=\"Package\"")); xml++)
		count++;
	printf("%u packages\n", count);
	return client_finish();
}
