noinst_LIBRARIES += libio.a
libio_a_SOURCES = \
	src/io/engine.c src/io/engine.h \
	src/io/listen.c src/io/listen.h \
	src/io/owner.c src/io/owner.h \
	src/io/user_listener.c src/io/user_listener.h \
	src/io/tcp.c src/io/tcp.h
