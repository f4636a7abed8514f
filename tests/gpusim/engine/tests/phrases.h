/* Pieces of PTX that several tests use. */
#ifndef GPUSIM_ENGINE_TESTS_PHRASES_H
#define GPUSIM_ENGINE_TESTS_PHRASES_H

/* Repeats a load into %r7 until it gives at least `value`. */
#define WAIT(load, address, value)                                                                 \
    "{ AGAIN: " load ".u32 %r7, [" address "]; setp.lt.u32 %p3, %r7, " #value "; @%p3 bra AGAIN; " \
    "}"

/* Runs `body` only in one thread, one warp or one block. */
#define ONLY(test, body) "{ " test "; @!%p2 bra SKIP; " body " SKIP: }"
#define THREAD(n, body) ONLY("setp.eq.u32 %p2, %t, " #n, body)
#define WARP(n, body) ONLY("shr.u32 %r6, %t, 5; setp.eq.u32 %p2, %r6, " #n, body)
#define BLOCK(n, body) ONLY("setp.eq.u32 %p2, %b, " #n, body)

#endif
