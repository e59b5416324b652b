/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmi2_rank: print the rank that Slurm's libpmi2 gives when it is asked again.
 */
#include <slurm/pmi2.h>

#include "program.h"

int main(void)
{
	int spawned, size, rank, app, again = -1;

	REQUIRE(!PMI2_Init(&spawned, &size, &rank, &app), "PMI2_Init failed");
	REQUIRE(!PMI2_Job_GetRank(&again), "PMI2_Job_GetRank failed");
	REQUIRE(!PMI2_KVS_Fence(), "PMI2_KVS_Fence failed");
	printf("%d of %d\n", again, size);
	return PMI2_Finalize();
}
