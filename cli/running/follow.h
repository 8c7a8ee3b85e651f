/* The processes of one run: a program, or a server with its test for readiness and its client. */
#ifndef SIDESTREAM_CLI_RUNNING_FOLLOW_H
#define SIDESTREAM_CLI_RUNNING_FOLLOW_H

#include "cli/running/job.h"
#include "cli/running/run.h"

/* Starts `program`, whose descriptors it fills in, and sets the run's ending, time and output. No
 * process is left when it returns. It fails as run_subject does. */
bool follow(struct run *run, struct subject *subject, struct job_plan program);

#endif
