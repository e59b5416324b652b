slurmplugin_LTLIBRARIES = mpi_pmix_fab.la
mpi_pmix_fab_la_SOURCES = \
	src/conf/setting_table.c src/conf/settings.c \
	src/io/owner.c src/job/step.c \
	src/proto/control.c src/proto/head_address.c src/proto/hook.c \
	src/proto/pmi_port.c src/proto/tool_file.c \
	src/util/clock.c src/util/descriptor.c src/util/elf_imports.c \
	src/util/file.c src/util/process.c \
	src/util/record.c src/util/text.c src/util/wire.c \
	src/plugins/mpi/pmix/allocation.c src/plugins/mpi/pmix/allocation.h \
	src/plugins/mpi/pmix/client.c src/plugins/mpi/pmix/client.h \
	src/plugins/mpi/pmix/compat.h \
	src/plugins/mpi/pmix/conf.c src/plugins/mpi/pmix/conf.h \
	src/plugins/mpi/pmix/describe.c src/plugins/mpi/pmix/describe.h \
	src/plugins/mpi/pmix/pmi_port_holder.c src/plugins/mpi/pmix/pmi_port_holder.h \
	src/plugins/mpi/pmix/head_start.c src/plugins/mpi/pmix/head_start.h \
	src/plugins/mpi/pmix/hook.c src/plugins/mpi/pmix/hook.h \
	src/plugins/mpi/pmix/job_cgroup.c src/plugins/mpi/pmix/job_cgroup.h \
	src/plugins/mpi/pmix/local_tasks.c src/plugins/mpi/pmix/local_tasks.h \
	src/plugins/mpi/pmix/monitor.c src/plugins/mpi/pmix/monitor.h \
	src/plugins/mpi/pmix/mpi_pmix_fab.c \
	src/plugins/mpi/pmix/options.c src/plugins/mpi/pmix/options.h \
	src/plugins/mpi/pmix/process.c src/plugins/mpi/pmix/process.h \
	src/plugins/mpi/pmix/report.c src/plugins/mpi/pmix/report.h \
	src/plugins/mpi/pmix/slurm_headers.h \
	src/plugins/mpi/pmix/stepd.c src/plugins/mpi/pmix/stepd.h
mpi_pmix_fab_la_CPPFLAGS = $(AM_CPPFLAGS) -DNDEBUG -Islurm-include -I$(SLURM_SOURCE)
mpi_pmix_fab_la_CFLAGS = $(PLAIN_CFLAGS) -fvisibility=hidden
# Slurm's functions come from whichever program loads the plugin.
mpi_pmix_fab_la_LDFLAGS = -Wl,--as-needed -module -avoid-version -shared -Wl,-z,lazy

pkglibexec_PROGRAMS += pmix-fab-forward
pmix_fab_forward_SOURCES = src/plugins/mpi/pmix/status_forward.c
pmix_fab_forward_CPPFLAGS = $(mpi_pmix_fab_la_CPPFLAGS)
pmix_fab_forward_LDADD = $(BASE_LIBS) $(SODIUM_LIBS) $(SLURM_LIBS)

# Slurm has no use for libtool's own file, without which libtool cannot uninstall.
install-data-hook:
	rm -f $(DESTDIR)$(slurmplugindir)/mpi_pmix_fab.la
.PHONY: uninstall-plugin
uninstall-plugin:
	rm -f $(DESTDIR)$(slurmplugindir)/mpi_pmix_fab.so
