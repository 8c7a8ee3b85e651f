/* The sizes of a functor's operands and state. A lambda's name has its parameters but not its
 * result, so that comes from a table. A test checks each row against PyTorch's own symbols. */
#include "shim/describe/kernels/torch.h"

enum result {
    /* Others are a number of bytes. */
    AS_FIRST_INPUT = TORCH_WIDEST_ELEMENT + 1,
    AS_LAST_INPUT,
    AS_SECOND_TYPE, /* of the enclosing function's template */
};

/* By the function that the lambda is in. */
// clang-format off
static const struct {
    const char *function;
    uint8_t result;
} lambdas[] = {
    {"bfloat16_copy_kernel_cuda", 2}, {"float16_copy_kernel_cuda", 2},
    {"float8_copy_kernel_cuda", 1}, {"converting_copy_kernel_cuda", AS_SECOND_TYPE},
    {"compare_scalar_kernel", 1}, {"logical_not_kernel_cuda", 1}, {"signbit_kernel_cuda", 1},
    {"isneginf_kernel_impl", 1}, {"isposinf_kernel_impl", 1}, {"where_kernel_impl", AS_LAST_INPUT},
#define SAME(function) {#function, AS_FIRST_INPUT},
    SAME(direct_copy_kernel_cuda) SAME(masked_fill_kernel) SAME(batch_norm_elementwise)

    SAME(GeluCUDAKernelImpl) SAME(elu_kernel) SAME(glu_kernel) SAME(hardshrink_kernel)
    SAME(hardsigmoid_kernel) SAME(hardswish_kernel) SAME(launch_log_sigmoid_forward_kernel)
    SAME(leaky_relu_kernel) SAME(mish_kernel) SAME(prelu_kernel) SAME(sigmoid_kernel_cuda)
    SAME(silu_kernel) SAME(softplus_kernel) SAME(softshrink_kernel) SAME(tanh_kernel_cuda)

    SAME(acos_kernel_cuda) SAME(acosh_kernel_cuda) SAME(asin_kernel_cuda) SAME(asinh_kernel_cuda)
    SAME(atan_kernel_cuda) SAME(atanh_kernel_cuda) SAME(cos_kernel_cuda) SAME(cosh_kernel_cuda)
    SAME(sin_kernel_cuda) SAME(sinh_kernel_cuda) SAME(tan_kernel_cuda) SAME(erf_kernel_cuda)
    SAME(exp_kernel_cuda) SAME(expm1_kernel_cuda) SAME(log_kernel_cuda) SAME(log10_kernel_cuda)
    SAME(log1p_kernel_cuda) SAME(log2_kernel_cuda) SAME(logit_kernel_cuda)
    SAME(logaddexp_kernel_cuda) SAME(logaddexp2_kernel_cuda) SAME(sqrt_kernel_cuda)
    SAME(rsqrt_kernel_cuda) SAME(reciprocal_kernel_cuda) SAME(pow_scalar_tensor_impl)
    SAME(pow_tensor_scalar_kernel) SAME(pow_tensor_scalar_kernel_impl)
    SAME(pow_tensor_tensor_kernel)

    SAME(neg_kernel_cuda) SAME(sign_kernel_cuda) SAME(bitwise_not_kernel_cuda)
    SAME(ceil_kernel_cuda) SAME(floor_kernel_cuda) SAME(frac_kernel_cuda) SAME(round_kernel_cuda)
    SAME(trunc_kernel_cuda) SAME(nan_to_num_kernel_cuda) SAME(clamp_kernel_impl)
    SAME(launch_clamp_scalar) SAME(div_floor_kernel_cuda) SAME(div_trunc_kernel_cuda)
    SAME(addcdiv_cuda_kernel) SAME(addcmul_cuda_kernel) SAME(lerp_scalar_kernel)
    SAME(lerp_tensor_kernel)
};
// clang-format on

static uint8_t bytes_of_argument(const struct term *term, uint32_t index) {
    return (uint8_t)torch_type_bytes(term_argument(term, index));
}

static uint8_t result_of(const struct term *lambda) {
    const struct term *function = term_enclosing(lambda);
    for (size_t i = 0; i < LENGTH(lambdas); i++) {
        if (term_is(function, lambdas[i].function)) {
            uint8_t result = lambdas[i].result;
            return result == AS_FIRST_INPUT  ? bytes_of_argument(lambda, 0)
                   : result == AS_LAST_INPUT ? bytes_of_argument(lambda, lambda->argument_count - 1)
                   : result == AS_SECOND_TYPE ? bytes_of_argument(function, 1)
                                              : result;
        }
    }
    return 0;
}

static bool read_lambda(const struct term *lambda, uint32_t results, uint32_t inputs,
                        struct functor *functor) {
    functor->is_lambda = true;
    functor->element[0] = results == 1 ? result_of(lambda) : 0;
    for (uint32_t i = 0; i < inputs; i++) {
        functor->element[results + i] = bytes_of_argument(lambda, i);
    }
    return lambda->argument_count == MAX(inputs, 1); /* with none, it has `void` */
}

/* Of an operator that takes two of its one template type. Zero if it is not known. */
static uint8_t operator_bytes(const struct term *type) {
    return term_is(type, "MulFunctor") || term_is(type, "DivFunctor") ||
                   term_is(type, "BitwiseAndFunctor") || term_is(type, "BitwiseOrFunctor") ||
                   term_is(type, "BitwiseXorFunctor")
               ? 1
           : term_is(type, "CompareEqFunctor") ? 4
                                               : 0;
}

/* The three that wrap an operator have its two inputs, its result and itself as arguments. Two of
 * them keep one input as a scalar. */
static bool read_wrapper(const struct term *type, uint32_t inputs, struct functor *functor) {
    const struct term *wrapped = term_argument(type, 3);
    bool is_binary = term_is(type, "BinaryFunctor");
    uint8_t own = operator_bytes(wrapped);
    uint8_t scalar = bytes_of_argument(wrapped, 0);
    functor->element[0] = bytes_of_argument(type, 2);
    functor->element[1] = bytes_of_argument(type, term_is(type, "AUnaryFunctor"));
    functor->element[2] = bytes_of_argument(type, 1);
    if (is_binary) {
        functor->state_bytes = own;
    } else if (own != 0 && scalar != 0) {
        functor->first_scalar = MAX(own, scalar);
        functor->state_bytes = (uint8_t)(2 * functor->first_scalar);
    }
    return inputs == 1U + is_binary && term_is_within(wrapped, "at");
}

/* Sums of 16-bit floats are taken in 32 bits. */
static uint8_t math_bytes(const struct term *type) {
    const struct term *real = term_is(type, "complex") ? term_argument(type, 0) : type;
    return (uint8_t)(torch_type_bytes(type)
                     << (term_is(real, "Half") || term_is(real, "BFloat16")));
}

/* Their operands all have their one template type. */
static bool read_named(const struct term *type, uint32_t inputs, struct functor *functor) {
    uint8_t element = bytes_of_argument(type, 0);
    uint8_t math = math_bytes(term_argument(type, 0));
    const struct {
        const char *name;
        uint8_t inputs, result, state_bytes;
    } named[] = {
        {"FillFunctor", 0, element, element},
        {"AbsFunctor", 1, element, 1},
        {"CUDAFunctor_add", 2, element, math},
        {"CUDAFunctorOnSelf_add", 1, element, (uint8_t)(2 * math)},
        {"CUDAFunctorOnOther_add", 1, element, (uint8_t)(2 * math)},
        {"CompareFunctor", 2, 1, 4},
    };
    for (size_t i = 0; i < LENGTH(named); i++) {
        if (term_is(type, named[i].name)) {
            *functor = (struct functor){{named[i].result, element, element},
                                        .state_bytes = named[i].state_bytes};
            return inputs == named[i].inputs;
        }
    }
    return true;
}

bool torch_functor(const struct term *type, uint32_t results, uint32_t inputs,
                   struct functor *functor) {
    *functor = (struct functor){0};
    if (!term_is_within(type, "at") || results == 0 || results + inputs > TORCH_MOST_OPERANDS) {
        return false;
    }
    if (type->kind == TERM_LAMBDA) {
        return read_lambda(type, results, inputs, functor);
    }
    bool is_wrapper = term_is(type, "BinaryFunctor") || term_is(type, "AUnaryFunctor") ||
                      term_is(type, "BUnaryFunctor");
    return results == 1 && (is_wrapper ? read_wrapper : read_named)(type, inputs, functor);
}
