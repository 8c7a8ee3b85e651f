/* doctor, diff and tune give the program a temporary folder for its records. */
#ifndef SIDESTREAM_CLI_REPORT_KEEP_H
#define SIDESTREAM_CLI_REPORT_KEEP_H

/* Copies them to where `report` looks, so that it shows this program and not an older one.
 * Complains on failure, which is no failure of the command's. */
void keep_records(const char *temporary);

#endif
