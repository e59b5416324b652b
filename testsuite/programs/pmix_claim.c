/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_claim: a client that tells the server that its uid and gid are those in
 * CLAIMED_ID, whoever runs it. It prints whether it was let in.
 */
#include "client.h"

uid_t geteuid(void)
{
	return env_number("CLAIMED_ID");
}

gid_t getegid(void)
{
	return env_number("CLAIMED_ID");
}

int main(void)
{
	bool admitted = PMIx_Init(&me, NULL, 0) == PMIX_SUCCESS;

	puts(admitted ? "admitted" : "turned away");
	if (admitted)
		CHECK(PMIx_Finalize(NULL, 0));
	return EXIT_SUCCESS;
}
