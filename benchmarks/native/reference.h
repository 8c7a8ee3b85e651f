// The same arithmetic on the host, plainly, for each case to check its results against.
#ifndef BENCHMARKS_REFERENCE_H
#define BENCHMARKS_REFERENCE_H

#include "benchmarks/native/model.h"

using Vector = std::vector<float>;

// Whether results mean anything. Throws if they do not, unless this is the simulator.
bool results_are_real();

Vector download(const bf16 *data, size_t count);
// Throws if they are further apart than rounding to bf16 explains.
void expect_close(const std::string &what, const Vector &found, const Vector &expected);

namespace reference {

Vector sum(Vector a, const Vector &b);
Vector product(Matrix weight, const Vector &in);
Vector norm(Vector in, const bf16 *weight);
Vector rotate(Vector heads, const Vector &turns);
// Over the layer's cache as it is on the device.
Vector attention(const Shape &shape, const Layer &layer, const Vector &q);
// The rest of a layer, from the attention's result to the new residual.
Vector after_attention(const Layer &layer, const Vector &residual, const Vector &attended);

} // namespace reference

#endif
