noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	src/common/about.h \
	src/common/blob.c src/common/blob.h \
	src/common/builder.c src/common/builder.h \
	src/common/clock.c src/common/clock.h \
	src/common/conf_file.c src/common/conf_file.h \
	src/common/control.c src/common/control.h \
	src/common/envelope.c src/common/envelope.h \
	src/common/file.c src/common/file.h \
	src/common/head_address.c src/common/head_address.h \
	src/common/identity.c src/common/identity.h \
	src/common/job.c src/common/job.h \
	src/common/log.c src/common/log.h \
	src/common/map.c src/common/map.h \
	src/common/mem.c src/common/mem.h \
	src/common/multi_prog.c src/common/multi_prog.h \
	src/common/name_request.c src/common/name_request.h \
	src/common/party.c src/common/party.h \
	src/common/ping.h \
	src/common/pmi_port.c src/common/pmi_port.h \
	src/common/protocol.h \
	src/common/setting_table.c \
	src/common/settings.c src/common/settings.h \
	src/common/spawn_plan.c src/common/spawn_plan.h \
	src/common/step.c src/common/step.h \
	src/common/text.c src/common/text.h \
	src/common/timer.c src/common/timer.h \
	src/common/util.h \
	src/common/watch.c src/common/watch.h \
	src/common/wire.c src/common/wire.h
