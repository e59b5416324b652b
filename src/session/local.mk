noinst_LIBRARIES += libsession.a
libsession_a_SOURCES = \
	src/session/cross_job_coll.c src/session/cross_job_coll.h \
	src/session/hub.c src/session/hub.h \
	src/session/hub_address.c src/session/hub_address.h \
	src/session/name_store.c src/session/name_store.h \
	src/session/rendezvous.c src/session/rendezvous.h \
	src/session/session.c src/session/session.h
