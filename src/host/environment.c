/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/environment.h"

#include "conf/names.h"
#include "conf/own_openpmix.h"
#include "host/answers.h"
#include "host/description.h"
#include "host/openpmix/openpmix.h"
#include "proto/hook.h"

/* From 6.1 on, OpenPMIx hangs up on a message of more than 32 MiB. */
#define MESSAGE_MIB_MAX "4096"

/* For OpenPMIx in the agent, unless PMIxEnv says otherwise. */
static const char *const server_variables[][2] = {
	/* Else it loads the user's parameters and components from ~/.pmix. */
	{ "HOME", "/nonexistent" },
	/* The kernel vouches for a client. Old scripts ask for native. */
	{ "PMIX_MCA_psec", "native,none" },
	/* Logs come to us. The component for that has no lasting name. */
	{ "PMIX_MCA_plog", "^stdfd,syslog,smtp" },
	/* Its own count paused time, and keep every request from us. */
	{ "PMIX_MCA_psensor", "^heartbeat,file" },
	/* That one is for a server within a step, such as mpirun's. */
	{ "PMIX_MCA_prm", "^slurm" },
	/* Else a client's death is kept from us for a second. */
	{ "PMIX_MCA_pmix_event_caching_window", "0" },
	{ "PMIX_MCA_ptl_base_max_msg_size", MESSAGE_MIB_MAX },
};

/* For OpenPMIx in the ranks, unless the job says otherwise. */
static const char *const client_variables[] = {
	("PMIX_MCA_psec=" CLIENT_SECURITY_MODULES),
	("PMIX_MCA_ptl_base_max_msg_size=" MESSAGE_MIB_MAX),
};

void environment_set_for_server(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(server_variables); i++)
		setenv(server_variables[i][0], server_variables[i][1], false);
	own_openpmix_use();
	/* What ranks share, we write ourselves. */
	setenv("PMIX_MCA_gds", "hash", true);
}

/* Takes over `variable`. */
static void set(struct writer *out, char *variable)
{
	hook_put_variable(out, HOOK_SET, variable);
	free(variable);
}

static void put_store_variables(struct server *server, struct writer *out)
{
	char *directory = step_store_dir(server->node->step->client_dir);
	char *variable =
		mem_printf(STORE_VARIABLE "=%s", (char *) mem_check(directory));

	if (answers_are_shared(server->answers)) {
		hook_put_variable(out, HOOK_SET, variable);
		/* enroot copies it to PMIX_MCA_gds, where a name must exist. */
		hook_put_variable(out, HOOK_SET, "PMIX_GDS_MODULE=^ds12");
	} else {
		hook_put_variable(out, HOOK_UNSET, STORE_VARIABLE);
		hook_put_variable(out, HOOK_SET, "PMIX_GDS_MODULE=hash");
	}
	/* Each store that a client has takes time to start. */
	hook_put_variable(out, HOOK_SET_IF_UNSET,
			  answers_are_shared(server->answers) ?
				  "PMIX_MCA_gds=^ds12,shmem,shmem2" :
				  "PMIX_MCA_gds=hash");
	/* It reads where every rank is, which clients do not ask the server. */
	if (!description_is_full(server))
		hook_put_variable(out, HOOK_SET_IF_UNSET,
				  "OMPI_MCA_topo=^treematch");
	free(variable);
	free(directory);
}

void environment_put_for_rank(struct server *server, const struct rank *rank,
			      uint16_t port, struct writer *out)
{
	/* One for each generation of client. */
	static const char *const generations[] = { "41", "4", "3", "2", "21" };
	const struct node *node = server->node;
	char *universe =
		mem_printf(UNIVERSE_VARIABLE "=%u", node->job->universe_size);

	set(out, mem_printf("PMIX_NAMESPACE=%s", node->job->nspace));
	set(out, mem_printf("PMIX_RANK=%u", rank->rank));
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++)
		set(out, mem_printf("PMIX_SERVER_URI%s=" SERVER_NSPACE
				    ".0;tcp4://127.0.0.1:%u",
				    generations[i], port));
	set(out, mem_printf("PMIX_SERVER_TMPDIR=%s", node->step->server_dir));
	set(out, mem_printf("PMIX_SYSTEM_TMPDIR=%s", node->step->tmp_base));
	set(out, mem_printf("PMIX_HOSTNAME=%s", node_name(node)));
	set(out, mem_printf("PMIX_VERSION=%s", openpmix_version()));
	hook_put_variable(out, HOOK_SET,
			  "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC");
	for (size_t i = 0; i < ARRAY_SIZE(client_variables); i++)
		hook_put_variable(out, HOOK_SET_IF_UNSET, client_variables[i]);
	put_store_variables(server, out);
	hook_put_variable(out, HOOK_SET_IF_UNSET, universe);
	free(universe);
}
