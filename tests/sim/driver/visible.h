/* Which cards a process sees as its devices. */
#ifndef SIM_VISIBLE_H
#define SIM_VISIBLE_H

#include "driver/api.h"

/* Reads CUDA_VISIBLE_DEVICES into simulated_card_of. */
CUresult visible_cards_read(int *count);

#endif
