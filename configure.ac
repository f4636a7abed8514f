AC_INIT([Tutti], [0.1.0], [], [tutti])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([include/tutti.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AM_CONDITIONAL([WERROR], [test "x$enable_werror" = xyes])

AM_CONDITIONAL([NATIVE_BUILD], [test "$cross_compiling" != yes])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

# Sets a variable to some flags, or to nothing if the compiler refuses them.
m4_define([TUTTI_OPTIONAL_CFLAGS], [
  AC_SUBST([$1], ["$2"])
  plain_cflags=$CFLAGS
  CFLAGS="$CFLAGS $$1"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM], [], [$1=])
  CFLAGS=$plain_cflags])

# At -O2, GCC keeps the host's arithmetic in vectors only with these. Clang has no such flags.
TUTTI_OPTIONAL_CFLAGS([VECTOR_CFLAGS],
  [-fvect-cost-model=dynamic -fpeel-loops -fno-tree-loop-distribute-patterns])

# On x86, GCC clears a call's structs with `rep stos`, whose start takes a tenth of a short call.
TUTTI_OPTIONAL_CFLAGS([STRUCT_CFLAGS], [-mstringop-strategy=libcall])

TUTTI_CHECK_CUDA

# Only the header is needed, from rdma-core 28 or later. The library is loaded on demand.
AC_ARG_WITH([verbs],
  [AS_HELP_STRING([--without-verbs], [leave out InfiniBand and RoCE, even if libibverbs is there])])
have_verbs=no
AS_IF([test "x$with_verbs" != xno],
  [AC_CHECK_DECL([IBV_ACCESS_RELAXED_ORDERING], [have_verbs=yes], [], [#include <infiniband/verbs.h>])])
AS_CASE([$have_verbs,$with_verbs],
  [no,yes], [AC_MSG_ERROR([rdma-core 28 or later was not found. Install it (Debian and Ubuntu: libibverbs-dev).])],
  [no,], [AC_MSG_WARN([rdma-core 28 or later was not found, so InfiniBand and RoCE are left out (Debian and Ubuntu: libibverbs-dev).])])
AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])

# Likewise only UCX's headers.
AC_ARG_WITH([ucx], [AS_HELP_STRING([--without-ucx], [leave out UCX, even if it is there])])
have_ucx=no
AS_IF([test "x$with_ucx" != xno], [PKG_CHECK_MODULES([UCX], [ucx >= 1.13], [have_ucx=yes], [:])])
AS_IF([test "$have_ucx,$with_ucx" = no,yes],
  [AC_MSG_ERROR([UCX 1.13 or later was not found. Install it (Debian and Ubuntu: libucx-dev).])])
AM_CONDITIONAL([HAVE_UCX], [test "$have_ucx" = yes])

# And only OpenSSL's.
AC_ARG_WITH([openssl],
  [AS_HELP_STRING([--without-openssl], [leave out TLS, even if OpenSSL is there])])
have_openssl=no
AS_IF([test "x$with_openssl" != xno],
  [PKG_CHECK_MODULES([OPENSSL], [libssl >= 3.0], [have_openssl=yes], [:])])
AS_CASE([$have_openssl,$with_openssl],
  [no,yes], [AC_MSG_ERROR([OpenSSL 3 was not found. Install it (Debian and Ubuntu: libssl-dev).])],
  [no,], [AC_MSG_WARN([OpenSSL 3 was not found, so TLS between hosts is left out (Debian and Ubuntu: libssl-dev).])])
AM_CONDITIONAL([HAVE_OPENSSL], [test "$have_openssl" = yes])

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1], [],
  [AC_MSG_ERROR([hwloc 2.1 or later was not found. Install it (Debian and Ubuntu: libhwloc-dev).])])
PKG_CHECK_MODULES([EXPAT], [expat >= 2.2], [],
  [AC_MSG_ERROR([Expat was not found. Install it (Debian and Ubuntu: libexpat1-dev).])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
  [AC_MSG_ERROR([Jansson was not found. Install it (Debian and Ubuntu: libjansson-dev).])])
PKG_CHECK_MODULES([CRITERION], [criterion >= 2.3], [have_criterion=yes], [have_criterion=no])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
