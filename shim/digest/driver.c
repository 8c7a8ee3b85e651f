#include "shim/digest/driver.h"

#include <pthread.h>

struct digest_driver_api digest_driver;

static bool complete;

#define FIND(name)                                                                                 \
    digest_driver.name = object_find(&driver_library()->object, #name);                            \
    complete &= digest_driver.name != NULL;

static void load(void) {
    complete = true;
    DIGEST_DRIVER_FUNCTIONS(FIND)
}

bool digest_driver_ready(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return driver_ready() && pthread_once(&once, load) == 0 && complete;
}
