#include "benchmarks/native/reference.h"

#include "benchmarks/native/kernels.h"

#include <cmath>
#include <cstdlib>

static constexpr double tolerance = 0.04; // rounding gives 0.002 to 0.007 at the real widths

bool results_are_real() {
    static const bool real = kernels_run();
    require(real || getenv("SIDESTREAM_SIM") != nullptr, "a kernel was launched and did not run");
    return real;
}

Vector download(const bf16 *data, size_t count) {
    std::vector<bf16> narrow(count);
    copy_to_host(narrow.data(), data, count * sizeof(bf16));
    return Vector(narrow.begin(), narrow.end());
}

void expect_close(const std::string &what, const Vector &found, const Vector &expected) {
    double error = 0, size = 0;
    for (size_t i = 0; i < expected.size(); i++) {
        error += std::pow(found.at(i) - expected[i], 2);
        size += std::pow(expected[i], 2);
    }
    double relative = std::sqrt(error / size); // NaN, and so a failure, if all is zero
    require(!results_are_real() || relative < tolerance,
            "the host disagrees about " + what + ": relative error " + std::to_string(relative));
}

namespace reference {

static float dot(const float *a, const float *b, size_t count) {
    float total = 0;
    for (size_t i = 0; i < count; i++) {
        total += a[i] * b[i];
    }
    return total;
}

Vector sum(Vector a, const Vector &b) {
    for (size_t i = 0; i < a.size(); i++) {
        a[i] += b[i];
    }
    return a;
}

Vector product(Matrix weight, const Vector &in) {
    const Vector rows = download(weight.data, weight.count());
    Vector out(weight.rows);
    for (size_t row = 0; row < out.size(); row++) {
        out[row] = dot(&rows[row * weight.columns], in.data(), weight.columns);
    }
    return out;
}

Vector norm(Vector in, const bf16 *weight) {
    const Vector factors = download(weight, in.size());
    float root = std::sqrt(dot(in.data(), in.data(), in.size()) / in.size() + norm_epsilon);
    for (size_t i = 0; i < in.size(); i++) {
        in[i] *= factors[i] / root;
    }
    return in;
}

Vector rotate(Vector heads, const Vector &turns) {
    const size_t half = turns.size() / 2;
    for (size_t first = 0; first < heads.size(); first += 2 * half) {
        for (size_t i = 0; i < half; i++) {
            float low = heads[first + i], high = heads[first + half + i];
            heads[first + i] = low * turns[i] - high * turns[half + i];
            heads[first + half + i] = low * turns[half + i] + high * turns[i];
        }
    }
    return heads;
}

Vector attention(const Shape &shape, const Layer &layer, const Vector &q) {
    const size_t size = shape.head_size(), context = shape.context;
    const Vector keys = download(layer.keys, context * shape.kv_width());
    const Vector values = download(layer.values, context * shape.kv_width());
    Vector out(q.size());
    for (int head = 0; head < shape.heads; head++) {
        const size_t first = head * shape.kv_heads / shape.heads * context * size;
        std::vector<double> weights(context);
        double total = 0;
        for (size_t token = 0; token < context; token++) {
            double score = dot(&q[head * size], &keys[first + token * size], size);
            total += weights[token] = std::exp(score / std::sqrt(size));
        }
        for (size_t i = 0; i < context * size; i++) {
            out[head * size + i % size] += weights[i / size] / total * values[first + i];
        }
    }
    return out;
}

Vector after_attention(const Layer &layer, const Vector &residual, const Vector &attended) {
    const Vector middle = sum(residual, product(layer.output, attended));
    const Vector normed = norm(middle, layer.feed_forward_norm);
    const Vector gate = product(layer.gate, normed);
    Vector up = product(layer.up, normed);
    for (size_t i = 0; i < up.size(); i++) {
        up[i] *= gate[i] / (1 + std::exp(-gate[i]));
    }
    return sum(middle, product(layer.down, up));
}

} // namespace reference
