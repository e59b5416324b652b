# SPDX-License-Identifier: GPL-2.0-or-later
AC_PREREQ([2.69])
AC_INIT([pmix_fab], [0.2.0], [], [pmix_fab])
AC_CONFIG_SRCDIR([src/util/wire.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-pax -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
: ${AR_FLAGS=cr} ${ARFLAGS=cr}
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

FAB_SLURM

dnl Only for its headers. library.h names the oldest that is used at run time.
FAB_REQUIRE([FABRIC], [libfabric >= 1.11], [libfabric 1.11],
	    [libfabric-dev], [libfabric-devel])
FAB_REQUIRE([IBVERBS], [libibverbs libefa], [rdma-core],
	    [libibverbs-dev], [rdma-core-devel])
dnl The tests' emulator of EFA stands in for this function too.
AC_CHECK_DECL([efadv_create_cq], [], [], [#include <infiniband/efadv.h>])
AM_CONDITIONAL([EMULATE_EFA], [test "$ac_cv_have_decl_efadv_create_cq" = yes])
FAB_REQUIRE([HWLOC], [hwloc >= 2.2], [hwloc 2.2], [libhwloc-dev], [hwloc-devel])
FAB_REQUIRE([EVENT], [libevent_core >= 2.1], [libevent 2.1],
	    [libevent-dev], [libevent-devel])
FAB_REQUIRE([SODIUM], [libsodium >= 1.0.18], [libsodium 1.0.18],
	    [libsodium-dev], [libsodium-devel])
FAB_REQUIRE([JSON], [json-c >= 0.13], [json-c 0.13], [libjson-c-dev], [json-c-devel])
FAB_REQUIRE([DW], [libdw >= 0.176], [libdw of elfutils 0.176],
	    [libdw-dev], [elfutils-devel])
FAB_REQUIRE([CHECK], [check >= 0.12], [the unit test library check 0.12],
	    [check], [check-devel])

FAB_PMIX
FAB_STATIC_LIBC
FAB_COMPILER_FLAGS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
