/* What the names of kernels in servers say. Those of templates are cut short. */
#include "shim/graph/signatures.h"
#include "tests/unit/unit.h"

static void assert_are(enum kernel_kind kind, const char *const *names) {
    for (; *names != NULL; names++) {
        if (kernel_kind_of(*names) != kind) {
            fail_msg("%s is of kind %d", *names, kernel_kind_of(*names));
        }
    }
}

#define ASSERT_ARE(kind, ...) assert_are(kind, (const char *const[]){__VA_ARGS__, NULL})

TEST(gemms_may_read_weights) {
    ASSERT_ARE(KERNEL_PLAIN,
               "triton_tem_fused__to_copy_add_embedding_mean_mm_mul_pow_rsqrt_slice_t_view_14",
               "triton_tem_fused_bmm_3", "triton_red_fused_mm_mul_silu_4",
               "nvjet_tst_64x8_64x16_4x1_v_bz_TNT",
               "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize64x64x64_warpgroupsize1x1x1",
               "_Z13mul_mat_vec_qIL9ggml_type8ELi1EEvPKvS2_PKiPf",
               "_ZN6marlin6MarlinI6__halfEEvPK4int4");
}

TEST(stacks_of_experts) {
    ASSERT_ARE(KERNEL_EXPERTS, "bmm_MxE4m3_MxE2m1MxE4m3_Fp32_t128x8x512_s3_et128x8_m128x8x32",
               "bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x8x512",
               "_matmul_ogs_NNT_bf16xbf16xmxfp4_16x256x128x1",
               "_p_matmul_ogs_NNT_bf16xbf16xmxfp4_16x256x128x1", "fused_moe_kernel");
}

TEST(routers) {
    ASSERT_ARE(KERNEL_ROUTER,
               "_ZN3moe3dev7routing18routingRenormalize27routingIndicesClusterKernelE",
               "routing_kernel", "_ZN4vllm3moe17topkGatingSoftmaxILi4ELi64ELi4ELi16EiEEvPKf",
               "_Z17k_argsort_f32_i32IL15ggml_sort_order1EEvPKfPiii");
}

TEST(attention) {
    ASSERT_ARE(KERNEL_ATTENTION,
               "cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7_64x128x64",
               "_ZN5flash24flash_fwd_splitkv_kernelI23Flash_fwd_kernel_traits",
               "fmha_cutlassF_bf16_aligned_64x64_rf_sm80", "kernel_unified_attention_2d",
               "_ZN10flashinfer33BatchDecodeWithPagedKVCacheKernelI",
               "triton_tem_fused_flex_attention_0", "_Z18flash_attn_ext_f16ILi64ELi64EEvPKc");
}

TEST(tables_of_which_little_is_read) {
    ASSERT_ARE(KERNEL_LOOKUP, "fused_rope_kernel", "_Z9rope_normILb1ELb0EfEvPKT1_",
               "_ZN4vllm23rotary_embedding_kernelIN3c108BFloat16ELb1EEEvPKl",
               "_ZN4vllm30reshape_and_cache_flash_kernelI13__nv_bfloat16E", "triton_poi_fused_1",
               "_Z16k_get_rows_floatIffEvPKT_");
}

TEST(collectives) {
    ASSERT_ARE(KERNEL_COLLECTIVE, "_ZN7deep_ep12internode_ll8dispatchILb1ELb0ELi7168EEEvPv",
               "_ZN7deep_ep9intranode7combineI13__nv_bfloat16Li8EEEvPT_",
               "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", "ncclDevKernel_AllGather_RING_LL",
               "_ZN4vllm26cross_device_reduce_1stageI13__nv_bfloat16Li2EEEvPNS_8RankDataE");
}

TEST(the_end_of_a_split_sum) {
    ASSERT_ARE(KERNEL_TAIL, "_ZN8cublasLt19splitKreduce_kernelILi32ELi16Eif13__nv_bfloat16E");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gemms_may_read_weights),
        cmocka_unit_test(stacks_of_experts),
        cmocka_unit_test(routers),
        cmocka_unit_test(attention),
        cmocka_unit_test(tables_of_which_little_is_read),
        cmocka_unit_test(collectives),
        cmocka_unit_test(the_end_of_a_split_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
