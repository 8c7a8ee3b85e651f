#include "common/books.h"

int simulated_card_of[MAX_DEVICES];
_Atomic uint64_t simulated_bytes_in_use[MAX_DEVICES];
