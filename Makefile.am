# SPDX-License-Identifier: GPL-2.0-or-later
# One non-recursive build; each folder lists its own files in a local.mk.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE= -include config.h -iquote $(srcdir)/src -iquote . \
	-DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DPKGLIBDIR='"$(pkglibdir)"' -DPKGDATADIR='"$(pkgdatadir)"' \
	-DSLURM_PLUGINDIR='"$(slurmplugindir)"' \
	$(EVENT_CFLAGS) $(SODIUM_CFLAGS) $(HWLOC_CFLAGS) $(PMIX_CFLAGS) \
	$(FABRIC_CFLAGS) $(IBVERBS_CFLAGS) $(DW_CFLAGS) $(JSON_CFLAGS) $(CHECK_CFLAGS)
# For code that is loaded into others' programs, which have no sanitizer.
PLAIN_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS)
AM_CFLAGS = $(PLAIN_CFLAGS) $(SANITIZER_FLAGS)
AM_LDFLAGS = -Wl,--as-needed $(RUNPATH_FLAGS)
BASE_LIBS = libproto.a libjob.a libconf.a libutils.a $(JSON_LIBS)
# In the order of scripts/layers, from the top.
FEATURE_LIBS = libstatus.a libfence.a librecovery.a libspawn.a libfailure.a \
	libsession.a libnode.a libstep.a
# The links and all that they stand on.
LINK_LIBS = liblink.a libio.a libfab.a $(BASE_LIBS) $(FAB_LIBS) $(EVENT_LIBS) \
	$(SODIUM_LIBS)

bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md CONTRIBUTING.md \
	debian pmix_fab.spec scripts \
	testsuite/cluster testsuite/compare testsuite/harness testsuite/programs \
	testsuite/soak bench/measure bench/memory bench/pingpong bench/report bench/run bench/with-cold-starts
AM_DISTCHECK_CONFIGURE_FLAGS = --with-slurm-source=$(SLURM_SOURCE) \
	--with-pmix-source=$(PMIX_SOURCE)

# A tarball has the commit in a file. The header changes only when that does.
print_commit = cat $(srcdir)/COMMIT 2>/dev/null || \
	git --git-dir=$(srcdir)/.git --work-tree=$(srcdir) describe --always --dirty \
	--abbrev=7 --exclude='*' 2>/dev/null || echo unknown
BUILT_SOURCES += commit.h
CLEANFILES += commit.h
commit.h: always
	@line="#define BUILD_COMMIT \"$$($(print_commit))\""; \
		echo "$$line" | cmp -s - $@ || echo "$$line" >$@
.PHONY: always
dist-hook:
	($(print_commit)) >$(distdir)/COMMIT

include src/util/local.mk
include src/conf/local.mk
include src/job/local.mk
include src/proto/local.mk
include src/io/local.mk
include src/plugins/mpi/pmix/local.mk
include src/fabric/local.mk
include src/link/local.mk
include src/coll/local.mk
include src/rpc/local.mk
include src/pmi/protocol/local.mk
include src/node/local.mk
include src/step/local.mk
include src/failure/local.mk
include src/session/local.mk
include src/recovery/local.mk
include src/spawn/local.mk
include src/fence/local.mk
include src/host/local.mk
include src/host/openpmix/copy.mk
include src/pmi/local.mk
include src/tasks/local.mk
include src/tools/local.mk
include src/status/local.mk
include src/agent/local.mk
include src/head/local.mk
include src/cli/local.mk
include src/check/local.mk
include src/exec/local.mk
include src/stacks/local.mk
include testsuite/unit/local.mk
include testsuite/unit/link.mk
include testsuite/programs/local.mk
include testsuite/efa/local.mk
include bench/local.mk
include bench/sim/local.mk
include doc/local.mk
include examples/local.mk
include testsuite/fuzz/local.mk

install-data-local: install-openpmix
uninstall-local: uninstall-plugin uninstall-openpmix
