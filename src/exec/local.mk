pkglibexec_PROGRAMS += pmix-fab-exec
pmix_fab_exec_SOURCES = src/exec/main.c
pmix_fab_exec_LDADD = libcommon.a $(SODIUM_LIBS)
