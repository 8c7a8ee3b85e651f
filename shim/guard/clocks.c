#include "shim/guard/clocks.h"
#include "shim/context/safe_point.h"
#include "shim/real/driver.h"

void clocks_expect(struct clocks *clocks, struct search_step *step) {
    clocks->last_is_wanted = step != NULL;
    if (step != NULL) {
        clocks->run[clocks->count++].step = step;
    }
}

/* With no stream, at the host's time. */
static bool record_new(struct context *context, CUevent *event, CUstream stream) {
    RELAX_CAPTURE_MODE();
    CUstream idle = stream == NULL ? context_idle_stream(context) : NULL;
    return driver_provide_clock(event) &&
           (stream != NULL ? record_outside_capture(*event, stream)
                           : idle != NULL && driver.cuEventRecord(*event, idle) == CUDA_SUCCESS);
}

/* On an idle stream it starts at once, and so counts what the launch costs the host. */
void clocks_start(struct clocks *clocks, struct context *context, CUstream stream,
                  bool times_host) {
    if (clocks->last_is_wanted) {
        struct run_clock *run = &clocks->run[clocks->count - 1];
        run->on_device.started = record_new(context, &run->on_device.start, stream);
        run->on_host.started = times_host && record_new(context, &run->on_host.start, NULL);
    }
}

void clocks_stop(struct clocks *clocks, struct context *context, CUstream stream, float work) {
    if (clocks->last_is_wanted) {
        struct run_clock *run = &clocks->run[clocks->count - 1];
        run->on_host.stopped =
            run->on_host.started && record_new(context, &run->on_host.stop, NULL);
        run->on_device.stopped =
            run->on_device.started && record_new(context, &run->on_device.stop, stream);
        clocks->first_work = clocks->first_work != 0 ? clocks->first_work : work;
        run->scale = clocks->first_work / work;
    }
}

static bool is_under_way(const struct interval *interval) {
    return interval->stopped && driver.cuEventQuery(interval->stop) == CUDA_ERROR_NOT_READY;
}

/* Zero if it is not known. */
static float microseconds_in(const struct interval *interval) {
    float milliseconds = 0;
    bool known = interval->stopped &&
                 INSIST(driver.cuEventElapsedTime(&milliseconds, interval->start, interval->stop));
    return known ? 1000 * milliseconds : 0;
}

static void release_next(struct clocks *clocks, const struct context *context) {
    const struct run_clock *run = &clocks->run[clocks->collected++];
    context_destroy_event(context, run->on_device.start);
    context_destroy_event(context, run->on_device.stop);
    context_destroy_event(context, run->on_host.start);
    context_destroy_event(context, run->on_host.stop);
}

void clocks_collect(struct clocks *clocks, const struct context *context, struct search *search) {
    clocks->last_is_wanted = false;
    if (clocks->collected == clocks->count) {
        return;
    }
    RELAX_CAPTURE_MODE();
    while (clocks->collected < clocks->count) {
        const struct run_clock *run = &clocks->run[clocks->collected];
        if (!run->step->result.is_over) {
            if (is_under_way(&run->on_device)) {
                return;
            }
            search_note_time(search, run->step,
                             (struct run_time){run->scale * microseconds_in(&run->on_device),
                                               run->scale * microseconds_in(&run->on_host)});
        }
        release_next(clocks, context);
    }
}

void clocks_free(struct clocks *clocks, const struct context *context) {
    while (clocks->collected < clocks->count) {
        release_next(clocks, context);
    }
}
