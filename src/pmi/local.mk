noinst_LIBRARIES += libpmifront.a
libpmifront_a_SOURCES = \
	src/pmi/front_end.c src/pmi/front_end.h \
	src/pmi/job_forming.c src/pmi/job_forming.h \
	src/pmi/listener.c src/pmi/listener.h \
	src/pmi/requests.c src/pmi/requests.h

pkglibexec_PROGRAMS += pmix-fab-singleton
pmix_fab_singleton_SOURCES = src/pmi/singleton.c src/pmi/singleton.h \
	src/pmi/singleton_main.c
pmix_fab_singleton_LDADD = libpmiwire.a $(BASE_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS)
