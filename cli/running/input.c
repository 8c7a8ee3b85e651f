#include "cli/running/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"

enum {
    CHUNK_BYTES = 1 << 16
};

bool input_open(struct input *input, const struct scratch *scratch) {
    struct stat status;
    bool is_file = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    /* A terminal counts as empty, since the user could not see the program's prompts.
     * nohup leaves a descriptor that is open for writing only. */
    bool is_empty = isatty(STDIN_FILENO) || (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY;
    *input = (struct input){
        .file_start = is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1,
        .recording = scratch_open_file(scratch),
        .source_ended = is_empty,
        .feed = -1,
    };
    return input->recording >= 0;
}

void input_close(struct input *input) {
    close(input->recording);
}

static bool complain_of_input(void) {
    return complain("cannot pass on standard input: %s", strerror(errno));
}

static int open_for_run(struct input *input) {
    if (input->file_start >= 0) {
        bool rewound = lseek(STDIN_FILENO, input->file_start, SEEK_SET) >= 0;
        return rewound ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return -1;
    }
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    input->feed = ends[1];
    input->fed = 0;
    return ends[0];
}

int input_begin_run(struct input *input) {
    int descriptor = open_for_run(input);
    if (descriptor < 0) {
        complain_of_input();
    }
    return descriptor;
}

void input_end_run(struct input *input) {
    if (input->feed >= 0) {
        close(input->feed);
        input->feed = -1;
    }
}

struct pollfd input_wanted(struct input *input) {
    if (input->fed < input->recorded) {
        return (struct pollfd){.fd = input->feed, .events = POLLOUT};
    }
    if (input->source_ended) {
        input_end_run(input);
    }
    return (struct pollfd){.fd = input->feed >= 0 ? STDIN_FILENO : -1, .events = POLLIN};
}

static bool record_more(struct input *input) {
    char chunk[CHUNK_BYTES];
    ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);
    if (count < 0) {
        return errno == EINTR || errno == EAGAIN || complain_of_input();
    }
    input->source_ended = count == 0;
    input->recorded += count;
    return scratch_append(input->recording, chunk, (size_t)count);
}

static bool feed_more(struct input *input) {
    char chunk[CHUNK_BYTES];
    ssize_t count = pread(input->recording, chunk, sizeof chunk, input->fed);
    if (count > 0) {
        count = write(input->feed, chunk, (size_t)count);
    }
    if (count >= 0) {
        input->fed += count;
        return true;
    }
    if (errno == EPIPE) {
        input_end_run(input);
        return true;
    }
    return errno == EINTR || errno == EAGAIN || complain_of_input();
}

bool input_advance(struct input *input) {
    return input->fed < input->recorded ? feed_more(input) : record_more(input);
}
