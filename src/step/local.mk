noinst_LIBRARIES += libstep.a
libstep_a_SOURCES = \
	src/step/node_set.c src/step/node_set.h \
	src/step/router.c src/step/router.h \
	src/step/srun.c src/step/srun.h \
	src/step/head_view.c src/step/head_view.h
