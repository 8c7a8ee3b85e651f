#include "shim/formats/file_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const char *file_name_given_rank(void) {
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        if (value != NULL && value[0] != '\0') {
            return value;
        }
    }
    return NULL;
}

const char *file_name_rank(void) {
    const char *rank = file_name_given_rank();
    return rank != NULL ? rank : "0";
}

int64_t file_name_unique_number(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

bool file_name_has_process(const char *pattern) {
    const char *at = strchr(pattern, '%');
    while (at != NULL && at[1] != 'p') {
        at = strchr(at + 1 + (at[1] == '%'), '%');
    }
    return at != NULL;
}

bool file_name_add_number(const char *path, int64_t number, char numbered[PATH_MAX]) {
    const char *dot = strrchr(strrchr(path, '/') != NULL ? strrchr(path, '/') : path, '.');
    dot = dot != NULL ? dot : strchr(path, '\0');
    return snprintf(numbered, PATH_MAX, "%.*s.%" PRId64 "%s", (int)(dot - path), path, number,
                    dot) < PATH_MAX;
}

bool file_name_expand(const char *pattern, char *path, size_t size) {
    size_t length = 0;
    if (pattern[0] != '/' && getcwd(path, size - 1) != NULL) {
        length = strlen(path);
        path[length++] = '/';
    }
    for (const char *at = pattern; *at != '\0' && length < size; at++) {
        char piece[HOST_NAME_MAX + 1] = {*at};
        if (at[0] == '%' && at[1] != '\0' && strchr("phr%", at[1]) != NULL) {
            at++;
            if (*at == 'p') {
                snprintf(piece, sizeof piece, "%d", getpid());
            } else if (*at == 'h') {
                gethostname(piece, sizeof piece - 1);
            } else if (*at == 'r') {
                snprintf(piece, sizeof piece, "%s", file_name_rank());
            }
        }
        length += (size_t)snprintf(path + length, size - length, "%s", piece);
    }
    return length < size;
}
