noinst_LIBRARIES += libstatus.a
libstatus_a_SOURCES = \
	src/status/collector.c src/status/collector.h \
	src/status/limit_report.c src/status/limit_report.h \
	src/status/listener.c src/status/listener.h \
	src/status/print.c src/status/print.h \
	src/status/rank_set.c src/status/rank_set.h \
	src/status/rank_stacks.c src/status/rank_stacks.h \
	src/status/report_draft.c src/status/report_draft.h \
	src/status/snapshot.c src/status/snapshot.h \
	src/status/stack_text.c src/status/stack_text.h \
	src/status/stack_tree.c src/status/stack_tree.h \
	src/status/stats.c src/status/stats.h \
	src/status/step_log.c src/status/step_log.h \
	src/status/time_limit.c src/status/time_limit.h
