/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Discovery, with the plugins that find GPUs, takes longer than all the rest of
 * a step's start. It runs in a child, so that those plugins never enter the
 * agent. The cache holds a stamp and the XML, each ended by a NUL. It is
 * read-only if it lacks the devices.
 */
#include "host/topology.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "conf/names.h"
#include "util/builder.h"
#include "util/descriptor.h"
#include "util/file.h"
#include "util/log.h"
#include "util/mem.h"
#include "util/process.h"
#include "util/text.h"

/* For each of two tries. */
#define DISCOVERY_SECONDS_MAX 25
#define DISCOVERY_FD (STDERR_FILENO + 1)
/* Then the plugins that failed are tried again. */
#define WITHOUT_DEVICES_SECONDS 600
#define CACHE_BYTES_MAX (64 << 20)

/* A device that is made anew, as by loading its driver, gets a new inode. */
static void add_entries(struct writer *stamp, const char *path,
			bool may_be_virtual)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	char target[64];

	while (directory && (entry = readdir(directory))) {
		memset(target, 0, sizeof(target));
		/* Containers bring virtual ones, which hwloc leaves out. */
		if (entry->d_name[0] != '.' &&
		    (!may_be_virtual ||
		     readlinkat(dirfd(directory), entry->d_name, target,
				sizeof(target) - 1) < 0 ||
		     !strstr(target, "/virtual/")))
			builder_add(stamp, "%s %ju\n", entry->d_name,
				    (uintmax_t) entry->d_ino);
	}
	if (directory)
		closedir(directory);
}

/* It changes with a reboot, the hardware, and hwloc's file and variables. */
static char *make_stamp(void)
{
	static const char *const files[] = {
		"/proc/sys/kernel/random/boot_id",
		"/sys/devices/system/cpu/online",
		"/sys/devices/system/node/online"
	};
	static const char *const directories[] = { "/sys/class/infiniband",
						   "/sys/class/net",
						   "/sys/class/drm",
						   "/sys/class/block" };
	struct sysinfo machine = { 0 };
	char text[4096];
	struct stat library = { 0 };
	struct writer stamp = { 0 };
	Dl_info symbol;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		*text = '\0';
		file_read_start(files[i], text, sizeof(text));
		builder_add(&stamp, "%s", text);
	}
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
		add_entries(&stamp, directories[i], true);
	add_entries(&stamp, "/sys/bus/pci/devices", false);
	add_entries(&stamp, "/sys/bus/pci/drivers", false);
	sysinfo(&machine);
	if (dladdr(dlsym(RTLD_NEXT, "hwloc_topology_load"), &symbol))
		stat(symbol.dli_fname, &library);
	builder_add(&stamp, "%lu %x %ju %jd\n", machine.totalram >> 30,
		    hwloc_get_api_version(), (uintmax_t) library.st_ino,
		    (intmax_t) library.st_ctime);
	for (char **variable = environ; *variable; variable++)
		if (text_starts_with(*variable, "HWLOC_"))
			builder_add(&stamp, "%s\n", *variable);
	return builder_finish(&stamp);
}

/* The XML in a file that has this stamp and is fresh, or NULL. */
static char *read_stamped(int fd, const char *stamp)
{
	size_t skip = strlen(stamp) + 1, len;
	struct stat status;
	char *content;

	if (fstat(fd, &status) || status.st_size <= (off_t) skip ||
	    status.st_size > CACHE_BYTES_MAX ||
	    (!(status.st_mode & S_IWUSR) &&
	     labs(time(NULL) - status.st_mtime) > WITHOUT_DEVICES_SECONDS))
		return NULL;
	len = (size_t) status.st_size;
	content = mem_resize(NULL, len, 1);
	if (pread(fd, content, len, 0) != (ssize_t) len || content[len - 1] ||
	    memcmp(content, stamp, skip) != 0) {
		free(content);
		return NULL;
	}
	return memmove(content, content + skip, len - skip);
}

static bool write_stamped(int fd, const char *stamp, const char *xml)
{
	return dprintf(fd, "%s%c%s%c", stamp, 0, xml, 0) > 0;
}

static void configure(hwloc_topology_t topology, unsigned long flags)
{
	/* We are outside the job's cgroup, so our own limits mean nothing. */
	hwloc_topology_set_flags(
		topology, flags | HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
	hwloc_topology_set_io_types_filter(topology,
					   HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
}

/* The drivers of GPUs are what crashes or hangs, in a plugin or built in. */
static void avoid_devices(void)
{
	setenv("HWLOC_PLUGINS_PATH", "", true);
	setenv("HWLOC_COMPONENTS",
	       "-cuda,-nvml,-rsmi,-levelzero,-opencl,-gl,-pci", true);
}

static bool discover_into(int fd, const char *stamp)
{
	hwloc_topology_t topology;
	char *xml;
	int len;

	alarm(DISCOVERY_SECONDS_MAX);
	if (hwloc_topology_init(&topology))
		return false;
	configure(topology, 0);
	if (hwloc_topology_load(topology))
		return false;
	hwloc_topology_allow(topology, NULL, NULL, HWLOC_ALLOW_FLAG_ALL);
	return !hwloc_topology_export_xmlbuffer(topology, &xml, &len, 0) &&
	       write_stamped(fd, stamp, xml);
}

static char *try_discovery(const char *stamp, bool with_devices)
{
	int fd = memfd_create("topology", MFD_CLOEXEC), status;
	pid_t child = fd >= 0 ? fork() : -1;
	char *xml = NULL;

	if (!child) {
		/* slurmstepd waits for our descriptors to close. */
		dup2(fd, DISCOVERY_FD);
		fds_close_from(DISCOVERY_FD + 1);
		if (!with_devices)
			avoid_devices();
		_exit(!discover_into(DISCOVERY_FD, stamp));
	}
	/* One that hangs in a driver does not even die of SIGKILL. */
	if (child > 0 && !process_await(child, 1000 * DISCOVERY_SECONDS_MAX))
		kill(child, SIGKILL);
	else if (child > 0 && waitpid(child, &status, 0) == child && !status)
		xml = read_stamped(fd, stamp);
	fd_close(&fd);
	return xml;
}

static char *discover(const char *stamp, bool *has_devices)
{
	char *xml = try_discovery(stamp, true);

	if ((*has_devices = xml))
		return xml;
	if ((xml = try_discovery(stamp, false)))
		log_note(
			"hwloc crashes or hangs with its plugins, so ranks are not told of GPUs: try lstopo here");
	else
		log_error(
			"hwloc failed to find the node's topology, or took over %d s: try lstopo there",
			DISCOVERY_SECONDS_MAX);
	return xml;
}

/* A failure only costs the next step a discovery. */
static void save(int dir, const char *name, const char *stamp, const char *xml,
		 bool has_devices)
{
	char *draft = mem_printf("%s.%08x", name, randombytes_random());
	int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			S_IRUSR | (has_devices ? S_IWUSR : 0));

	if (fd >= 0 &&
	    (!write_stamped(fd, stamp, xml) || renameat(dir, draft, dir, name)))
		unlinkat(dir, draft, 0);
	fd_close(&fd);
	free(draft);
}

bool topology_fetch(struct topology *topology, const char *node_name)
{
	char *stamp = make_stamp(),
	     *name = mem_printf("topology.%s", node_name);
	int dir = file_open_own_directory(RUN_DIR);
	int fd = dir >= 0 ? openat(dir, name, O_RDONLY | O_CLOEXEC) : -1;
	bool has_devices;

	topology->xml = fd >= 0 ? read_stamped(fd, stamp) : NULL;
	log_debug("the topology %s cached", topology->xml ? "is" : "is not");
	if (!topology->xml && (topology->xml = discover(stamp, &has_devices)) &&
	    dir >= 0)
		save(dir, name, stamp, topology->xml, has_devices);

	fd_close(&fd);
	fd_close(&dir);
	free(name);
	free(stamp);
	return topology->xml;
}

bool topology_load(struct topology *topology)
{
	hwloc_topology_t loaded;

	if (topology->loaded)
		return true;
	setenv("HWLOC_PLUGINS_PATH", "", true);
	if (hwloc_topology_init(&loaded))
		return false;
	if (!hwloc_topology_set_xmlbuffer(loaded, topology->xml,
					  (int) strlen(topology->xml) + 1)) {
		configure(loaded, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM);
		if (!hwloc_topology_load(loaded))
			topology->loaded = loaded;
	}
	if (!topology->loaded)
		hwloc_topology_destroy(loaded);
	return topology->loaded;
}
