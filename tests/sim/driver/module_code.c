#include "driver/module_code.h"

#include "common/books.h"

#include <dlfcn.h>
#include <elf.h>

/* NVIDIA documents none of these layouts. A test reads each form that nvcc makes. */
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"
#define FATBIN_MAGIC "\x50\xed\x55\xba"

enum {
    MEMBER_PTX = 1,
    MEMBER_CUBIN = 2,
    PACKED_BY_LZ4 = 0x2000,
    PACKED_BY_ZSTD = 0x8000,
    FORMAT_SIZED = 4,
    ATTRIBUTE_PARAMETER = 0x17,
    ATTRIBUTE_LARGE_PARAMETER = 0x45,
};

struct wrapper {
    uint32_t magic, version;
    const char *fatbin;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t member_bytes;
};

struct member_header {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t packed_bytes, options, code_version, architecture, name, name_bytes;
    uint64_t flags, reserved, unpacked_bytes;
};

struct attribute_header {
    uint8_t format, attribute;
    uint16_t bytes;
};

struct parameter_attribute {
    uint32_t index;
    uint16_t ordinal, offset;
    uint32_t size_and_flags;
};

/* Loaded on demand, so that the cross builds need neither library. */
static void *unpacker(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle) {
        fault("unmodelled", "a packed fat binary needs %s", library);
    }
    return dlsym(handle, name);
}

static char *unpack(const char *member) {
    struct member_header header;
    memcpy(&header, member, sizeof header);
    const char *from = member + header.header_bytes;
    bool is_packed = header.flags & (PACKED_BY_LZ4 | PACKED_BY_ZSTD);
    size_t bytes = is_packed ? header.unpacked_bytes : header.bytes, got = bytes;
    char *code = allocate(bytes + 1);
    if (header.flags & PACKED_BY_ZSTD) {
        size_t (*zstd)(void *, size_t, const void *, size_t) =
            unpacker("libzstd.so.1", "ZSTD_decompress");
        got = zstd(code, bytes, from, header.packed_bytes);
    } else if (is_packed) {
        int (*lz4)(const char *, char *, int, int) = unpacker("liblz4.so.1", "LZ4_decompress_safe");
        got = (size_t)lz4(from, code, (int)header.packed_bytes, (int)bytes);
    } else {
        memcpy(code, from, bytes);
    }
    if (got != bytes) {
        fault_unmodelled("a fat binary that does not unpack");
    }
    return code;
}

/* Parameters lie alike on every architecture, so the nearest to the device's will do. */
static char *unpack_nearest(const char *fatbin, uint16_t kind) {
    struct capability capability = device_capability(0);
    struct fatbin_header header;
    memcpy(&header, fatbin, sizeof header);
    const char *member = fatbin + header.header_bytes, *end = member + header.member_bytes;
    const char *nearest = NULL;
    int least = INT32_MAX;
    for (struct member_header own; member < end; member += own.header_bytes + own.bytes) {
        memcpy(&own, member, sizeof own);
        int distance = abs((int)own.architecture - 10 * capability.major - capability.minor);
        if (own.kind == kind && distance < least) {
            nearest = member;
            least = distance;
        }
    }
    return nearest ? unpack(nearest) : NULL;
}

static Elf64_Shdr section_at(const char *cubin, size_t index) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, cubin, sizeof header);
    memcpy(&section, cubin + header.e_shoff + index * sizeof section, sizeof section);
    return section;
}

static char *copy_cubin(const char *cubin) {
    Elf64_Ehdr header;
    memcpy(&header, cubin, sizeof header);
    size_t bytes = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    return memcpy(allocate(bytes), cubin, bytes);
}

struct module_code module_code_read(const void *image) {
    if (strncmp(image, WRAPPER_MAGIC, 4) == 0) {
        image = ((const struct wrapper *)image)->fatbin;
    }
    if (strncmp(image, FATBIN_MAGIC, 4) == 0) {
        char *cubin = unpack_nearest(image, MEMBER_CUBIN);
        return (struct module_code){cubin, cubin ? NULL : unpack_nearest(image, MEMBER_PTX)};
    }
    if (strncmp(image, ELFMAG, SELFMAG) == 0) {
        return (struct module_code){.cubin = copy_cubin(image)};
    }
    /* PTX opens with a comment, a directive or space. */
    return (struct module_code){.ptx = strspn(image, "/. \t\n") ? copy_string(image) : NULL};
}

void module_code_free(struct module_code *code) {
    free(code->cubin);
    free(code->ptx);
}

static struct parameters *read_attributes(const char *at, const char *end) {
    struct parameters *parameters = allocate(sizeof *parameters);
    for (struct attribute_header header; at < end;
         at += sizeof header + (header.format == FORMAT_SIZED ? header.bytes : 0)) {
        memcpy(&header, at, sizeof header);
        bool is_large = header.attribute == ATTRIBUTE_LARGE_PARAMETER;
        if (!is_large && header.attribute != ATTRIBUTE_PARAMETER) {
            continue;
        }
        struct parameter_attribute parameter;
        memcpy(&parameter, at + sizeof header, sizeof parameter);
        size_t bytes =
            is_large ? parameter.size_and_flags & 0xffff : parameter.size_and_flags >> 18;
        if (parameter.ordinal >= MAX_PARAMETERS || parameter.offset + bytes > MAX_PARAMETER_BYTES) {
            free(parameters);
            return NULL;
        }
        parameters->at[parameter.ordinal].offset = parameter.offset;
        parameters->at[parameter.ordinal].bytes = bytes;
        parameters->count = max_u64(parameters->count, (size_t)parameter.ordinal + 1);
    }
    return parameters;
}

struct parameters *module_code_parameters(const struct module_code *code, const char *kernel) {
    static const char prefix[] = ".nv.info.";
    if (!code->cubin) {
        return parameters_of(kernel, code->ptx);
    }
    Elf64_Ehdr header;
    memcpy(&header, code->cubin, sizeof header);
    const char *names = code->cubin + section_at(code->cubin, header.e_shstrndx).sh_offset;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(code->cubin, i);
        const char *name = names + section.sh_name;
        if (strncmp(name, prefix, strlen(prefix)) == 0 &&
            strcmp(name + strlen(prefix), kernel) == 0) {
            const char *attributes = code->cubin + section.sh_offset;
            return read_attributes(attributes, attributes + section.sh_size);
        }
    }
    return NULL;
}
