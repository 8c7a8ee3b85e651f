/* What NVML's files share. */
#ifndef SIM_NVML_QUERY_H
#define SIM_NVML_QUERY_H

#include "nvml/nvml.h"

enum nvml_status check_device_query(const void *device, const void *answer);

#endif
