noinst_LIBRARIES += libhost.a
libhost_a_SOURCES = \
	src/host/answers.c src/host/answers.h \
	src/host/any_rank_reads.c src/host/any_rank_reads.h \
	src/host/binding.c src/host/binding.h \
	src/host/collective.c src/host/collective.h \
	src/host/control.c \
	src/host/cpus.c src/host/cpus.h \
	src/host/description.c src/host/description.h \
	src/host/environment.c src/host/environment.h \
	src/host/group.c src/host/group.h \
	src/host/heartbeat.c src/host/heartbeat.h \
	src/host/debugger_hold.c src/host/debugger_hold.h \
	src/host/host.c src/host/host.h \
	src/host/infos.c src/host/infos.h \
	src/host/job_info.c src/host/job_info.h \
	src/host/locality.c src/host/locality.h \
	src/host/modex.c src/host/modex.h \
	src/host/notify.c src/host/notify.h \
	src/host/openpmix/clients.c src/host/openpmix/clients.h \
	src/host/openpmix/codec.c src/host/openpmix/codec.h \
	src/host/openpmix/collective_wire.c src/host/openpmix/collective_wire.h \
	src/host/openpmix/collective_wire_private.h \
	src/host/openpmix/dstore.c src/host/openpmix/dstore.h \
	src/host/openpmix/embed.c src/host/openpmix/embed.h \
	src/host/openpmix/openpmix.h \
	src/host/openpmix/pairs.c src/host/openpmix/pairs.h \
	src/host/openpmix/private_api.h \
	src/host/openpmix/receiver.c src/host/openpmix/receiver.h \
	src/host/openpmix/release.c \
	src/host/openpmix/response.c src/host/openpmix/response.h \
	src/host/openpmix/response_private.h \
	src/host/ping.c src/host/ping.h \
	src/host/processes.c src/host/processes.h \
	src/host/programs.c src/host/programs.h \
	src/host/publish.c \
	src/host/put_once.c src/host/put_once.h \
	src/host/query.c \
	src/host/read_ahead.c src/host/read_ahead.h \
	src/host/registry.c src/host/registry.h \
	src/host/server.c src/host/server.h \
	src/host/spawn.c \
	src/host/topology.c src/host/topology.h \
	src/host/values.c src/host/values.h
