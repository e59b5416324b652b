noinst_LIBRARIES += libcommon.a
libcommon_a_SOURCES = \
	src/common/blob.c src/common/blob.h \
	src/common/clock.c src/common/clock.h \
	src/common/conf_file.c src/common/conf_file.h \
	src/common/log.c src/common/log.h \
	src/common/map.c src/common/map.h \
	src/common/mem.c src/common/mem.h \
	src/common/setting_table.c \
	src/common/settings.c src/common/settings.h \
	src/common/text.c src/common/text.h \
	src/common/util.h \
	src/common/wire.c src/common/wire.h
