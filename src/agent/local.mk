pkglibexec_PROGRAMS += pmix-fab-agent
pmix_fab_agent_SOURCES = \
	src/agent/about_build.c src/agent/about_build.h \
	src/agent/agent.c src/agent/agent.h \
	src/agent/task_ending.c src/agent/task_ending.h \
	src/agent/main.c \
	src/agent/memory.c src/agent/memory.h \
	src/agent/network.c src/agent/network.h \
	src/agent/peer_failures.c src/agent/peer_failures.h \
	src/agent/policy.c src/agent/policy.h \
	src/agent/privilege.c src/agent/privilege.h \
	src/agent/spool.c src/agent/spool.h \
	src/agent/teardown.c src/agent/teardown.h
pmix_fab_agent_LDADD = libstatus.a libtasks.a libhost.a libpmifront.a $(FEATURE_LIBS) \
	librpc.a libpmiwire.a libcoll.a $(LINK_LIBS) \
	$(OWN_PMIX_LIBS) $(HWLOC_LIBS)
pmix_fab_agent_LDFLAGS = $(OWN_PMIX_FLAGS)
