/* Means and their uncertainty. Ratios are averaged as logarithms, so that twice as fast and twice
 * as slow cancel. */
#ifndef SIDESTREAM_CLI_RUNNING_SAMPLE_H
#define SIDESTREAM_CLI_RUNNING_SAMPLE_H

#include <stdint.h>

struct sample {
    uint32_t count;
    double mean;
    double squares; /* of the distances from the mean, summed */
};

enum confidence {
    CONFIDENCE_95,
    CONFIDENCE_99,
};

void sample_add(struct sample *sample, double value);

/* The standard deviation. NAN for fewer than two values. */
double sample_deviation(const struct sample *sample);

/* Half the width of Student's interval for the mean. Its deviation counts as at least `least`. */
double sample_margin(const struct sample *sample, enum confidence confidence, double least);

#endif
