#include "examples/decoder/numbers.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_EXTRA_MANTISSA_BITS = 13, /* that float has and half lacks */
    HALF_EXTRA_BIAS = 127 - 15,
};

union float_bits {
    float value;
    uint32_t bits;
};

size_t number_size(cudaDataType type) {
    return type == CUDA_R_32F ? sizeof(float) : sizeof(uint16_t);
}

/* Scaling by the difference of the biases lines up the exponents, for subnormal halves too. */
static uint16_t half_from_float(float value) {
    union float_bits scaled = {.value = ldexpf(fabsf(value), -HALF_EXTRA_BIAS)};
    return (uint16_t)((value < 0 ? HALF_SIGN : 0) | scaled.bits >> HALF_EXTRA_MANTISSA_BITS);
}

static float float_from_half(uint16_t half) {
    if ((half & HALF_INFINITY) == HALF_INFINITY) {
        return NAN;
    }
    union float_bits scaled = {.bits = (uint32_t)(half & ~HALF_SIGN) << HALF_EXTRA_MANTISSA_BITS};
    return ldexpf(half & HALF_SIGN ? -scaled.value : scaled.value, HALF_EXTRA_BIAS);
}

void number_store(cudaDataType type, void *element, float value) {
    if (type == CUDA_R_32F) {
        memcpy(element, &value, sizeof value);
        return;
    }
    uint16_t narrow = type == CUDA_R_16F
                          ? half_from_float(value)
                          : (uint16_t)((union float_bits){.value = value}.bits >> 16);
    memcpy(element, &narrow, sizeof narrow);
}

float number_load(cudaDataType type, const void *element) {
    if (type == CUDA_R_32F) {
        float value = 0;
        memcpy(&value, element, sizeof value);
        return value;
    }
    uint16_t narrow = 0;
    memcpy(&narrow, element, sizeof narrow);
    return type == CUDA_R_16F ? float_from_half(narrow)
                              : (union float_bits){.bits = (uint32_t)narrow << 16}.value;
}
