#include "kernels/matrix.h"

#include <math.h>

size_t type_bytes(cudaDataType type) {
    switch (type) {
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    case CUDA_R_32F:
        return 4;
    case CUDA_R_64F:
        return 8;
    default:
        fault("unmodelled", "data type %d is not modelled", (int)type);
    }
}

/* Converted by hand, since not every compiler has _Float16. */
static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t to_half(float value) {
    int sign = signbit(value) ? 0x8000 : 0;
    float magnitude = fabsf(value);
    if (isnan(value) || magnitude >= 65520) {
        return (uint16_t)(isnan(value) ? 0x7fff : sign | 0x7c00);
    }
    int exponent = magnitude < 0x1p-14F ? -14 : ilogbf(magnitude);
    /* The leading 1 of a normal number, or a carry from rounding, adds to the exponent field. */
    return (uint16_t)(sign |
                      (((exponent + 14) << 10) + (int)rintf(ldexpf(magnitude, 10 - exponent))));
}

static double load(const void *element, cudaDataType type) {
    switch (type) {
    case CUDA_R_16F:
        return from_half(*(const uint16_t *)element);
    case CUDA_R_16BF: {
        uint32_t bits = (uint32_t) * (const uint16_t *)element << 16;
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    case CUDA_R_32F:
        return *(const float *)element;
    default:
        return *(const double *)element;
    }
}

static uint16_t to_bfloat16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fff : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static void store(void *element, cudaDataType type, double value) {
    switch (type) {
    case CUDA_R_16F:
        *(uint16_t *)element = to_half((float)value);
        break;
    case CUDA_R_16BF:
        *(uint16_t *)element = to_bfloat16((float)value);
        break;
    case CUDA_R_32F:
        *(float *)element = (float)value;
        break;
    default:
        *(double *)element = value;
    }
}

double round_to(cudaDataType type, double value) {
    union {
        uint16_t bits16;
        float f32;
        double f64;
    } element;
    store(&element, type, value);
    return load(&element, type);
}

struct matrix matrix_of(const void *pointer, cudaDataType type, int64_t rows, int64_t columns,
                        int64_t leading) {
    return (struct matrix){.address = (uint64_t)pointer,
                           .type = type,
                           .rows = rows,
                           .columns = columns,
                           .row_stride = 1,
                           .column_stride = leading};
}

struct matrix vector_of(const void *pointer, cudaDataType type, int64_t length, int64_t increment) {
    struct matrix vector = transposed(matrix_of(pointer, type, 1, length, increment));
    if (increment < 0) {
        vector.address += (uint64_t)((1 - length) * increment) * type_bytes(type);
    }
    return vector;
}

struct matrix transposed(struct matrix matrix) {
    struct matrix result = matrix;
    result.rows = matrix.columns;
    result.columns = matrix.rows;
    result.row_stride = matrix.column_stride;
    result.column_stride = matrix.row_stride;
    return result;
}

struct matrix matrix_on_host(struct matrix matrix, int64_t batch, host_view_fn *view) {
    uint64_t address = matrix.indirect ? ((const uint64_t *)view(matrix.address))[batch]
                                       : matrix.address + (uint64_t)(batch * matrix.batch_stride) *
                                                              type_bytes(matrix.type);
    matrix.address = (uint64_t)view(address);
    return matrix;
}

static void *element_at(const struct matrix *matrix, int64_t row, int64_t column) {
    return (char *)matrix->address + (row * matrix->row_stride + column * matrix->column_stride) *
                                         (int64_t)type_bytes(matrix->type);
}

double matrix_get(const struct matrix *on_host, int64_t row, int64_t column) {
    return load(element_at(on_host, row, column), on_host->type);
}

void matrix_set(const struct matrix *on_host, int64_t row, int64_t column, double value) {
    store(element_at(on_host, row, column), on_host->type, value);
}

struct scalar scalar_of(const void *pointer, cudaDataType type, bool on_device) {
    (void)type_bytes(type);
    return on_device ? (struct scalar){.address = (uint64_t)pointer, .type = type}
                     : (struct scalar){.value = load(pointer, type), .type = type};
}

double scalar_value(const struct scalar *scalar, host_view_fn *view) {
    return scalar->address ? load(view(scalar->address), scalar->type) : scalar->value;
}

bool scalar_is_known_zero(const struct scalar *scalar) {
    return !scalar->address && scalar->value == 0;
}

/* A region's strides are positive, so one that runs backward moves the start. */
static uint64_t forward_stride(uint64_t *address, int64_t count, int64_t stride, uint64_t element) {
    uint64_t bytes = (uint64_t)llabs(stride) * element;
    *address -= stride < 0 ? (uint64_t)(count - 1) * bytes : 0;
    return bytes;
}

void touch_matrix(struct native_kernel *kernel, struct matrix matrix, int64_t batches,
                  enum access_mode mode) {
    if (!matrix.rows || !matrix.columns) {
        return;
    }
    if (matrix.row_stride != 1) {
        matrix = transposed(matrix);
    }
    uint64_t element = type_bytes(matrix.type);
    struct region region = {.address = matrix.address,
                            .width = (uint64_t)matrix.rows * element,
                            .height = (uint64_t)matrix.columns,
                            .depth = (uint64_t)batches};
    region.pitch = forward_stride(&region.address, matrix.columns, matrix.column_stride, element);
    region.slice = forward_stride(&region.address, batches, matrix.batch_stride, element);
    if (region.pitch == region.width) {
        region.width *= region.height;
        region.height = 1;
    }
    kernel->access[kernel->access_count++] =
        (struct access){.region = region, .mode = mode, .indirect = matrix.indirect};
}

void touch_scalar(struct native_kernel *kernel, const struct scalar *scalar) {
    if (scalar->address) {
        touch_matrix(kernel, vector_of((const void *)scalar->address, scalar->type, 1, 1), 1,
                     ACCESS_READ);
    }
}
