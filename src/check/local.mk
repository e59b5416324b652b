pkglibexec_PROGRAMS += pmix-fab-check
pmix_fab_check_SOURCES = src/cli/findings.c \
	src/check/efa_test.c src/check/efa_test.h \
	src/check/fences.c src/check/fences.h \
	src/check/main.c \
	src/check/network.c src/check/network.h \
	src/check/network_measure.c src/check/network_measure.h \
	src/check/paths.c src/check/paths.h \
	src/check/paths_measure.c \
	src/check/ranks.c src/check/ranks.h \
	src/check/timing.c src/check/timing.h \
	src/check/trial.c src/check/trial.h
pmix_fab_check_LDADD = libio.a libfab.a $(BASE_LIBS) $(FAB_LIBS) $(OWN_PMIX_LIBS) \
	$(SODIUM_LIBS)
pmix_fab_check_LDFLAGS = $(OWN_PMIX_FLAGS)
