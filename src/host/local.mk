noinst_LIBRARIES += libhost.a
libhost_a_SOURCES = \
	src/host/collective.c \
	src/host/group.c src/host/group.h \
	src/host/guard.c src/host/guard.h \
	src/host/host.c src/host/host.h \
	src/host/infos.c src/host/infos.h \
	src/host/internals.c src/host/internals.h \
	src/host/job_info.c src/host/job_info.h \
	src/host/locality.c \
	src/host/modex.c \
	src/host/notify.c \
	src/host/ping.c src/host/ping.h \
	src/host/private_api.h \
	src/host/publish.c \
	src/host/query.c \
	src/host/reads.c \
	src/host/registry.c src/host/registry.h \
	src/host/scan.c src/host/scan.h \
	src/host/server.h \
	src/host/spawn.c \
	src/host/store.c \
	src/host/topology.c src/host/topology.h
# Else the linker copies OpenPMIx's variables into the agent at today's sizes,
# and a later libpmix writes past their ends.
libhost_a_CFLAGS = $(AM_CFLAGS) -fPIC
