# The installation has its own copy of OpenPMIx, since we use structures that
# change within a series. It is taken from PMIX_PREFIX: the system's, or the one
# that is built here.

# A run path of the older kind goes before a job's LD_LIBRARY_PATH.
OWN_PMIX_FLAGS = -L$(PMIX_LIBDIR) -Wl,--disable-new-dtags,-rpath,$(pkglibdir) $(AM_LDFLAGS)
OWN_PMIX_LIBS = -l:libpmix.so.2

# Components that the agent does without, as patterns for the shell.
UNUSED_COMPONENTS = *_gds_ds* | *_gds_shmem* | *_pcompress_* | *_pgpu_* | *_plog_stdfd* | \
	*_plog_syslog* | *_plog_smtp* | *_pmdl_* | *_pnet_* | *_prm_pals* | *_prm_pbs* | \
	*_prm_slurm* | *_psensor_* | *_pstrg_*

install-openpmix: $(BUILT_SOURCES)
	rm -rf $(DESTDIR)$(pkglibdir)/pmix $(DESTDIR)$(pkgdatadir)/pmix
	$(MKDIR_P) $(DESTDIR)$(pkglibdir)/pmix $(DESTDIR)$(pkgdatadir)/pmix
	$(INSTALL_PROGRAM) $(PMIX_LIBDIR)/libpmix.so.2 $(DESTDIR)$(pkglibdir)
	@for file in $(PMIX_LIBDIR)/pmix/*.so; do \
		case $${file##*/} in '*.so' | $(UNUSED_COMPONENTS)) continue ;; esac; \
		$(INSTALL_PROGRAM) "$$file" $(DESTDIR)$(pkglibdir)/pmix || exit; \
	done
	@for file in $(PMIX_PREFIX)/share/pmix/help-*.txt; do \
		test ! -f "$$file" || $(INSTALL_DATA) "$$file" $(DESTDIR)$(pkgdatadir)/pmix || exit; \
	done

uninstall-openpmix:
	rm -rf $(DESTDIR)$(pkglibdir)/libpmix.so.2 $(DESTDIR)$(pkglibdir)/pmix \
		$(DESTDIR)$(pkgdatadir)/pmix

.PHONY: install-openpmix uninstall-openpmix

if BUILD_PMIX
BUILT_SOURCES += openpmix/built

# In a copy, since a tree from git or from Debian first needs autogen.pl.
openpmix/built:
	@echo "  BUILD    OpenPMIx, from $(PMIX_SOURCE); see openpmix/log"
	@rm -rf openpmix && mkdir openpmix && cp -RpL $(PMIX_SOURCE) openpmix/source
	@chmod -R u+w openpmix/source
	+@(cd openpmix/source && { test -x configure || ./autogen.pl; } && \
		./configure --prefix=$(PMIX_PREFIX) --libdir=$(PMIX_LIBDIR) $(PMIX_OPTIONS) \
			CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' CFLAGS='$(CFLAGS)' LDFLAGS='$(LDFLAGS)' && \
		$(MAKE) -C include install DESTDIR= && $(MAKE) -C src install DESTDIR=) \
		>openpmix/log 2>&1 || { tail -n 30 openpmix/log; exit 1; }
	@touch $@
endif

distclean-local:
	rm -rf openpmix
