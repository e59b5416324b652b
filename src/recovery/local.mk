noinst_LIBRARIES += librecovery.a
librecovery_a_SOURCES = \
	src/recovery/handover.c src/recovery/handover.h \
	src/recovery/lost_nodes.c src/recovery/lost_nodes.h \
	src/recovery/saved_results.c src/recovery/saved_results.h
