#include "shim/observe/nvtx.h"

#include "shim/real/loader.h"

#include <nvtx3/nvToolsExtCuda.h>
#include <stdatomic.h>

static nvtxDomainHandle_t domain;
static atomic_bool attached;
static _Thread_local bool in_range;

bool nvtx_is_wanted(void) {
    return secure_getenv("NVTX_INJECTION64_PATH") != NULL;
}

void nvtx_attach(void) {
    static atomic_bool tried;
    if (nvtx_is_wanted() && !atomic_exchange(&tried, true)) {
        char *error = loader_take_error();
        domain = nvtxDomainCreateA("sidestream");
        loader_restore_error(error);
        attached = true;
    }
}

void nvtx_name_stream(CUstream stream, const char *name) {
    if (attached) {
        nvtxNameCuStreamA(stream, name);
    }
}

static nvtxEventAttributes_t saying(const char *text) {
    return (nvtxEventAttributes_t){
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = text,
    };
}

void nvtx_mark(const char *text) {
    if (attached) {
        nvtxEventAttributes_t attributes = saying(text);
        nvtxDomainMarkEx(domain, &attributes);
    }
}

void nvtx_begin(const char *text) {
    nvtx_end();
    if (attached) {
        nvtxEventAttributes_t attributes = saying(text);
        nvtxDomainRangePushEx(domain, &attributes);
        in_range = true;
    }
}

void nvtx_end(void) {
    if (in_range) {
        nvtxDomainRangePop(domain);
        in_range = false;
    }
}
