pkglibexec_PROGRAMS += pmix-fab-stacks
pmix_fab_stacks_SOURCES = src/stacks/main.c src/stacks/trace.c src/stacks/trace.h
pmix_fab_stacks_LDADD = $(BASE_LIBS) $(SODIUM_LIBS) $(DW_LIBS)
