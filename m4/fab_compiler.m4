# SPDX-License-Identifier: GPL-2.0-or-later
# FAB_COMPILER_FLAGS: WARNING_CFLAGS and SANITIZER_FLAGS.
AC_DEFUN([FAB_COMPILER_FLAGS], [
WARNING_CFLAGS="-Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wvla"
WARNING_CFLAGS="$WARNING_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wundef"
WARNING_CFLAGS="$WARNING_CFLAGS -Wpointer-arith -Wwrite-strings"
dnl Before release 11, gcc takes a nested compound literal for a missing field.
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#if __GNUC__ < 11 && !defined(__clang__)
#error
#endif]])], [], [WARNING_CFLAGS="$WARNING_CFLAGS -Wno-missing-field-initializers"])
AC_ARG_ENABLE([werror],
	[AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers=LIST],
		[build the programs and unit tests with -fsanitize=LIST])],
	[], [enable_sanitizers=no])
AS_IF([test "x$enable_sanitizers" = xyes], [enable_sanitizers=address,undefined])
AS_IF([test "x$enable_sanitizers" != xno], [
	SANITIZER_FLAGS="-fsanitize=$enable_sanitizers -fno-sanitize-recover=all"
	SANITIZER_FLAGS="$SANITIZER_FLAGS -fno-omit-frame-pointer"
	AC_DEFINE([WITH_SANITIZERS], [1], [Define if built with sanitizers.])
])
AC_SUBST([SANITIZER_FLAGS])
])

# FAB_STATIC_LIBC: pmix-fab-exec runs in containers, whose libraries may be any.
AC_DEFUN([FAB_STATIC_LIBC], [
AC_MSG_CHECKING([for a static C library])
fab_saved_ldflags=$LDFLAGS
LDFLAGS="$LDFLAGS -static"
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes])],
	[AC_MSG_ERROR([there is none.
Install libc6-dev (Debian), glibc-static (EL, in CRB or PowerTools, and Amazon
Linux) or glibc-devel-static (SLES).])])
LDFLAGS=$fab_saved_ldflags
])
