/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmi2_client [RANK CODE]: use Slurm's libpmi2, or have RANK abort with CODE.
 */
#include <slurm/pmi2.h>

#include "modes.h"

#define CHECK(call) REQUIRE((call) == PMI2_SUCCESS, "%s failed", #call)

static int rank, size;

static const char *key_of(const char *prefix, int number)
{
	static char key[PMI2_MAX_KEYLEN];

	snprintf(key, sizeof(key), "%s-%d", prefix, number);
	return key;
}

/* An allreduce by way of the key-value space. */
static void check_sum(const char *prefix)
{
	char value[PMI2_MAX_VALLEN];
	long sum = 0;
	int len;

	snprintf(value, sizeof(value), "%d; a=b c", rank + 1);
	CHECK(PMI2_KVS_Put(key_of(prefix, rank), value));
	CHECK(PMI2_KVS_Fence());
	for (int peer = 0; peer < size; peer++) {
		char *rest;

		CHECK(PMI2_KVS_Get(NULL, PMI2_ID_NULL, key_of(prefix, peer),
				   value, sizeof(value), &len));
		sum += strtol(value, &rest, 10);
		expect_same("the value's end", rest, "; a=b c");
	}
	expect_equal("the sum", sum, size * (size + 1) / 2);
}

static void check_attributes(void)
{
	char value[PMI2_MAX_VALLEN];
	int found;

	if (!env_number("SLURM_LOCALID"))
		CHECK(PMI2_Info_PutNodeAttr("host", host_name()));
	CHECK(PMI2_Info_GetNodeAttr("host", value, sizeof(value), &found, 1));
	expect_same("the node's attribute", value, host_name());
	CHECK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof(value),
				   &found));
	if (!rank)
		printf("mapping %s\n", found ? value : "missing");
}

static void check_names(void)
{
	char port[PMI2_MAX_VALLEN];

	if (!rank)
		CHECK(PMI2_Nameserv_publish("service", NULL, "a port"));
	CHECK(PMI2_KVS_Fence());
	CHECK(PMI2_Nameserv_lookup("service", NULL, port, sizeof(port)));
	expect_same("the port", port, "a port");
	CHECK(PMI2_KVS_Fence());
	if (!rank)
		CHECK(PMI2_Nameserv_unpublish("service", NULL));
}

int main(int argc, char **argv)
{
	int spawned, app;

	CHECK(PMI2_Init(&spawned, &size, &rank, &app));
	expect_equal("the rank", rank, env_number("SLURM_PROCID"));
	expect_equal("the size", size, env_number("SLURM_STEP_NUM_TASKS"));
	check_sum("first");
	if (argc == 3 && (uint32_t) rank == number(argv[1]))
		PMI2_Abort((int) number(argv[2]), "giving up");
	check_sum("second");
	check_attributes();
	check_names();
	CHECK(PMI2_Finalize());
	return pass((uint32_t) rank);
}
