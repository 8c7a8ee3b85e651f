/* Describes a twin for the report and the trace. */
#ifndef SIDESTREAM_GRAPH_TWIN_SKETCH_H
#define SIDESTREAM_GRAPH_TWIN_SKETCH_H

#include "shim/graph/outline.h"
#include "shim/observe/sketch.h"

/* NULL if memory is short. */
struct sketch *twin_sketch(const struct notes *notes, const struct outline *outline,
                           const struct plan *plan);

#endif
