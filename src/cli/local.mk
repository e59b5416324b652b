completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = src/cli/completion/pmix-fab

bin_PROGRAMS += pmix-fab
pmix_fab_SOURCES = \
	src/cli/builds.c src/cli/builds.h \
	src/cli/check.c src/cli/check.h \
	src/cli/check_devices.c \
	src/cli/check_node.c \
	src/cli/check_settings.c \
	src/cli/check_slurm.c \
	src/cli/commands.h \
	src/cli/environment.c src/cli/environment.h \
	src/cli/findings.c src/cli/findings.h \
	src/cli/info.c \
	src/cli/main.c \
	src/cli/slurm.c src/cli/slurm.h \
	src/cli/status.c \
	src/cli/status_fetch.c src/cli/status_fetch.h \
	src/cli/step_list.c src/cli/step_list.h \
	src/cli/steps.c src/cli/steps.h \
	src/cli/subprocess.c src/cli/subprocess.h \
	src/cli/survey.c src/cli/survey.h
pmix_fab_LDADD = libstatus.a libio.a libfab.a $(BASE_LIBS) $(FAB_LIBS) $(SODIUM_LIBS)
