/* A keeper is a process that starts one command and adopts all its orphans. So its children are
 * exactly that command's processes, whatever groups and sessions they have moved to, and since it
 * alone reaps them, it never signals a number that has been used again. */
#ifndef SIDESTREAM_CLI_RUNNING_KEEPER_H
#define SIDESTREAM_CLI_RUNNING_KEEPER_H

#include <sys/types.h>

/* To the keeper. The end of the channel means KEEPER_STOP. */
enum keeper_order {
    KEEPER_STOP = 's', /* SIGTERM, and after a while SIGKILL */
    KEEPER_KILL = 'k',
};

/* Sends the command's wait status over `channel` when it exits, and exits itself when no process is
 * left: with 0, or 1 if some could not be stopped. All signals must be blocked. */
_Noreturn void keeper_watch(pid_t command, int channel);

#endif
