noinst_PROGRAMS += register_job
register_job_SOURCES = bench/register.c
register_job_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=PMIx_server_register_nspace
register_job_LDADD = $(pmix_fab_agent_LDADD)
