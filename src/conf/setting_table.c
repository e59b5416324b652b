/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one list of settings. doc/pmix_fab.conf.5 is checked against it. */
#include "conf/settings.h"

#define WEEK_SECONDS (7 * 24 * 3600)

static const char *const transports[] = {
	[TRANSPORT_AUTO] = "auto",
	[TRANSPORT_FABRIC] = "fabric",
	[TRANSPORT_TCP] = "tcp",
	[TRANSPORT_FABRIC_FIRST] = "fabric-first",
	NULL,
};

#define IGNORED(conf_key, name, value_type)                                  \
	{                                                                    \
		.key = (conf_key), .variable = (name), .type = (value_type), \
		.stock = true, .help = "Accepted; has no effect.",           \
	}

const struct setting setting_table[SETTING_COUNT] = {
	[SETTING_TRANSPORT] = {
		.key = "PMIxFabTransport",
		.variable = "SLURM_PMIX_FAB_TRANSPORT",
		.type = SETTING_IS_CHOICE,
		.choices = transports,
		.fallback = "auto",
		.help = "How nodes exchange data.",
	},
	[SETTING_PROVIDER] = {
		.key = "PMIxFabProvider",
		.variable = "SLURM_PMIX_FAB_PROVIDER",
		.help = "The libfabric provider.",
	},
	[SETTING_DOMAIN] = {
		.key = "PMIxFabDomain",
		.variable = "SLURM_PMIX_FAB_DOMAIN",
		.help = "The libfabric domain, that is, the device.",
	},
	[SETTING_INTERFACE] = {
		.key = "PMIxFabInterface",
		.variable = "SLURM_PMIX_FAB_INTERFACE",
		.help = "The interface or subnet for TCP between nodes.",
	},
	[SETTING_DIRECT_CONN] = {
		.key = "PMIxDirectConn",
		.variable = "SLURM_PMIX_DIRECT_CONN",
		.type = SETTING_IS_SWITCH,
		.stock = true,
		.fallback = "yes",
		.help = "Whether nodes connect to each other, or only to srun.",
	},
	[SETTING_TIMEOUT] = {
		.key = "PMIxTimeout",
		.variable = "SLURM_PMIX_TIMEOUT",
		.type = SETTING_IS_NUMBER,
		.stock = true,
		.fallback = "300",
		.least = 1,
		.most = UINT32_MAX,
		.help = "Seconds after which a wait fails.",
	},
	[SETTING_NOTICE] = {
		.key = "PMIxFabNotice",
		.variable = "SLURM_PMIX_FAB_NOTICE",
		.type = SETTING_IS_NUMBER,
		.fallback = "30",
		.most = WEEK_SECONDS,
		.help = "Seconds after which srun says whom a collective waits for; 0 for never.",
	},
	[SETTING_SILENCE] = {
		.variable = "SLURM_PMIX_FAB_SILENCE",
		.type = SETTING_IS_NUMBER,
		.least = 2,
		.most = 3600,
		.help = "Seconds after which a node that does not answer is lost.",
	},
	[SETTING_MEMORY_LIMIT] = {
		.key = "PMIxFabMemoryLimit",
		.type = SETTING_IS_NUMBER,
		.fallback = "4096",
		.least = 64,
		.most = 1 << 24,
		.help = "MiB of memory that a step's agent may take on a node.",
	},
	[SETTING_PMI] = {
		.key = "PMIxFabPMI",
		.variable = "SLURM_PMIX_FAB_PMI",
		.type = SETTING_IS_SWITCH,
		.fallback = "yes",
		.help = "Whether to serve PMI-1 and PMI-2 too.",
	},
	[SETTING_TMPDIR] = {
		.key = "PMIxCliTmpDirBase",
		.variable = "SLURM_PMIX_TMPDIR",
		.stock = true,
		.help = "Where the ranks' temporary directory is made, instead of TmpFS.",
	},
	[SETTING_ENV] = {
		.key = "PMIxEnv",
		.type = SETTING_IS_VARIABLES,
		.stock = true,
		.help = "Variables to set in the agent and the tasks.",
	},
	[SETTING_LIBRARY_PATH] = {
		.key = "PMIxFabLibraryPath",
		.type = SETTING_IS_PATHS,
		.help = "Where the agent alone looks first for libfabric and other libraries.",
	},
	[SETTING_SHARE_TOPOLOGY] = {
		.key = "PMIxShareServerTopology",
		.type = SETTING_IS_SWITCH,
		.stock = true,
		.fallback = "no",
		.help = "Whether ranks also get the topology as shared memory.",
	},
	[SETTING_DESCRIBE_MAX] = {
		.key = "PMIxFabDescribeMax",
		.variable = "SLURM_PMIX_FAB_DESCRIBE_MAX",
		.type = SETTING_IS_NUMBER,
		.fallback = "2048",
		.most = 1U << 24,
		.help = "The most ranks of a job in which each rank is told at its start where all others are.",
	},
	[SETTING_PUT_ONCE] = {
		.key = "PMIxFabPutOnce",
		.variable = "SLURM_PMIX_FAB_PUT_ONCE",
		.help = "How the keys begin that a rank never puts twice, with commas between them.",
	},
	[SETTING_DEBUG] = {
		.key = "PMIxDebug",
		.variable = "SLURM_PMIX_FAB_DEBUG",
		.type = SETTING_IS_NUMBER,
		.stock = true,
		.fallback = "0",
		.most = UINT32_MAX,
		.help = "Above 0, the agent explains itself in slurmd's log.",
	},
	[SETTING_STATS] = {
		.variable = "SLURM_PMIX_FAB_STATS",
		.type = SETTING_IS_SWITCH,
		.fallback = "no",
		.help = "Whether srun prints a summary at the end.",
	},
	[SETTING_LOG_START] = {
		.key = "PMIxFabLogStart",
		.type = SETTING_IS_SWITCH,
		.fallback = "no",
		.help = "Whether slurmd's log gets a JSON line with each step's start times.",
	},
	[SETTING_LOG_STEPS] = {
		.key = "PMIxFabLogSteps",
		.type = SETTING_IS_SWITCH,
		.fallback = "no",
		.help = "Whether slurmd's log gets a JSON line for each step that has ended.",
	},
	[SETTING_REPORT_AFTER] = {
		.key = "PMIxFabReportAfter",
		.variable = "SLURM_PMIX_FAB_REPORT_AFTER",
		.type = SETTING_IS_NUMBER,
		.fallback = "0",
		.most = UINT32_MAX,
		.help = "Seconds after which srun prints where the ranks are; 0 for never.",
	},
	[SETTING_TORCH] = {
		.key = "PMIxFabTorch",
		.variable = "SLURM_PMIX_FAB_TORCH",
		.type = SETTING_IS_SWITCH,
		.fallback = "no",
		.help = "Whether tasks get the variables by which PyTorch's ranks meet.",
	},
	[SETTING_TOOLS] = {
		.key = "PMIxFabTools",
		.variable = "SLURM_PMIX_FAB_TOOLS",
		.type = SETTING_IS_SWITCH,
		.fallback = "yes",
		.help = "Whether PMIx tools can connect by srun's pid.",
	},
	[SETTING_HOLD] = {
		.variable = "SLURM_PMIX_FAB_HOLD",
		.type = SETTING_IS_NUMBER,
		.fallback = "0",
		.most = WEEK_SECONDS,
		.help = "Seconds for which ranks wait in PMIx_Init, unless a tool releases them.",
	},
	[SETTING_RECOVERY] = {
		.variable = "SLURM_PMIX_FAB_RECOVERY",
		.type = SETTING_IS_SWITCH,
		.fallback = "no",
		.help = "Whether the step goes on after the loss of a rank or a node.",
	},
	[SETTING_SESSION] = {
		.variable = "SLURM_PMIX_FAB_SESSION",
		.help = "A file through which separate sruns meet.",
	},
	[SETTING_PSETS] = {
		.variable = "SLURM_PMIX_FAB_PSETS",
		.help = "Names for the applications' process sets, with commas between them.",
	},
	[SETTING_SPAWN_PREFIX] = {
		.variable = "SLURM_PMIX_FAB_SPAWN_PREFIX",
		.help = "A command under which spawned programs run, or none.",
	},
	[SETTING_COLL_FENCE] =
		IGNORED("PMIxCollFence", "SLURM_PMIX_FENCE", SETTING_IS_TEXT),
	[SETTING_FENCE_BARRIER] = IGNORED("PMIxFenceBarrier",
		"SLURM_PMIX_FENCE_BARRIER", SETTING_IS_SWITCH),
	[SETTING_DIRECT_CONN_EARLY] = IGNORED("PMIxDirectConnEarly",
		"SLURM_PMIX_DIRECT_CONN_EARLY", SETTING_IS_SWITCH),
	[SETTING_DIRECT_CONN_UCX] = IGNORED("PMIxDirectConnUCX",
		"SLURM_PMIX_DIRECT_CONN_UCX", SETTING_IS_SWITCH),
	[SETTING_DIRECT_SAME_ARCH] = IGNORED("PMIxDirectSameArch",
		"SLURM_PMIX_SAMEARCH", SETTING_IS_SWITCH),
	[SETTING_NET_DEVICES_UCX] =
		IGNORED("PMIxNetDevicesUCX", NULL, SETTING_IS_TEXT),
	[SETTING_TLS_UCX] = IGNORED("PMIxTlsUCX", NULL, SETTING_IS_TEXT),
};
