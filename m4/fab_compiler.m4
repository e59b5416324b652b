# SPDX-License-Identifier: GPL-2.0-or-later
# FAB_COMPILER_FLAGS: WARNING_CFLAGS and SANITIZER_FLAGS.
AC_DEFUN([FAB_COMPILER_FLAGS], [
WARNING_CFLAGS="-Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2 -Wvla"
WARNING_CFLAGS="$WARNING_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wundef"
WARNING_CFLAGS="$WARNING_CFLAGS -Wpointer-arith -Wwrite-strings"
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
