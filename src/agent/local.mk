pkglibexec_PROGRAMS += pmix-fab-agent
pmix_fab_agent_SOURCES = \
	src/agent/about.c src/agent/about.h \
	src/agent/agent.c src/agent/agent.h \
	src/agent/bulletin.c src/agent/bulletin.h \
	src/agent/departure.c src/agent/departure.h \
	src/agent/ending.c src/agent/ending.h \
	src/agent/execs.c src/agent/execs.h \
	src/agent/exits.c src/agent/exits.h \
	src/agent/main.c \
	src/agent/memory.c src/agent/memory.h \
	src/agent/network.c src/agent/network.h \
	src/agent/obituary.c src/agent/obituary.h \
	src/agent/pmi_door.c src/agent/pmi_door.h \
	src/agent/pmi_front.c src/agent/pmi_front.h \
	src/agent/pmi_muster.c src/agent/pmi_muster.h \
	src/agent/pmi_requests.c src/agent/pmi_requests.h \
	src/agent/policy.c src/agent/policy.h \
	src/agent/privilege.c src/agent/privilege.h \
	src/agent/share.c src/agent/share.h \
	src/agent/spool.c src/agent/spool.h \
	src/agent/stacks.c src/agent/stacks.h \
	src/agent/stepds.c src/agent/stepds.h \
	src/agent/tasks.c src/agent/tasks.h \
	src/agent/torch.c src/agent/torch.h \
	src/agent/visits.c src/agent/visits.h
pmix_fab_agent_LDADD = libhost.a libnode.a librpc.a libpmiwire.a libcoll.a $(LINK_LIBS) \
	$(OWN_PMIX_LIBS) $(HWLOC_LIBS)
pmix_fab_agent_LDFLAGS = $(OWN_PMIX_FLAGS)
