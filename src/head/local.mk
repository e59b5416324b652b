noinst_LIBRARIES += libhead.a
libhead_a_SOURCES = \
	src/head/head.c src/head/head.h \
	src/head/rank_requests.c src/head/rank_requests.h

pkglibexec_PROGRAMS += pmix-fab-head
pmix_fab_head_SOURCES = src/head/main.c
pmix_fab_head_LDADD = libhead.a libtools.a $(FEATURE_LIBS) librpc.a libcoll.a $(LINK_LIBS)
