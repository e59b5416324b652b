noinst_LIBRARIES += libhead.a
libhead_a_SOURCES = \
	src/head/absentees.c src/head/absentees.h \
	src/head/estate.c src/head/estate.h \
	src/head/failure.c src/head/failure.h \
	src/head/head.c src/head/head.h \
	src/head/heritage.c src/head/heritage.h \
	src/head/inquiry.c src/head/inquiry.h \
	src/head/invitation.c src/head/invitation.h \
	src/head/launch.c src/head/launch.h \
	src/head/launch_errors.c src/head/launch_errors.h \
	src/head/look.c src/head/look.h \
	src/head/losses.c src/head/losses.h \
	src/head/needed.c src/head/needed.h \
	src/head/node_set.c src/head/node_set.h \
	src/head/picture.c src/head/picture.h \
	src/head/placement.c src/head/placement.h \
	src/head/policy.c src/head/policy.h \
	src/head/rendezvous.c src/head/rendezvous.h \
	src/head/reports.c src/head/reports.h \
	src/head/requests.c src/head/requests.h \
	src/head/router.c src/head/router.h \
	src/head/session.c src/head/session.h \
	src/head/silence.c src/head/silence.h \
	src/head/spawner.c src/head/spawner.h \
	src/head/srun.c src/head/srun.h \
	src/head/stats.c src/head/stats.h \
	src/head/tools.c src/head/tools.h \
	src/head/trouble.c src/head/trouble.h \
	src/head/verdict.c src/head/verdict.h \
	src/head/view.c src/head/view.h

pkglibexec_PROGRAMS += pmix-fab-head
pmix_fab_head_SOURCES = src/head/main.c
pmix_fab_head_LDADD = libhead.a libhub.a librpc.a libcoll.a $(LINK_LIBS)
