#include "src/topo/file.h"

#include "src/base/span.h"

#include <expat.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 64, MAX_OS_INDEX = 65535, CHUNK_BYTES = 8192 };

/* The elements that shape the tree. The first is NCCL's root, and the last two are hwloc's. */
enum element { OTHER = -1, SYSTEM, CPU, PCI, TOPOLOGY, OBJECT };
static const char *const element_names[] = {"system", "cpu", "pci", "topology", "object", NULL};

struct reader {
    const char *path;
    XML_Parser parser;
    enum status status;
    struct survey *survey;
    unsigned depth;
    enum element open[MAX_NESTING];
    unsigned long root_line;
    struct pci_device next; /* the place of a <pci> that would open now */
    FILE *copy;             /* for hwloc, whose own parser may know no comments or encodings */
};

__attribute__((format(printf, 2, 3))) static enum status malformed(const struct reader *reader,
                                                                   const char *format, ...)
{
    char cause[FAILURE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return fail(STATUS_ARGUMENT,
                "%s:%lu: %s. Correct this topology file, or change NCCL_TOPO_FILE.", reader->path,
                (unsigned long)XML_GetCurrentLineNumber(reader->parser), cause);
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    return NULL;
}

static enum status read_bus_id(const struct reader *reader, const char *text, pci_address *address)
{
    *address = pci_parse(text);
    if (*address == NO_PCI_ADDRESS)
        return malformed(reader, "\"%.40s\" is not a bus id such as 0000:1a:00.0", text);
    return STATUS_OK;
}

/* Leaves `value` alone if the attribute is absent or empty. */
static enum status read_number(const struct reader *reader, const char **attributes,
                               const char *name, int base, long *value)
{
    const char *text = attribute(attributes, name);
    if (!text || !*text)
        return STATUS_OK;
    char *rest;
    *value = strtol(text, &rest, base);
    if (rest == text || span_trim(span_of(rest)).length > 0 || *value < -1 || *value > INT32_MAX)
        return malformed(reader, "%s=\"%.40s\" is not a valid number", name, text);
    return STATUS_OK;
}

static enum status open_cpu(struct reader *reader, enum element parent, const char **attributes)
{
    if (parent != SYSTEM)
        return malformed(reader, "<cpu> must be directly inside <system>");
    long node = LONG_MIN;
    TRY(read_number(reader, attributes, "numaid", 10, &node));
    if (node == LONG_MIN)
        return malformed(reader, "<cpu> needs a numaid");
    reader->next.node = (int)node;
    return STATUS_OK;
}

/* Here a switch is a single <pci> with others inside it. */
static enum status open_pci(struct reader *reader, enum element parent, const char **attributes)
{
    if (parent != CPU && parent != PCI)
        return malformed(reader, "<pci> must be directly inside <cpu> or <pci>");
    if (reader->next.levels == MAX_SWITCH_LEVELS)
        return malformed(reader, "<pci> is nested more than %d deep", MAX_SWITCH_LEVELS);
    const char *bus_id = attribute(attributes, "busid");
    if (!bus_id)
        return malformed(reader, "<pci> needs a busid");

    struct pci_device device = reader->next;
    long class = 0, vendor = 0;
    TRY(read_bus_id(reader, bus_id, &device.address));
    TRY(read_number(reader, attributes, "class", 16, &class));
    TRY(read_number(reader, attributes, "vendor", 16, &vendor));
    device.is_gpu = class >> 16 == DISPLAY_CLASS && (vendor == 0 || vendor == NVIDIA_VENDOR);
    reader->next.switches[reader->next.levels++] = reader->survey->tree.count;
    return pci_add(&reader->survey->tree, &device);
}

/* Hexadecimal words between commas, of which inner ones may be empty, as in "0x1,,0x0". */
static bool is_set(const char *text)
{
    struct span rest = span_of(text);
    if (span_skip(&rest, "0xf...f") && (!rest.length || !span_skip(&rest, ",")))
        return !rest.length;
    return rest.length && rest.start[0] != ',' && rest.start[rest.length - 1] != ',' &&
           strspn(rest.start, "0123456789abcdefABCDEFx,") == rest.length;
}

/* hwloc stops the process for some that are malformed, in whichever element. */
static enum status check_sets(const struct reader *reader, const char **attributes)
{
    for (; *attributes; attributes += 2)
        if ((strstr(attributes[0], "cpuset") || strstr(attributes[0], "nodeset")) &&
            !is_set(attributes[1]))
            return malformed(reader, "%.40s=\"%.40s\" is not a set such as 0x0000ffff,0x0",
                             attributes[0], attributes[1]);
    return STATUS_OK;
}

static enum status check_pair(const struct reader *reader, const char *type,
                              const char **attributes, const char *part, const char *whole)
{
    const char *names[] = {part, whole};
    hwloc_bitmap_t sets[] = {hwloc_bitmap_alloc(), hwloc_bitmap_alloc()};
    enum status status = sets[0] && sets[1] ? STATUS_OK : fail_out_of_memory();
    for (size_t i = 0; i < 2 && status == STATUS_OK; i++) {
        const char *text = attribute(attributes, names[i]);
        if (!text || hwloc_bitmap_sscanf(sets[i], text) != 0)
            status = malformed(reader, "a %.40s needs a %s", type, names[i]);
    }
    if (status == STATUS_OK && !hwloc_bitmap_isincluded(sets[0], sets[1]))
        status = malformed(reader, "a %.40s's %s must lie within its %s", type, part, whole);
    hwloc_bitmap_free(sets[0]);
    hwloc_bitmap_free(sets[1]);
    return status;
}

/* hwloc names no line for these faults. It passes over some of them, and crashes on others. */
static enum status check_object(const struct reader *reader, enum element parent,
                                const char **attributes)
{
    const char *name = attribute(attributes, "type"), *bus_id = attribute(attributes, "pci_busid");
    hwloc_obj_type_t type;
    if (!name || hwloc_type_sscanf(name, &type, NULL, 0) != 0)
        return malformed(reader, "<object> needs a type that hwloc knows");
    if (parent != (type == HWLOC_OBJ_MACHINE ? TOPOLOGY : OBJECT))
        return malformed(reader, "<topology> must hold a Machine, and that the other objects");
    if (type == HWLOC_OBJ_PCI_DEVICE && !bus_id)
        return malformed(reader, "a PCIDev needs a pci_busid");

    if (hwloc_obj_type_is_normal(type) || hwloc_obj_type_is_memory(type)) {
        TRY(check_pair(reader, name, attributes, "cpuset", "complete_cpuset"));
        TRY(check_pair(reader, name, attributes, "nodeset", "complete_nodeset"));
    }

    /* It would make sets with up to 2^32 bits. */
    long index = -1;
    if (type == HWLOC_OBJ_PU || type == HWLOC_OBJ_NUMANODE) {
        TRY(read_number(reader, attributes, "os_index", 10, &index));
        if (index < 0 || index > MAX_OS_INDEX)
            return malformed(reader, "a %.40s needs an os_index up to %d", name, MAX_OS_INDEX);
    }

    pci_address address;
    return bus_id ? read_bus_id(reader, bus_id, &address) : STATUS_OK;
}

/* Unknown elements are passed over, since both formats keep growing. */
static enum status open_element(struct reader *reader, const char *name, const char **attributes)
{
    if (reader->depth == MAX_NESTING)
        return malformed(reader, "elements are nested more than %d deep", MAX_NESTING);
    enum element element = span_find(span_of(name), element_names);
    reader->open[reader->depth++] = element;
    if (reader->depth == 1) {
        reader->root_line = XML_GetCurrentLineNumber(reader->parser);
        if (element == SYSTEM || element == TOPOLOGY)
            return STATUS_OK;
        return malformed(reader, "<%.40s> is neither NCCL's <system> nor hwloc's <topology>", name);
    }
    if (reader->open[0] == TOPOLOGY || element == OBJECT)
        TRY(check_sets(reader, attributes));
    enum element parent = reader->open[reader->depth - 2];
    switch (element) {
    case CPU: return open_cpu(reader, parent, attributes);
    case PCI: return open_pci(reader, parent, attributes);
    case OBJECT: return check_object(reader, parent, attributes);
    default: return STATUS_OK;
    }
}

static void stop_unless_ok(struct reader *reader, enum status status)
{
    reader->status = status;
    if (status != STATUS_OK)
        XML_StopParser(reader->parser, XML_FALSE);
}

static void on_text(void *context, const char *text, int length)
{
    struct reader *reader = context;
    fwrite(text, 1, length, reader->copy);
}

static void copy_tag(struct reader *reader)
{
    XML_SetDefaultHandlerExpand(reader->parser, on_text);
    XML_DefaultCurrent(reader->parser);
    XML_SetDefaultHandlerExpand(reader->parser, NULL);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    stop_unless_ok(context, open_element(context, name, attributes));
    copy_tag(context);
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct reader *reader = context;
    if (reader->status != STATUS_OK)
        return;
    if (reader->open[--reader->depth] == PCI)
        reader->next.levels--;
    copy_tag(reader);
}

/* Entities can be declared only there. Expat itself never fetches a DTD. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_declarations)
{
    (void)name, (void)system_id, (void)public_id;
    if (has_declarations)
        stop_unless_ok(context, malformed(context, "<!DOCTYPE> may declare nothing"));
}

static enum status unreadable(const char *path)
{
    return fail(STATUS_ARGUMENT, "Cannot read the topology file %s: %m. Check NCCL_TOPO_FILE.",
                path);
}

static enum status parse(struct reader *reader, FILE *file)
{
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader->parser, on_doctype);
    while (!feof(file)) {
        char chunk[CHUNK_BYTES];
        size_t length = fread(chunk, 1, sizeof chunk, file);
        if (ferror(file))
            return unreadable(reader->path);
        if (XML_Parse(reader->parser, chunk, (int)length, feof(file)) == XML_STATUS_OK)
            continue;
        TRY(reader->status);
        enum XML_Error error = XML_GetErrorCode(reader->parser);
        if (error == XML_ERROR_NO_ELEMENTS)
            return malformed(reader, reader->depth ? "the file is cut short" : "the file is empty");
        return malformed(reader, "invalid XML: %s", XML_ErrorString(error));
    }
    return fflush(reader->copy) == 0 && !ferror(reader->copy) ? STATUS_OK : fail_out_of_memory();
}

static enum status import(const struct reader *reader, const char *xml, size_t length)
{
    TRY(survey_import(xml, length + 1, reader->survey));
    if (reader->survey->topology)
        return STATUS_OK;
    return fail(STATUS_ARGUMENT,
                "%s:%lu: hwloc rejects this <topology>, and says why with HWLOC_XML_VERBOSE=1. "
                "Export it again in this hwloc's format, or change NCCL_TOPO_FILE.",
                reader->path, reader->root_line);
}

enum status topology_file_read(const char *path, struct survey *survey)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return unreadable(path);
    char *xml = NULL;
    size_t length = 0;
    struct reader reader = {.path = path,
                            .parser = XML_ParserCreate(NULL),
                            .survey = survey,
                            .copy = open_memstream(&xml, &length)};
    enum status status = reader.parser && reader.copy ? parse(&reader, file) : fail_out_of_memory();
    if (status == STATUS_OK && reader.open[0] == TOPOLOGY)
        status = import(&reader, xml, length);

    if (reader.copy)
        fclose(reader.copy);
    free(xml);
    XML_ParserFree(reader.parser);
    fclose(file);
    return status;
}
