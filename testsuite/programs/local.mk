# The cluster tests' programs are built on request, so that nothing else needs
# an MPI. They land in programs/. ONLY may name some.
test-programs: $(BUILT_SOURCES) $(emulator_files)
	@$(MKDIR_P) programs
	@$(MAKE) -C programs -f $(abs_srcdir)/testsuite/programs/programs.mk $(ONLY) \
		CC='$(CC)' CFLAGS='-D_GNU_SOURCE $(PLAIN_CFLAGS) $(CFLAGS)' \
		SLURM_CFLAGS='-isystem $(abs_builddir)/slurm-include -isystem $(SLURM_SOURCE)' \
		PMIX_CFLAGS='$(PMIX_CFLAGS)' PMIX_LIBS='$(PMIX_LIBS)'
.PHONY: test-programs
