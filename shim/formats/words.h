/* How the trace and the command name what is in a record. No state. */
#pragma once

#include "shim/formats/record.h"

#include <stddef.h>

enum {
    WORDS_SIZE = 128
};

struct words {
    char text[WORDS_SIZE];
};

/* By its branches, and whether it prefetches. */
const char *words_for_variant(const struct variant *variant);
/* As a policy has them. */
const char *words_for_option(uint32_t option);
struct words words_for_value(const struct variant *variant, uint32_t option);
/* As "pace = 70", or the variant if it was held to the baseline. */
struct words words_for_change(const struct record_arm *arm);

/* As "12.5 MiB". */
struct words words_for_bytes(double bytes);

/* As "4096x1x4096", with the batch if there is one. */
struct words words_for_shape(uint64_t m, uint64_t n, uint64_t k, uint64_t batch);

/* Zero unless the bytes begin with the shortest UTF-8 form of a Unicode scalar value. */
size_t words_character_length(const uint8_t *bytes, size_t available);

/* Programs name themselves with any bytes. This puts '?' for each that is not part of a printable
 * UTF-8 character, so that the text is fit for JSON and for a terminal, and ends it. */
void words_clean(char *text, size_t size);
