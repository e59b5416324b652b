/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_alone: be a rank, in no collective, until the file "go" is not empty. */
#include "client.h"

int main(void)
{
	client_init();
	counter_await("go", 1);
	CHECK(PMIx_Finalize(NULL, 0));
	return EXIT_SUCCESS;
}
