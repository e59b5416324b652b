# It is static, as it runs in the job's container, whose libraries may be any.
pkglibexec_PROGRAMS += pmix-fab-exec
pmix_fab_exec_SOURCES = src/exec/main.c src/job/spawn_records.c \
	src/util/descriptor.c src/util/record.c src/util/wire.c
pmix_fab_exec_CFLAGS = $(PLAIN_CFLAGS)
pmix_fab_exec_LDFLAGS = -all-static
