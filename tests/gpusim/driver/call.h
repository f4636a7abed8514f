/* What every entry point shares: the driver's one lock, counts, injected failures and refusals.
 * Unless it says otherwise, everything in this folder runs with that lock held. */
#ifndef GPUSIM_DRIVER_CALL_H
#define GPUSIM_DRIVER_CALL_H

#include "tests/gpusim/driver/api.h"
#include "tests/gpusim/machine/world.h"

/* The first line of an entry point. The lock is held until it returns. */
#define ENTER_AS(needs_init)                                                                \
    __attribute__((cleanup(call_end))) CUresult entry = call_begin(__func__, (needs_init)); \
    if (entry != CUDA_SUCCESS)                                                              \
    return entry
#define ENTER() ENTER_AS(true)
#define ENTER_BEFORE_INIT() ENTER_AS(false)

/* The program did what the documentation forbids. This stops the run, or under --return-errors
 * yields `status`. Failures that a correct program can meet are plainly returned instead. */
#define REFUSE(status, ...) (call_refuse((status), __VA_ARGS__), (CUresult)(status))

#define REQUIRE(condition)                                                      \
    do {                                                                        \
        if (!(condition))                                                       \
            return REFUSE(CUDA_ERROR_INVALID_VALUE, "requires %s", #condition); \
    } while (0)

CUresult call_begin(const char *symbol, bool needs_init);
void call_end(const CUresult *entry);
void call_refuse(CUresult status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For what is undefined or not simulated, where no error code would be true. */
_Noreturn void call_stop(const char *format, ...) __attribute__((format(printf, 1, 2)));

const char *call_name(void);

/* Where objects made by this call are counted until released, or NULL if they are no leak. */
struct function_record *call_maker(void);

void call_mark_initialised(void);

/* Set while this thread runs a host function, which may not call CUDA. Needs no lock. */
void call_forbid(bool forbidden);

uint64_t thread_serial(void); /* unlike a thread's id, never reused */

void driver_lock(void);
void driver_unlock(void);

/* Drops the lock until driver_wake() or for that long. */
void driver_sleep(long microseconds);
void driver_wake(void);

#endif
