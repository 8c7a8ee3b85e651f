/* How the cards are connected: by PCIe, with peer access and with no NVLink. */
#include "common/base.h"
#include "nvml/query.h"

enum nvml_status nvmlDeviceGetP2PStatus(void *device, void *peer, enum nvml_peer_ability ability,
                                        enum nvml_peer_status *status) {
    TRY(check_device_query(device, status));
    TRY(check_device_query(peer, status));
    *status =
        ability == NVML_P2P_CAPS_INDEX_NVLINK ? NVML_P2P_STATUS_NOT_SUPPORTED : NVML_P2P_STATUS_OK;
    return NVML_SUCCESS;
}

#define NOT_SUPPORTED(name)                                                                        \
    enum nvml_status name(void *device) {                                                          \
        TRY(check_device_query(device, device));                                                   \
        return NVML_ERROR_NOT_SUPPORTED;                                                           \
    }
NOT_SUPPORTED(nvmlDeviceGetNvLinkCapability)
NOT_SUPPORTED(nvmlDeviceGetNvLinkState)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
NOT_SUPPORTED(nvmlDeviceGetFieldValues)
NOT_SUPPORTED(nvmlDeviceGetGpuFabricInfoV)
NOT_SUPPORTED(nvmlDeviceGetPlatformInfo)
