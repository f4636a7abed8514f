# TUTTI_CHECK_CUDA
# Finds a CUDA Toolkit of 12.8 or later. Sets the conditional HAVE_CUDA and the variables NVCC,
# CUDA_HOME, CUDA_CPPFLAGS and CUDA_MAJOR, or stops unless --without-cuda was given.
AC_DEFUN([TUTTI_CHECK_CUDA], [
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda=DIR], [use the CUDA Toolkit in DIR (default: $CUDA_HOME, nvcc on
    the PATH, then /usr/local/cuda); --without-cuda builds for host memory only])],
  [], [with_cuda=yes])

AS_IF([test "x$with_cuda" != xno], [
  AS_IF([test "x$with_cuda" = xyes],
    [cuda_search="${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin"],
    [cuda_search="$with_cuda/bin"])
  cuda_remedy="Give a toolkit with --with-cuda=DIR, or pass --without-cuda to build for host memory only."

  AC_PATH_PROG([NVCC], [nvcc], [no], [$cuda_search])
  AS_IF([test "$NVCC" = no],
    [AC_MSG_ERROR([nvcc was not found; Tutti needs CUDA Toolkit 12.8 or later. $cuda_remedy])])

  AC_MSG_CHECKING([the CUDA Toolkit's version])
  cuda_release=`"$NVCC" --version | sed -n 's/.*release \([[0-9]]*\.[[0-9]]*\).*/\1/p'`
  AC_MSG_RESULT([${cuda_release:-unknown}])
  AS_VERSION_COMPARE([${cuda_release:-0}], [12.8],
    [AC_MSG_ERROR([$NVCC is release ${cuda_release:-unknown}; Tutti needs 12.8 or later. $cuda_remedy])])
  CUDA_MAJOR=${cuda_release%%.*}

  cuda_nvcc=`readlink -f "$NVCC"`
  CUDA_HOME=${cuda_nvcc%/bin/nvcc}
  cuda_include=
  for dir in "$CUDA_HOME/include" "$CUDA_HOME"/targets/*/include /usr/include; do
    AS_IF([test -f "$dir/cuda.h"], [cuda_include=$dir; break])
  done
  AS_CASE([$cuda_include],
    [""], [AC_MSG_ERROR([cuda.h was not found under $CUDA_HOME. $cuda_remedy])],
    [/usr/include], [CUDA_CPPFLAGS="-DTUTTI_HAVE_CUDA"],
    [CUDA_CPPFLAGS="-DTUTTI_HAVE_CUDA -isystem $cuda_include"])
])

AC_SUBST([CUDA_HOME])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_MAJOR])
AM_CONDITIONAL([HAVE_CUDA], [test "x$with_cuda" != xno])
])
