#include "cli/json.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "cli/command.h"

static const char replacement[] = "\xef\xbf\xbd";

/* 0 unless the bytes begin with the shortest form of a Unicode scalar value. */
static size_t character_length(const unsigned char *bytes, size_t available) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > available) {
        return 0;
    }
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
    return value >= least[length] && value <= 0x10ffff && !is_surrogate ? length : 0;
}

json_t *json_text_of_length(const char *bytes, size_t length) {
    char *valid = malloc(length * strlen(replacement) + 1);
    if (!valid) {
        return NULL;
    }
    char *end = valid;
    for (size_t at = 0; at < length;) {
        size_t count = character_length((const unsigned char *)bytes + at, length - at);
        end = count ? mempcpy(end, bytes + at, count) : stpcpy(end, replacement);
        at += count ? count : 1;
    }
    json_t *text = json_stringn(valid, (size_t)(end - valid));
    free(valid);
    return text;
}

json_t *json_text(const char *text) {
    return text ? json_text_of_length(text, strlen(text)) : json_null();
}

json_t *json_number_or_null(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

bool json_print(json_t *value) {
    size_t flags = JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9);
    char *text = value ? json_dumps(value, flags) : NULL;
    json_decref(value);
    if (!text) {
        return complain("out of memory");
    }
    puts(text);
    free(text);
    return true;
}
