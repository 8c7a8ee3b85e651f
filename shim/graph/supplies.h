/* Takes from the stock what a twin's plan needs: private memory for its moved values, and stand-ins
 * for its GEMMs. Its owner's lock guards it. */
#pragma once

#include "shim/graph/rebuild.h"

/* It starts as zeros. */
struct supplies {
    CUdeviceptr *windows; /* for each of the plan's */
    reissue_list reissues;
    bool has_asked_lanes;
};

/* The holding then has just what this plan needs. If the stock is short of that, it changes the
 * outline so that the next plan asks for less, and returns false. */
bool supplies_take(struct supplies *supplies, struct outline *outline, const struct plan *plan,
                   struct holding **holding);
void supplies_free(struct supplies *supplies);

/* From then on no GEMM needs a stand-in for its lane. */
void keep_to_own_scratch(struct outline *outline);
