dist_man_MANS = doc/pmix-fab.1 doc/pmix_fab.conf.5
dist_doc_DATA = README.md

manualdir = $(docdir)/doc
dist_manual_DATA = \
	doc/architecture.md \
	doc/containers.md \
	doc/efa-emulator.md \
	doc/efa.md \
	doc/ending.md \
	doc/features.md \
	doc/from-stock.md \
	doc/install.md \
	doc/parallelcluster.md \
	doc/performance.md \
	doc/performance.svg \
	doc/recovery.md \
	doc/scale.md \
	doc/security.md \
	doc/status.md \
	doc/testing.md \
	doc/troubleshooting.md \
	doc/wire.md
