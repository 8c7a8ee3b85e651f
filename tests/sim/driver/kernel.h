/* Kernel launches. Guarded by the driver lock. */
#ifndef SIM_KERNEL_H
#define SIM_KERNEL_H

#include "driver/work.h"

/* Checks the launch, and copies its argument if the kernel is one that the simulator knows. */
CUresult kernel_work(struct work *work, const CUDA_KERNEL_NODE_PARAMS *params);

bool kernel_has_attribute(const struct kernel_work *kernel, CUlaunchAttributeID id);
/* Zero if it was never set. */
CUlaunchAttributeValue kernel_attribute(const struct kernel_work *kernel, CUlaunchAttributeID id);
void kernel_set_attribute(struct kernel_work *kernel, CUlaunchAttributeID id,
                          const CUlaunchAttributeValue *value);
void kernel_copy_attributes(struct kernel_work *to, const struct kernel_work *from);

#endif
