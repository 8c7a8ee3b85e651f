#include "shim/hints/pause.h"

_Thread_local uint32_t thread_pauses;
