/* Tells the shells' scripts what may come next on a command line. The first line is one of
 *   words       only those listed
 *   files       also file names
 *   folders     also folders' names
 *   commands    also the names of programs
 *   program N   the words from the Nth on, counted from 1, are another program's command line
 * Each further line has a word, a tab and its meaning. In `--option=value` they are for the value.
 * The shell picks those that match. This is no interface for users. */
#ifndef SIDESTREAM_CLI_COMPLETION_CANDIDATES_H
#define SIDESTREAM_CLI_COMPLETION_CANDIDATES_H

#define COMPLETION_REQUEST "__complete"

/* The words after "sidestream", of which the last is being typed. */
void print_candidates(char *const *words);

#endif
