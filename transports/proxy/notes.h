/* What clerks signal to each other, in 32 bits.
 *
 * A small message goes straight into its sender's cells. If they are full it is announced, as is
 * every large message of an exchange, whose receiver must not hold a slot for a sender that is
 * late. The receiver then grants a slot. A collective needs all of its peers anyway, so its large
 * messages are granted unannounced. */
#ifndef TUTTI_TRANSPORTS_PROXY_NOTES_H
#define TUTTI_TRANSPORTS_PROXY_NOTES_H

#include <stdint.h>

enum note_kind {
    /* About one message. */
    NOTE_IN_CELLS,
    NOTE_ANNOUNCED,
    NOTE_GRANTED,
    NOTE_IN_SLOT,

    NOTE_CELLS_FREED,
    NOTE_GREETING, /* says nothing, but finds out whether the peer can be reached */
    NOTE_FAREWELL,
    NOTE_FAREWELL_HEARD,
};

enum { SEQUENCE_BITS = 10, FREED_BITS = 16 };

union note {
    uint32_t signal;
    struct {
        uint32_t kind : 3;
        uint32_t flow : 7; /* twice the lane, and one more for an exchange */
        uint32_t sequence : SEQUENCE_BITS;
        uint32_t place : 6; /* a slot, or the first cell */
        uint32_t cells : 6;
    };
    struct {
        uint32_t : 3;
        uint32_t first_freed : 6;
        uint32_t freed : FREED_BITS;
    };
};

#endif
