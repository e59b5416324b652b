noinst_LIBRARIES += libfailure.a
libfailure_a_SOURCES = \
	src/failure/early_exits.c src/failure/early_exits.h \
	src/failure/first_failure.c src/failure/first_failure.h \
	src/failure/missing_ranks.c src/failure/missing_ranks.h \
	src/failure/rank_failures.c src/failure/rank_failures.h \
	src/failure/silent_nodes.c src/failure/silent_nodes.h \
	src/failure/stall_inquiry.c src/failure/stall_inquiry.h \
	src/failure/step_end.c src/failure/step_end.h \
	src/failure/step_policy.c src/failure/step_policy.h \
	src/failure/stepd_reports.c src/failure/stepd_reports.h \
	src/failure/transport_warnings.c src/failure/transport_warnings.h
