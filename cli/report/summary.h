/* The three lines that open a report. They use no word that needs the manual. */
#ifndef SIDESTREAM_CLI_REPORT_SUMMARY_H
#define SIDESTREAM_CLI_REPORT_SUMMARY_H

#include "cli/json.h"

/* Its "each_step", "gain" and "next". */
json_t *summary_of(const json_t *report);

#endif
