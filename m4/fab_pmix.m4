# SPDX-License-Identifier: GPL-2.0-or-later
# FAB_PMIX: choose the OpenPMIx of which the installation gets a copy.
AC_DEFUN([FAB_PMIX], [
AC_ARG_WITH([pmix-source],
	[AS_HELP_STRING([--with-pmix-source=DIR],
		[an unpacked OpenPMIx source tree, to build in place of the system's])])
AS_CASE([$with_pmix_source], [""|no], [_FAB_PMIX_SYSTEM], [_FAB_PMIX_SOURCE])

dnl The headers that it installs for PRRTE name its public ones from its prefix.
PMIX_CFLAGS="$PMIX_CFLAGS -idirafter $fab_pmix_include/pmix"
PMIX_CFLAGS="$PMIX_CFLAGS -idirafter $fab_pmix_include/pmix/src/include"
PMIX_CFLAGS="$PMIX_CFLAGS -idirafter $fab_pmix_include/.."
PMIX_LIBS="-L$PMIX_LIBDIR -Wl,-rpath,$PMIX_LIBDIR -lpmix"
AS_IF([test -z "$PMIX_SOURCE"], [_FAB_PMIX_INTERNALS])

AM_CONDITIONAL([BUILD_PMIX], [test -n "$PMIX_SOURCE"])
AC_SUBST([PMIX_SOURCE])
AC_SUBST([PMIX_OPTIONS])
AC_SUBST([PMIX_PREFIX])
AC_SUBST([PMIX_LIBDIR])
AC_SUBST([PMIX_CFLAGS])
AC_SUBST([PMIX_LIBS])
])

m4_define([_FAB_PMIX_ADVICE], [Unpack a release of OpenPMIx from 4.2.2 to 7, best one of 5.0, and name it
with --with-pmix-source=DIR. Or add the folder with another pmix.pc to
PKG_CONFIG_PATH.])

# _FAB_PMIX_RELEASE(WHOSE): refuse $fab_pmix_release unless we support it.
AC_DEFUN([_FAB_PMIX_RELEASE], [
AS_CASE([$fab_pmix_release],
	[4.2.@<:@01@:>@ | 4.2.@<:@01@:>@@<:@!0-9@:>@*], [fab_pmix_supported=no],
	[4.2.* | @<:@567@:>@.*], [fab_pmix_supported=yes],
	[fab_pmix_supported=no])
AS_IF([test $fab_pmix_supported = no],
	[AC_MSG_ERROR([$1 is $fab_pmix_release, which pmix_fab cannot use.
_FAB_PMIX_ADVICE])])
])

AC_DEFUN([_FAB_PMIX_SYSTEM], [
AC_MSG_CHECKING([for the system's OpenPMIx])
fab_pmix_release=`$PKG_CONFIG --modversion pmix 2>&AS_MESSAGE_LOG_FD` ||
	AC_MSG_ERROR([pkg-config finds none.
_FAB_PMIX_ADVICE])
AC_MSG_RESULT([$fab_pmix_release])
_FAB_PMIX_RELEASE([the system's OpenPMIx])
PMIX_PREFIX=`$PKG_CONFIG --variable=prefix pmix`
PMIX_LIBDIR=`$PKG_CONFIG --variable=libdir pmix`
fab_pmix_include=`$PKG_CONFIG --variable=includedir pmix`
AS_IF([test "$fab_pmix_include" != /usr/include],
	[PMIX_CFLAGS="-isystem $fab_pmix_include"])
AS_IF([test ! -f "$PMIX_LIBDIR/libpmix.so.2"],
	[AC_MSG_ERROR([$PMIX_LIBDIR has no libpmix.so.2.
_FAB_PMIX_ADVICE])])
])

AC_DEFUN([_FAB_PMIX_SOURCE], [
AC_MSG_CHECKING([for OpenPMIx's source tree])
AS_IF([test ! -f "$with_pmix_source/VERSION" ||
       test ! -f "$with_pmix_source/src/server/pmix_server_ops.h"],
	[AC_MSG_ERROR([$with_pmix_source is not an OpenPMIx source tree:
it lacks VERSION or src/server/pmix_server_ops.h.])])
PMIX_SOURCE=`cd "$with_pmix_source" && pwd`
fab_pmix_release=`$AWK -F= '{ part@<:@$[]1@:>@ = $[]2 } END {
	print part@<:@"major"@:>@ "." part@<:@"minor"@:>@ "." part@<:@"release"@:>@ }' "$PMIX_SOURCE/VERSION"`
AC_MSG_RESULT([$PMIX_SOURCE ($fab_pmix_release)])
_FAB_PMIX_RELEASE([the OpenPMIx in $PMIX_SOURCE])
AS_IF([test ! -x "$PMIX_SOURCE/configure"], [
	for fab_tool in perl autoconf automake libtoolize flex; do
		AS_IF([! command -v $fab_tool >/dev/null],
			[AC_MSG_ERROR([$PMIX_SOURCE has no configure script, and making one
needs $fab_tool. Install that, or unpack one of OpenPMIx's release tarballs.])])
	done])

PMIX_PREFIX=`pwd`/openpmix/install
PMIX_LIBDIR=$PMIX_PREFIX/lib
fab_pmix_include=$PMIX_PREFIX/include
PMIX_CFLAGS="-isystem $fab_pmix_include"
dnl It must use our libevent and hwloc: we share its loop, and lend it a topology.
PMIX_OPTIONS="--disable-dlopen --disable-static --disable-devel-check --disable-debug"
PMIX_OPTIONS="$PMIX_OPTIONS --disable-pmix-binaries --disable-sphinx --without-zlib"
PMIX_OPTIONS="$PMIX_OPTIONS --enable-mca-no-build=gds-ds12,gds-ds21,gds-shmem,gds-shmem2"
for fab_module in libevent_core hwloc; do
	fab_dir=`$PKG_CONFIG --variable=prefix $fab_module`
	AS_IF([test "$fab_dir" != /usr],
		[PMIX_OPTIONS="$PMIX_OPTIONS --with-${fab_module%_core}=$fab_dir"])
done
AS_IF([test "$cross_compiling" = yes], [PMIX_OPTIONS="$PMIX_OPTIONS --host=$host"])
])

AC_DEFUN([_FAB_PMIX_INTERNALS], [
fab_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS -D_GNU_SOURCE $PMIX_CFLAGS $HWLOC_CFLAGS $EVENT_CFLAGS"
AC_CHECK_HEADER([src/server/pmix_server_ops.h], [],
	[AC_MSG_ERROR([the headers that OpenPMIx installs for PRRTE are missing from
$fab_pmix_include/pmix, or do not compile (see config.log).
_FAB_PMIX_ADVICE])],
	[#include "src/include/pmix_config.h"])
AC_MSG_CHECKING([whether OpenPMIx uses libevent])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include "src/include/pmix_config.h"
#if PMIX_HAVE_LIBEV
#error
#endif]])], [AC_MSG_RESULT([yes])],
	[AC_MSG_ERROR([it was built with libev, whose event loop we cannot share.
_FAB_PMIX_ADVICE])])
CPPFLAGS=$fab_saved_cppflags
])
