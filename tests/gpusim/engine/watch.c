#include "tests/gpusim/engine/watch.h"

#include "tests/gpusim/engine/support.h"

static uint64_t fold(const uint8_t *bytes, unsigned size)
{
    switch (size) {
    case 1: return *bytes;
    case 2: return *(const uint16_t *)bytes;
    case 4: return *(const uint32_t *)bytes;
    case 8: return *(const uint64_t *)bytes;
    default: return ((const uint64_t *)bytes)[0] * 3 + ((const uint64_t *)bytes)[1];
    }
}

enum sight watches_note(struct watches *watches, const uint8_t *host, const uint8_t *seen,
                        unsigned size, uint64_t digest)
{
    unsigned used = smaller(watches->count, WATCHES), i = 0;
    while (i < used && watches->hosts[i] != host)
        i++;
    enum sight sight = i == used                       ? SIGHT_FIRST
                       : watches->digests[i] == digest ? SIGHT_SAME
                                                       : SIGHT_CHANGED;
    if (i == used)
        i = watches->count++ % WATCHES;
    watches->sizes[i] = size;
    watches->hosts[i] = host;
    watches->values[i] = fold(seen, size);
    watches->digests[i] = digest;
    return sight;
}

bool watches_changed(struct watches *watches)
{
    bool changed = false;
    for (unsigned i = 0; i < smaller(watches->count, WATCHES); i++) {
        uint64_t value = fold(watches->hosts[i], watches->sizes[i]);
        changed |= value != watches->values[i];
        watches->values[i] = value;
    }
    return changed;
}
