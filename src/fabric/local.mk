# libfabric and rdma-core are loaded at run time; link with FAB_LIBS.
noinst_LIBRARIES += libfab.a
libfab_a_SOURCES = \
	src/fabric/buffer.c src/fabric/buffer.h \
	src/fabric/device.c src/fabric/device.h \
	src/fabric/efa.c src/fabric/efa.h \
	src/fabric/endpoint.c src/fabric/endpoint.h \
	src/fabric/fabric.c src/fabric/fabric.h \
	src/fabric/handles.h \
	src/fabric/library.c src/fabric/library.h \
	src/fabric/pace.c src/fabric/pace.h \
	src/fabric/provider.c src/fabric/provider.h \
	src/fabric/queues.c src/fabric/queues.h \
	src/fabric/ring.h \
	src/fabric/send_window.c src/fabric/send_window.h \
	src/fabric/shm.c src/fabric/shm.h \
	src/fabric/slingshot.c src/fabric/slingshot.h \
	src/fabric/slots.c src/fabric/slots.h \
	src/fabric/types.h \
	src/fabric/watchdog.c src/fabric/watchdog.h \
	src/fabric/worker.c src/fabric/worker.h \
	src/fabric/worker_process.c src/fabric/worker_process.h
FAB_LIBS = $(HWLOC_LIBS) $(EVENT_LIBS) -ldl -lrt
