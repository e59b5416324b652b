bin_PROGRAMS += pmix-fab
pmix_fab_SOURCES = \
	src/cli/commands.h src/cli/info.c src/cli/main.c \
	src/cli/survey.c src/cli/survey.h
pmix_fab_LDADD = libfab.a libcommon.a $(FAB_LIBS)
