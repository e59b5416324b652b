noinst_LIBRARIES += libconf.a
libconf_a_SOURCES = \
	src/conf/build.h \
	src/conf/conf_file.c src/conf/conf_file.h \
	src/conf/names.h \
	src/conf/own_openpmix.c src/conf/own_openpmix.h \
	src/conf/setting_table.c \
	src/conf/settings.c src/conf/settings.h
