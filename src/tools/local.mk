noinst_LIBRARIES += libtools.a
libtools_a_SOURCES = src/tools/listener.c src/tools/listener.h

pkglibexec_PROGRAMS += pmix-fab-tools
pmix_fab_tools_SOURCES = \
	src/tools/daemons.c src/tools/daemons.h \
	src/tools/main.c \
	src/tools/queries.c src/tools/queries.h
pmix_fab_tools_LDADD = libhost.a librpc.a libcoll.a $(LINK_LIBS) $(OWN_PMIX_LIBS)
pmix_fab_tools_LDFLAGS = $(OWN_PMIX_FLAGS)
