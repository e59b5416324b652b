/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A libfabric.so.1 that has what Debian's lacks. It starts as a build for
 * accelerators does, and offers the real library's tcp under the name cxi. All
 * else is left to the library that STAND_IN_REAL names. What it is asked to do
 * goes into the file STAND_IN_LOG.
 *
 * Built with -DACCELERATOR, it is an accelerator's library that logs its load.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...)
{
	const char *path = getenv("STAND_IN_LOG");
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
	va_list args;

	if (fd < 0)
		abort();
	va_start(args, format);
	vdprintf(fd, format, args);
	va_end(args);
	close(fd);
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "(unset)";
}

static const char *own_path(void)
{
	Dl_info symbol = { 0 };

	dladdr((void *) own_path, &symbol);
	return symbol.dli_fname;
}

#ifdef ACCELERATOR

__attribute__((constructor)) static void note_load(void)
{
	note("accelerator %s sees [%s] [%s]\n", basename(own_path()),
	     variable("CUDA_VISIBLE_DEVICES"),
	     variable("ROCR_VISIBLE_DEVICES"));
}

#else

#define REAL(name) ((typeof(name) *) dlsym(real, #name))

static void *real;

/* STAND_IN_OLD makes it a release before 1.20, which has no FI_HMEM. */
static void start_accelerators(void)
{
	static const char *const libraries[][2] = {
		{ "cuda", "libcudart.so" },
		{ "neuron", "libnrt.so.1" },
		{ "rocr", "libhsa-runtime64.so" },
	};
	const char *wanted = getenv("STAND_IN_OLD") ? NULL : getenv("FI_HMEM");

	for (size_t i = 0; i < sizeof(libraries) / sizeof(*libraries); i++)
		if (!wanted || !*wanted || strcasestr(wanted, libraries[i][0]))
			dlopen(libraries[i][1], RTLD_NOW);
}

__attribute__((constructor)) static void start(void)
{
	real = dlopen(variable("STAND_IN_REAL"), RTLD_NOW);
	if (!real)
		abort();
	note("loaded %s\n", own_path());
	start_accelerators();
}

static void set_name(char **field, const char *name)
{
	free(*field);
	*field = strdup(name);
}

int fi_getinfo(uint32_t version, const char *node, const char *service,
	       uint64_t flags, const struct fi_info *hints,
	       struct fi_info **info)
{
	const char *name = hints ? hints->fabric_attr->prov_name : NULL;
	struct fi_info *changed;
	int error;

	if (!name || strcmp(name, "cxi") != 0)
		return REAL(fi_getinfo)(version, node, service, flags, hints,
					info);

	note("cxi has services %s on %s with VNIs %s\n",
	     variable("SLINGSHOT_SVC_IDS"), variable("SLINGSHOT_DEVICES"),
	     variable("SLINGSHOT_VNIS"));
	changed = REAL(fi_dupinfo)(hints);
	set_name(&changed->fabric_attr->prov_name, "tcp;ofi_rxm");
	error = REAL(fi_getinfo)(version, node, service, flags, changed, info);
	REAL(fi_freeinfo)(changed);
	return error;
}

uint32_t fi_version(void)
{
	return getenv("STAND_IN_1_11") ? FI_VERSION(1, 11) : REAL(fi_version)();
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
	return REAL(fi_dupinfo)(info);
}

void fi_freeinfo(struct fi_info *info)
{
	REAL(fi_freeinfo)(info);
}

static int refuse_event_queue(struct fid_fabric *fabric,
			      struct fi_eq_attr *attr, struct fid_eq **queue,
			      void *context)
{
	note("refused an event queue\n");
	return -FI_ENOSYS;
}

/* With STAND_IN_NO_EVENTS it has no event queue, as opx has none. */
int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric,
	      void *context)
{
	static struct fi_ops_fabric ops;
	int error = REAL(fi_fabric)(attr, fabric, context);

	if (!error && getenv("STAND_IN_NO_EVENTS")) {
		ops = *(*fabric)->ops;
		ops.eq_open = refuse_event_queue;
		(*fabric)->ops = &ops;
	}
	return error;
}

const char *fi_strerror(int errnum)
{
	return REAL(fi_strerror)(errnum);
}

#endif
