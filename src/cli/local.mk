findings_files = \
	src/cli/findings.c src/cli/findings.h \
	src/cli/output.c src/cli/output.h

bin_PROGRAMS += pmix-fab
pmix_fab_SOURCES = $(findings_files) \
	src/cli/capture.c src/cli/capture.h \
	src/cli/check.c src/cli/check.h \
	src/cli/check_node.c \
	src/cli/check_settings.c \
	src/cli/check_slurm.c \
	src/cli/commands.h \
	src/cli/environment.c src/cli/environment.h \
	src/cli/info.c \
	src/cli/main.c \
	src/cli/survey.c src/cli/survey.h
pmix_fab_LDADD = libfab.a $(BASE_LIBS) $(FAB_LIBS) $(SODIUM_LIBS)

pkglibexec_PROGRAMS += pmix-fab-rank
pmix_fab_rank_SOURCES = $(findings_files) \
	src/cli/paths.c src/cli/paths.h \
	src/cli/paths_measure.c \
	src/cli/rank.c
pmix_fab_rank_LDADD = $(BASE_LIBS) $(PMIX_LIBS) $(SODIUM_LIBS)
