/* Memory and events that processes share by IPC handles. The bytes are really shared, but each
 * process judges only its own work. */
#include "common/books.h"
#include "driver/context.h"
#include "driver/device.h"
#include "driver/event.h"
#include "driver/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct exported_memory {
    pid_t owner;
    int file;
    int64_t card; /* so wide that there is no padding, since programs compare handles */
    ino_t inode;
    uint64_t bytes;
};
_Static_assert(sizeof(struct exported_memory) <= CU_IPC_HANDLE_SIZE, "it fits a handle");

static ino_t inode_of(int file) {
    struct stat facts;
    return fstat(file, &facts) == 0 ? facts.st_ino : 0;
}

/* Pages of zeros stay holes, since most of a large block is never touched. */
static void move_into_a_file(const struct mapping *mapping) {
    static const char zeros[PAGE_BYTES];
    char *view = host_view(mapping->address);
    physical_create_file(mapping->physical);
    for (uint64_t at = 0; at < mapping->bytes; at += PAGE_BYTES) {
        if (memcmp(view + at, zeros, PAGE_BYTES) != 0 &&
            pwrite(mapping->physical->file, view + at, PAGE_BYTES, (off_t)at) != PAGE_BYTES) {
            fault("host-memory", "the simulator cannot fill a file of device memory");
        }
    }
    physical_show(mapping->physical, view, mapping->bytes);
}

CUresult model_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    const struct mapping *mapping = mapping_at(address);
    REQUIRE(handle && mapping && mapping->kind == MEMORY_DEVICE, CUDA_ERROR_INVALID_VALUE);
    if (mapping->physical->file < 0) {
        move_into_a_file(mapping);
    }
    *handle = (CUipcMemHandle){{0}};
    int file = mapping->physical->file;
    struct exported_memory exported = {getpid(), file, simulated_card_of[mapping->device],
                                       inode_of(file), mapping->bytes};
    memcpy(handle->reserved, &exported, sizeof exported);
    return CUDA_SUCCESS;
}

static struct mapping *find_opened(CUcontext context, ino_t inode) {
    struct mapping *mapping = mapping_from(0);
    while (mapping && (mapping->kind != MEMORY_OPENED || mapping->context != context ||
                       inode_of(mapping->physical->file) != inode)) {
        mapping = mapping_from(mapping->address + mapping->bytes);
    }
    return mapping;
}

static CUresult open_anew(const struct exported_memory *exported, CUcontext context,
                          CUdeviceptr *address) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", exported->owner, exported->file);
    struct stat facts;
    REQUIRE(stat(path, &facts) == 0 && facts.st_ino == exported->inode, CUDA_ERROR_INVALID_HANDLE);
    CUdevice device = device_of_card((int)exported->card);
    TRY(memory_allocate(MEMORY_OPENED, exported->bytes, context,
                        device >= 0 ? device : context->device, address));
    struct mapping *mapping = mapping_at(*address);
    mapping->openings = 1;
    mapping->physical->file = open(path, O_RDWR | O_CLOEXEC);
    physical_show(mapping->physical, host_view(*address), exported->bytes);
    return CUDA_SUCCESS;
}

/* It is safe beside a capture: NCCL's service thread calls it while the program captures. */
CUresult model_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle,
                                     unsigned int flags) {
    CUcontext context;
    struct exported_memory exported;
    memcpy(&exported, handle.reserved, sizeof exported);
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, CUDA_ERROR_INVALID_VALUE);
    TRY(context_current(&context));
    REQUIRE(exported.owner != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    struct mapping *mapping = find_opened(context, exported.inode);
    if (!mapping) {
        return open_anew(&exported, context, address);
    }
    mapping->openings++;
    *address = mapping->address;
    return CUDA_SUCCESS;
}

/* Nothing promises that it waits for work on that memory. */
CUresult model_cuIpcCloseMemHandle(CUdeviceptr address) {
    struct mapping *mapping = mapping_at(address);
    REQUIRE(mapping && mapping->kind == MEMORY_OPENED && mapping->address == address,
            CUDA_ERROR_INVALID_VALUE);
    if (--mapping->openings == 0) {
        judge_unmap(mapping);
        mapping_destroy(mapping);
    }
    return CUDA_SUCCESS;
}

enum {
    SHARED_EVENT_FLAGS = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING
};

CUresult model_cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
    REQUIRE(handle, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(object_is(event, OBJECT_EVENT) &&
                (event->flags & SHARED_EVENT_FLAGS) == SHARED_EVENT_FLAGS,
            CUDA_ERROR_INVALID_HANDLE);
    *handle = (CUipcEventHandle){"simulated event"};
    return CUDA_SUCCESS;
}

/* The other process ran its work when it recorded the event, so nothing is left to wait for. */
CUresult model_cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    REQUIRE(strncmp(handle.reserved, "simulated event", sizeof handle.reserved) == 0,
            CUDA_ERROR_INVALID_HANDLE);
    return model_cuEventCreate(event, SHARED_EVENT_FLAGS);
}
