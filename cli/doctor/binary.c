#include "cli/doctor/binary.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __aarch64__
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_X86_64
#endif

static bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool binary_find_program(const char *name, char path[PATH_MAX]) {
    if (strchr(name, '/')) {
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
    }
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", name) <
                PATH_MAX &&
            is_regular_file(path) && access(path, X_OK) == 0) {
            return true;
        }
        folders += length;
        if (!*folders) {
            return false;
        }
    }
}

struct text binary_map(const char *path) {
    struct text text = {0};
    int file = is_regular_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        text = text_map(&text, file) ? text : (struct text){0};
        close(file);
    }
    return text;
}

/* Copies, since an offset need not be aligned. */
static bool read_item(struct text file, uint64_t table, uint64_t index, void *item, size_t size) {
    if (table > file.length || index >= (file.length - table) / size) {
        return false;
    }
    memcpy(item, file.bytes + table + index * size, size);
    return true;
}

static const char *string_at(struct text file, uint64_t offset) {
    return offset < file.length && memchr(file.bytes + offset, '\0', file.length - offset)
               ? file.bytes + offset
               : "";
}

bool binary_is_elf(struct text file) {
    return file.length >= SELFMAG && memcmp(file.bytes, ELFMAG, SELFMAG) == 0;
}

static bool read_header(struct text file, Elf64_Ehdr *header) {
    return binary_is_elf(file) && read_item(file, 0, 0, header, sizeof *header) &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == NATIVE_MACHINE;
}

bool binary_is_native(struct text file) {
    Elf64_Ehdr header;
    return read_header(file, &header);
}

const char *binary_loader(struct text file) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    for (uint32_t i = 0; read_header(file, &header) && i < header.e_phnum &&
                         read_item(file, header.e_phoff, i, &segment, sizeof segment);
         i++) {
        if (segment.p_type == PT_INTERP) {
            return string_at(file, segment.p_offset);
        }
    }
    return NULL;
}

static bool read_section(struct text file, uint32_t index, Elf64_Shdr *section) {
    Elf64_Ehdr header;
    return read_header(file, &header) && index < header.e_shnum &&
           read_item(file, header.e_shoff, index, section, sizeof *section);
}

const char *binary_find_export(struct text file, bool (*matches)(const char *name)) {
    Elf64_Shdr symbols;
    Elf64_Shdr names;
    for (uint32_t i = 0; read_section(file, i, &symbols); i++) {
        if (symbols.sh_type != SHT_DYNSYM || !read_section(file, symbols.sh_link, &names)) {
            continue;
        }
        Elf64_Sym symbol;
        for (uint64_t j = 0; j < symbols.sh_size / sizeof symbol &&
                             read_item(file, symbols.sh_offset, j, &symbol, sizeof symbol);
             j++) {
            const char *name = string_at(file, names.sh_offset + symbol.st_name);
            if (symbol.st_shndx != SHN_UNDEF && matches(name)) {
                return name;
            }
        }
    }
    return NULL;
}

/* By the variables that each half of cuBLAS reads for its log. Symbols would not do: they may be
 * stripped, or belong to stubs that load the real library. */
bool binary_holds_cublas(struct text file) {
    static const char *const marks[] = {"CUBLAS_LOGINFO_DBG", "CUBLASLT_LOG_LEVEL"};
    bool found = false;
    for (size_t i = 0; i < sizeof marks / sizeof *marks && binary_is_elf(file) && !found; i++) {
        found = memmem(file.bytes, file.length, marks[i], strlen(marks[i]) + 1) != NULL;
    }
    return found;
}
