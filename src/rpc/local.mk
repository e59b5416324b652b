noinst_LIBRARIES += librpc.a
librpc_a_SOURCES = \
	src/rpc/pipe.c src/rpc/pipe.h \
	src/rpc/rpc.c src/rpc/rpc.h
