#include "shim/intercept/visit.h"

#include "shim/process/process.h"
#include "shim/process/stats.h"

#include <errno.h>

_Thread_local struct thread_state this_thread;

struct visit visit_begin(void) {
    struct visit visit = {this_thread.binding, errno};
    this_thread.inside = true;
    process_start();
    return visit;
}

void visit_end(const struct visit *visit) {
    stats_publish();
    this_thread.inside = false;
    errno = visit->errno_before;
}
