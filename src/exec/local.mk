pkglibexec_PROGRAMS += pmix-fab-exec
pmix_fab_exec_SOURCES = src/exec/main.c
pmix_fab_exec_LDADD = $(BASE_LIBS) $(SODIUM_LIBS)
