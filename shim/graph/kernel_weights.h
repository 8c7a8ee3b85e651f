/* Guesses the weights of a graph's kernels that are not cuBLAS's. A weight is large, was uploaded
 * or lies apart from the graph's working memory, and is named by one node alone: an activation has
 * a writer and a reader. A wrong guess only costs time. */
#ifndef SIDESTREAM_GRAPH_KERNEL_WEIGHTS_H
#define SIDESTREAM_GRAPH_KERNEL_WEIGHTS_H

#include "shim/graph/outline.h"

/* Adds weights, and the roles that names show, to the outline. False if memory is short. */
bool kernel_weights_find(struct outline *outline, const struct notes *notes);

#endif
