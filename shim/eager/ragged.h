/* Follows a thread whose GEMMs never repeat exactly, as when experts get other counts of tokens at
 * every step, some of them none. What repeats then is the sequence of its runs: the GEMMs between
 * two barriers. Only its thread changes it, but for the end of its context. */
#pragma once

#include "shim/eager/loop.h"

/* NULL if memory is short. */
struct ragged *ragged_new(void);
/* For a GEMM that is no step of an exact loop. NULL unless its run is part of a ragged one. */
const struct loop_step *ragged_follow(struct ragged *ragged, uint64_t token, struct gap_marks gap,
                                      const struct gemm_call *call);
/* GEMMs have passed that it has not seen. NULL is none. */
void ragged_interrupt(struct ragged *ragged);
