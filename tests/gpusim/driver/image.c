#include "tests/gpusim/driver/image.h"

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/list.h"

#include <elf.h>
#include <fatbinary_section.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The container is undocumented. This is as much of it as is needed to walk its entries. */
#define FATBIN_MAGIC 0xba55ed50U
enum { ENTRY_PTX = 1 };

struct header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, unused[2], architecture;
};

struct cached_program {
    struct list texts;
    struct engine_program *program;
};

static struct list cache;

char *image_read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    struct stat status;
    char *bytes = fstat(fileno(file), &status) == 0 ? allocate(status.st_size + 1) : NULL;
    if (bytes && fread(bytes, 1, status.st_size, file) != (size_t)status.st_size) {
        free(bytes);
        bytes = NULL;
    }
    fclose(file);
    return bytes;
}

/* Adds the newest PTX that the GPU can run. */
static CUresult add_from_fatbin(const char *fatbin, struct list *texts)
{
    struct header header;
    struct entry entry, best = {0};
    const char *text = NULL;
    memcpy(&header, fatbin, sizeof header);
    if (header.magic != FATBIN_MAGIC)
        return REFUSE(CUDA_ERROR_INVALID_IMAGE, "the wrapper holds no fatbin");
    const char *at = fatbin + header.header_size, *end = at + header.size;
    for (; at < end; at += entry.header_size + entry.size) {
        memcpy(&entry, at, sizeof entry);
        if (entry.header_size < sizeof entry || entry.size > (uint64_t)(end - at))
            return REFUSE(CUDA_ERROR_INVALID_IMAGE, "the fatbin is damaged");
        if (entry.kind == ENTRY_PTX && entry.architecture > best.architecture &&
            entry.architecture <= (unsigned)world()->model.capability) {
            best = entry;
            text = at + entry.header_size;
        }
    }
    if (!text)
        return REFUSE(CUDA_ERROR_NO_BINARY_FOR_GPU,
                      "the fatbin has no PTX for compute_%d or earlier, and only PTX is simulated",
                      world()->model.capability);
    if (best.compressed_size)
        return REFUSE(CUDA_ERROR_INVALID_IMAGE, "the PTX is compressed; give nvcc --no-compress");
    list_append(texts, memcpy(allocate(best.size + 1), text, best.size));
    return CUDA_SUCCESS;
}

static bool has_magic(const void *image, uint32_t magic)
{
    return strncmp(image, (const char *)&magic, sizeof magic) == 0;
}

static CUresult add_texts(const void *image, struct list *texts)
{
    if (has_magic(image, FATBIN_MAGIC))
        return add_from_fatbin(image, texts);
    if (strncmp(image, ELFMAG, SELFMAG) == 0)
        return REFUSE(CUDA_ERROR_NO_BINARY_FOR_GPU, "this is a cubin, and only PTX is simulated");
    if (!has_magic(image, FATBINC_MAGIC)) {
        list_append(texts, memcpy(allocate(strlen(image) + 1), image, strlen(image)));
        return CUDA_SUCCESS;
    }
    const __fatBinC_Wrapper_t *wrapper = image;
    if (wrapper->version != FATBINC_LINK_VERSION)
        return add_from_fatbin((const char *)wrapper->data, texts);
    /* Relocatable device code keeps its PTX unlinked, in one fatbin for each object file. */
    for (const char *const *fatbin = wrapper->filename_or_fatbins; *fatbin; fatbin++)
        TRY(add_from_fatbin(*fatbin, texts));
    return CUDA_SUCCESS;
}

/* Whether the word after the first `directive` is the same in both texts. */
static bool agree_on(const char *directive, const char *a, const char *b)
{
    a = strstr(a, directive);
    b = strstr(b, directive);
    if (!a || !b)
        return false;
    a += strlen(directive);
    b += strlen(directive);
    size_t length = strcspn(a, "(, \r\n");
    return length == strcspn(b, "(, \r\n") && strncmp(a, b, length) == 0;
}

static void apply_replacement(struct list *texts)
{
    const char *path = world()->settings.ptx_path;
    for (size_t i = 0; *path && i < texts->count; i++) {
        char *replacement = image_read_file(path);
        if (!replacement)
            call_stop("cannot read %s", path);
        if (agree_on(".target ", replacement, texts->items[i]) &&
            agree_on(".entry ", replacement, texts->items[i])) {
            free(texts->items[i]);
            texts->items[i] = replacement;
            world()->replaced_modules++;
        } else {
            free(replacement);
        }
    }
}

static struct engine_program *find_cached(const struct list *texts)
{
    LIST_FOR_EACH (struct cached_program *, cached, &cache) {
        bool same = cached->texts.count == texts->count;
        for (size_t i = 0; same && i < texts->count; i++)
            same = strcmp(cached->texts.items[i], texts->items[i]) == 0;
        if (same)
            return cached->program;
    }
    return NULL;
}

/* On success the cache takes the texts. */
static CUresult compile(struct list *texts, struct engine_program **program)
{
    char error[256];
    *program =
        engine_program_load((const char *const *)texts->items, texts->count, error, sizeof error);
    if (!*program)
        return REFUSE(CUDA_ERROR_INVALID_PTX, "%s", error);
    int target = engine_program_target(*program);
    if (target > world()->model.capability) {
        engine_program_free(*program);
        return REFUSE(CUDA_ERROR_NO_BINARY_FOR_GPU, "the PTX is for sm_%d, and the GPU is sm_%d",
                      target, world()->model.capability);
    }
    struct cached_program *cached = allocate(sizeof *cached);
    *cached = (struct cached_program){*texts, *program};
    *texts = (struct list){0};
    list_append(&cache, cached);
    return CUDA_SUCCESS;
}

CUresult image_load(const void *image, struct engine_program **program)
{
    struct list texts = {0};
    CUresult status = add_texts(image, &texts);
    if (status == CUDA_SUCCESS) {
        apply_replacement(&texts);
        *program = find_cached(&texts);
        if (!*program)
            status = compile(&texts, program);
    }
    LIST_FOR_EACH (char *, text, &texts)
        free(text);
    list_clear(&texts);
    return status;
}
