/* Strided matrices and scalars of any modelled element type. Holds no state. */
#ifndef SIM_MATRIX_H
#define SIM_MATRIX_H

#include "common/native_kernel.h"

#include <library_types.h>

/* Strides count elements. Transposing swaps the two dimensions; a vector has one column. */
struct matrix {
    uint64_t address;
    cudaDataType type;
    bool indirect; /* the address is that of an array with a pointer to each batch */
    int64_t rows, columns;
    int64_t row_stride, column_stride, batch_stride;
};

struct scalar {
    uint64_t address; /* in device memory; 0 if the value was read on the host */
    double value;
    cudaDataType type;
};

/* Reports an unmodelled type as a fault. */
size_t type_bytes(cudaDataType type);
double round_to(cudaDataType type, double value);

struct matrix matrix_of(const void *pointer, cudaDataType type, int64_t rows, int64_t columns,
                        int64_t leading);
struct matrix vector_of(const void *pointer, cudaDataType type, int64_t length, int64_t increment);
struct matrix transposed(struct matrix matrix);

/* One batch, at an address that the host can use. */
struct matrix matrix_on_host(struct matrix matrix, int64_t batch, host_view_fn *view);
double matrix_get(const struct matrix *on_host, int64_t row, int64_t column);
void matrix_set(const struct matrix *on_host, int64_t row, int64_t column, double value);

struct scalar scalar_of(const void *pointer, cudaDataType type, bool on_device);
double scalar_value(const struct scalar *scalar, host_view_fn *view);
bool scalar_is_known_zero(const struct scalar *scalar);

/* Add to the kernel's list of accesses. */
void touch_matrix(struct native_kernel *kernel, struct matrix matrix, int64_t batches,
                  enum access_mode mode);
void touch_scalar(struct native_kernel *kernel, const struct scalar *scalar);

#endif
