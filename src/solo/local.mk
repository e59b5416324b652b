pkglibexec_PROGRAMS += pmix-fab-solo
pmix_fab_solo_SOURCES = src/solo/main.c src/solo/singleton.c src/solo/singleton.h
pmix_fab_solo_LDADD = libpmiwire.a $(BASE_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS)
