findings_files = \
	src/cli/findings.c src/cli/findings.h \
	src/cli/output.c src/cli/output.h

report_files = src/cli/report.c src/cli/report.h

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = src/cli/completion/pmix-fab

bin_PROGRAMS += pmix-fab
pmix_fab_SOURCES = $(findings_files) $(report_files) \
	src/cli/builds.c src/cli/builds.h \
	src/cli/step_list.c src/cli/step_list.h \
	src/cli/capture.c src/cli/capture.h \
	src/cli/check.c src/cli/check.h \
	src/cli/check_devices.c \
	src/cli/check_node.c \
	src/cli/check_settings.c \
	src/cli/check_slurm.c \
	src/cli/commands.h \
	src/cli/environment.c src/cli/environment.h \
	src/cli/info.c \
	src/cli/main.c \
	src/cli/slurm.c src/cli/slurm.h \
	src/cli/status.c \
	src/cli/steps.c src/cli/steps.h \
	src/cli/survey.c src/cli/survey.h \
	src/cli/visit.c src/cli/visit.h
pmix_fab_LDADD = libhead.a libio.a libfab.a $(BASE_LIBS) $(FAB_LIBS) $(SODIUM_LIBS)

pkglibexec_PROGRAMS += pmix-fab-rank
pmix_fab_rank_SOURCES = $(findings_files) \
	src/cli/echoes.c src/cli/echoes.h \
	src/cli/fences.c src/cli/fences.h \
	src/cli/network.c src/cli/network.h \
	src/cli/network_measure.c src/cli/network_measure.h \
	src/cli/paths.c src/cli/paths.h \
	src/cli/paths_measure.c \
	src/cli/rank.c \
	src/cli/ranks.c src/cli/ranks.h \
	src/cli/timing.c src/cli/timing.h
pmix_fab_rank_LDADD = libio.a libfab.a $(BASE_LIBS) $(FAB_LIBS) $(OWN_PMIX_LIBS) $(SODIUM_LIBS)
pmix_fab_rank_LDFLAGS = $(OWN_PMIX_FLAGS)
