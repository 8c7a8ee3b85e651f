/* Converts between float and the element types CUDA_R_32F, CUDA_R_16F and CUDA_R_16BF. */
#ifndef DECODER_NUMBERS_H
#define DECODER_NUMBERS_H

#include <library_types.h>
#include <stddef.h>

size_t number_size(cudaDataType type);

/* Rounds toward zero. The value must be within the type's range. */
void number_store(cudaDataType type, void *element, float value);
float number_load(cudaDataType type, const void *element);

#endif
