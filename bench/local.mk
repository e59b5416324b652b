noinst_PROGRAMS += giant_job
giant_job_SOURCES = bench/giant.c
giant_job_LDADD = $(BASE_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS)
