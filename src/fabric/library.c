/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/library.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "fabric/types.h"
#include "util/mem.h"

#define SONAME "libfabric.so.1"
/* Where AWS's EFA installer puts it, on Amazon Linux and on Ubuntu. */
#define AWS_DIRECTORIES "/opt/amazon/efa/lib64:/opt/amazon/efa/lib"

struct library libfabric;

struct variable {
	const char *name, *value;
};

/* What PMIxEnv says of these is meant for the tasks. */
static const struct variable fixed[] = {
	/*
	 * A build for accelerators would load their libraries, and efa would
	 * allocate on the first GPU, which may be another job's.
	 */
	{ "FI_HMEM", "system" },
	/* Before 1.20 it loads them regardless, so they are shown no device. */
	{ "CUDA_VISIBLE_DEVICES", "" },
	{ "ROCR_VISIBLE_DEVICES", "" },
	/* Some providers use hwloc, whose plugins look for GPUs. */
	{ "HWLOC_PLUGINS_PATH", "" },
	/* Our messages are too short for it, and efa aborts if it is missing.
	 */
	{ "FI_EFA_USE_DEVICE_RDMA", "0" },
};

static const struct variable defaults[] = {
	/* The PSM libraries take over signals as they are loaded. */
	{ "IPATH_NO_BACKTRACE", "1" },
	{ "HFI_NO_BACKTRACE", "1" },
	/* Registration caches patch munmap(); our buffers stay registered. */
	{ "FI_MR_CACHE_MONITOR", "disabled" },
	{ "FI_MR_CACHE_MAX_COUNT", "0" },
	{ "FI_EFA_MR_CACHE_ENABLE", "0" },
	/* No peer is on this node, and the huge pages are the job's. */
	{ "FI_EFA_ENABLE_SHM_TRANSFER", "0" },
	{ "FI_EFA_USE_HUGE_PAGE", "0" },
	/*
	 * Longer messages use a protocol whose list efa corrupts, before 2.4,
	 * if several packets of one fail. It then loops for ever.
	 */
	{ "FI_EFA_INTER_MAX_MEDIUM_MESSAGE_SIZE", "131072" },
	/* ofi_rxm ignores size hints, and would take 90 to 170 MB. */
	{ "FI_OFI_RXM_MSG_RX_SIZE", "128" },
	{ "FI_OFI_RXM_MSG_TX_SIZE", "128" },
	{ "FI_OFI_RXM_BUFFER_SIZE", "2048" },
	/* On verbs, its receives and its queue would grow with the peers. */
	{ "FI_OFI_RXM_USE_SRX", "1" },
	{ "FI_UNIVERSE_SIZE", "128" },
	/* It would look for new connections only every 10 ms. */
	{ "FI_OFI_RXM_CM_PROGRESS_INTERVAL", "100" },
	/* The default overruns the socket of a peer with many senders. */
	{ "FI_OFI_RXD_MAX_UNACKED", "16" },
};

_Static_assert(FABRIC_MESSAGE_MAX <= 131072, "efa's medium messages, above");

/* Those that the PSM libraries and the shm provider take. */
static const int guarded_signals[] = { SIGINT, SIGILL,	SIGABRT,
				       SIGBUS, SIGSEGV, SIGTERM };

static struct sigaction saved_actions[ARRAY_SIZE(guarded_signals)];
static atomic_bool loaded;

static void set_default(const char *name, const char *value)
{
	if (setenv(name, value, 0))
		mem_exhausted();
}

void fabric_prepare_environment(void)
{
	/*
	 * Before Linux 5.13, efa aborts in fork() without this. It also aborts
	 * if it has both this and huge pages, which an admin may ask for.
	 */
	if (!getenv("FI_EFA_USE_HUGE_PAGE"))
		set_default("FI_EFA_FORK_SAFE", "1");

	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		set_default(defaults[i].name, defaults[i].value);
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		if (setenv(fixed[i].name, fixed[i].value, 1))
			mem_exhausted();
}

/* The admin's choice, else AWS's, else the loader's. To be freed. */
static char *locate(void)
{
	const char *chosen = getenv("LD_LIBRARY_PATH"), *directory;
	char *list = mem_printf("%s:" AWS_DIRECTORIES, chosen ? chosen : "");
	char *rest = list, *path = NULL;

	while (!path && (directory = strsep(&rest, ":"))) {
		path = mem_printf("%s/" SONAME, directory);
		if (!*directory || access(path, F_OK)) {
			free(path);
			path = NULL;
		}
	}
	free(list);
	return path ? path : mem_strdup(SONAME);
}

static char *load(void)
{
	char *path = locate();
	void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
	Dl_info symbol = { .dli_fname = SONAME };
	uint32_t version;

	free(path);
	if (!handle || !(libfabric.version = dlsym(handle, "fi_version")) ||
	    !(libfabric.getinfo = dlsym(handle, "fi_getinfo")) ||
	    !(libfabric.dupinfo = dlsym(handle, "fi_dupinfo")) ||
	    !(libfabric.freeinfo = dlsym(handle, "fi_freeinfo")) ||
	    !(libfabric.fabric = dlsym(handle, "fi_fabric")) ||
	    !(libfabric.strerror = dlsym(handle, "fi_strerror")))
		return mem_printf(
			"cannot load libfabric: %s; install it, or name its directory in PMIxFabLibraryPath in mpi.conf",
			dlerror());

	dladdr((void *) libfabric.version, &symbol);
	libfabric.path = symbol.dli_fname;
	version = libfabric.version();
	if (version < LIBRARY_OLDEST)
		return mem_printf(
			"libfabric %u.%u is too old; install %u.%u or later",
			FI_MAJOR(version), FI_MINOR(version),
			FI_MAJOR(LIBRARY_OLDEST), FI_MINOR(LIBRARY_OLDEST));
	loaded = true;
	return NULL;
}

bool library_is_too_old(void)
{
	return libfabric.path && libfabric.version() < LIBRARY_OLDEST;
}

bool library_is_loaded(void)
{
	return loaded;
}

char *library_enter(void)
{
	char *why;

	for (size_t i = 0; i < ARRAY_SIZE(guarded_signals); i++)
		sigaction(guarded_signals[i], NULL, &saved_actions[i]);

	why = loaded ? NULL : load();
	if (why)
		library_leave();
	return why;
}

void library_leave(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(guarded_signals); i++)
		sigaction(guarded_signals[i], &saved_actions[i], NULL);
}
