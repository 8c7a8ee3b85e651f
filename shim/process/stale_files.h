/* Keeps the private folder small. No state. */
#ifndef SIDESTREAM_PROCESS_STALE_FILES_H
#define SIDESTREAM_PROCESS_STALE_FILES_H

/* Removes dead processes' files with that suffix: those over a day old, and all but the newest 128.
 */
void stale_files_remove(int folder, const char *suffix);

#endif
