# `make check` runs its quick size. See doc/developer/scale.md.
check_PROGRAMS += scale_sim
TESTS += scale_sim
scale_sim_SOURCES = \
	bench/sim/bootstrap.c bench/sim/bootstrap.h \
	bench/sim/fence.h \
	bench/sim/main.c \
	bench/sim/model.c bench/sim/model.h \
	bench/sim/ours.c \
	bench/sim/yardsticks.c
scale_sim_LDADD = libcoll.a $(LINK_TEST_LIBS)
