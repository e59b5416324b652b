noinst_LIBRARIES += libjob.a
libjob_a_SOURCES = \
	src/job/job.c src/job/job.def src/job/job.h \
	src/job/layout.c src/job/layout.h \
	src/job/multi_prog.c src/job/multi_prog.h \
	src/job/proc_set.c src/job/proc_set.def src/job/proc_set.h \
	src/job/spawn_plan.c src/job/spawn_plan.def src/job/spawn_plan.h \
	src/job/spawn_records.c \
	src/job/step.c src/job/step.def src/job/step.h
