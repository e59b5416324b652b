/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_meet OURS THEIRS: find another srun's job by its name, and work with it.
 */
#include "two_jobs.h"

int main(int argc, char **argv)
{
	pmix_pdata_t other, hidden;

	REQUIRE(argc == 3, "usage: pmix_meet OURS THEIRS");
	client_init();
	if (!me.rank) {
		CHECK(publish("private", me.nspace, PMIX_RANGE_NAMESPACE,
			      PMIX_PERSIST_APP));
		CHECK(publish(argv[1], "here", PMIX_RANGE_SESSION,
			      PMIX_PERSIST_APP));
	}
	CHECK(lookup(argv[2], PMIX_RANGE_SESSION, 60, &other));
	work_with(other.proc.nspace, true);
	CHECK(lookup("private", PMIX_RANGE_SESSION, 0, &hidden));
	expect_same("a name of the job's range", hidden.value.data.string,
		    me.nspace);
	fence_all(false);
	return client_finish();
}
