#include "driver/visible.h"

#include "common/books.h"

#include <ctype.h>

/* An index, or enough of a UUID to name one card. Negative if it is neither. */
static int card_named(const char *entry, size_t length) {
    if (isdigit((unsigned char)*entry)) {
        unsigned long index = strtoul(entry, NULL, 10);
        return index < (unsigned long)machine_card_count() ? (int)index : -1;
    }
    int found = -1, matches = 0;
    for (int card = 0; length > strlen("GPU-") && card < machine_card_count(); card++) {
        if (strncmp(machine_card_uuid_text(card).text, entry, length) == 0) {
            found = card;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* The list ends at its first entry that names no card. */
CUresult visible_cards_read(int *count) {
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    for (*count = 0; !entry && *count < machine_card_count(); ++*count) {
        simulated_card_of[*count] = *count;
    }
    for (uint64_t taken = 0; entry;) {
        size_t length = strcspn(entry, ",");
        int card = card_named(entry, length);
        if (card < 0) {
            break;
        }
        REQUIRE(!(taken >> card & 1), CUDA_ERROR_INVALID_DEVICE);
        taken |= UINT64_C(1) << card;
        simulated_card_of[(*count)++] = card;
        entry = entry[length] ? entry + length + 1 : NULL;
    }
    return *count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
