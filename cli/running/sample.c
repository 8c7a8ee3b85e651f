#include "cli/running/sample.h"

#include <math.h>
#include <stddef.h>

/* Two-sided critical values of t. Between rows, the one with fewer degrees is on the safe side. */
static const struct {
    uint32_t degrees;
    double t[2];
} critical[] = {
    {1, {12.706, 63.657}}, {2, {4.303, 9.925}},  {3, {3.182, 5.841}},  {4, {2.776, 4.604}},
    {5, {2.571, 4.032}},   {6, {2.447, 3.707}},  {7, {2.365, 3.499}},  {8, {2.306, 3.355}},
    {9, {2.262, 3.250}},   {12, {2.179, 3.055}}, {15, {2.131, 2.947}}, {20, {2.086, 2.845}},
    {30, {2.042, 2.750}},  {60, {2.000, 2.660}},
};

void sample_add(struct sample *sample, double value) {
    double distance = value - sample->mean;
    sample->mean += distance / ++sample->count;
    sample->squares += distance * (value - sample->mean);
}

double sample_deviation(const struct sample *sample) {
    return sample->count < 2 ? NAN : sqrt(sample->squares / (sample->count - 1));
}

double sample_margin(const struct sample *sample, enum confidence confidence, double least) {
    double t = NAN;
    for (size_t i = 0; i < sizeof critical / sizeof *critical; i++) {
        t = critical[i].degrees < sample->count ? critical[i].t[confidence] : t;
    }
    return t * fmax(sample_deviation(sample), least) / sqrt(sample->count);
}
