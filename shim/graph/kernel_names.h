/* What a kernel's name says of its use of memory. A wrong guess only costs time. Pure. */
#ifndef SIDESTREAM_GRAPH_KERNEL_NAMES_H
#define SIDESTREAM_GRAPH_KERNEL_NAMES_H

enum kernel_kind {
    KERNEL_PLAIN,
    KERNEL_COLLECTIVE,
    KERNEL_ROUTER,  /* picks experts */
    KERNEL_EXPERTS, /* works on those that were picked */
    KERNEL_LOOKUP,  /* reads a little of a large table, or a cache of keys and values */
};

enum kernel_kind kernel_kind_of(const char *name);

#endif
