dist_man_MANS = doc/pmix-fab.1 doc/pmix_fab.conf.5
dist_doc_DATA = README.md CHANGELOG.md

user_manualdir = $(docdir)/doc/user
dist_user_manual_DATA = \
	doc/user/ai-jobs.md \
	doc/user/containers.md \
	doc/user/ending.md \
	doc/user/features.md \
	doc/user/recovery.md \
	doc/user/status.md \
	doc/user/troubleshooting.md

admin_manualdir = $(docdir)/doc/admin
dist_admin_manual_DATA = \
	doc/admin/efa.md \
	doc/admin/from-stock.md \
	doc/admin/install.md \
	doc/admin/operating.md \
	doc/admin/parallelcluster.md \
	doc/admin/performance.md \
	doc/admin/performance.svg \
	doc/admin/security.md

developer_manualdir = $(docdir)/doc/developer
dist_developer_manual_DATA = \
	doc/developer/architecture.md \
	doc/developer/efa-emulator.md \
	doc/developer/scale.md \
	doc/developer/testing.md \
	doc/developer/wire.md
