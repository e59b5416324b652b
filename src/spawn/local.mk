noinst_LIBRARIES += libspawn.a
libspawn_a_SOURCES = \
	src/spawn/allocation.c src/spawn/allocation.h \
	src/spawn/inheritance.c src/spawn/inheritance.h \
	src/spawn/launch.c src/spawn/launch.h \
	src/spawn/launch_errors.c src/spawn/launch_errors.h \
	src/spawn/parent.c src/spawn/parent.h \
	src/spawn/placement.c src/spawn/placement.h \
	src/spawn/request.c src/spawn/request.h \
	src/spawn/spawner.c src/spawn/spawner.h
