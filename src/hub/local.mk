noinst_LIBRARIES += libhub.a
libhub_a_SOURCES = \
	src/hub/hub.c src/hub/hub.h \
	src/hub/meet.c src/hub/meet.h \
	src/hub/name_store.c src/hub/name_store.h
