noinst_LIBRARIES += libtasks.a
libtasks_a_SOURCES = \
	src/tasks/spawned_execs.c src/tasks/spawned_execs.h \
	src/tasks/exits.c src/tasks/exits.h \
	src/tasks/rank_reports.c src/tasks/rank_reports.h \
	src/tasks/shared_node.c src/tasks/shared_node.h \
	src/tasks/stepds.c src/tasks/stepds.h \
	src/tasks/tasks.c src/tasks/tasks.h \
	src/tasks/torch.c src/tasks/torch.h
