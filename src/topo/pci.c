#include "src/topo/pci.h"

#include "src/base/span.h"

#include <stdlib.h>
#include <string.h>

static bool parse_hex(struct span digits, size_t most, uint32_t *value)
{
    if (digits.length == 0 || digits.length > most ||
        strspn(digits.start, "0123456789abcdefABCDEF") != digits.length)
        return false;
    *value = strtoul(digits.start, NULL, 16);
    return true;
}

pci_address pci_parse(const char *bus_id)
{
    struct span rest = span_trim(span_of(bus_id));
    bool has_domain = strchr(bus_id, ':') != strrchr(bus_id, ':');
    uint32_t domain = 0, bus, slot, function;
    if ((has_domain && !parse_hex(span_take(&rest, ":"), 8, &domain)) ||
        !parse_hex(span_take(&rest, ":"), 2, &bus) || !parse_hex(span_take(&rest, "."), 2, &slot) ||
        !parse_hex(rest, 1, &function))
        return NO_PCI_ADDRESS;
    return pci_address_of(domain, bus, slot, function);
}

enum status pci_add(struct pci_tree *tree, const struct pci_device *device)
{
    struct pci_device *devices = reallocarray(tree->devices, tree->count + 1, sizeof *devices);
    if (!devices)
        return fail_out_of_memory();
    devices[tree->count++] = *device;
    tree->devices = devices;
    return STATUS_OK;
}

const struct pci_device *pci_find(const struct pci_tree *tree, pci_address address)
{
    const struct pci_device *sibling = NULL;
    for (uint32_t i = 0; i < tree->count; i++) {
        const struct pci_device *device = &tree->devices[i];
        if (device->address == address)
            return device;
        if (!sibling && pci_same_card(device->address, address))
            sibling = device;
    }
    return sibling;
}
