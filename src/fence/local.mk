noinst_LIBRARIES += libfence.a
libfence_a_SOURCES = \
	src/fence/inquiry_answers.c src/fence/inquiry_answers.h \
	src/fence/rank_coll.c src/fence/rank_coll.h \
	src/fence/stall.c src/fence/stall.h
