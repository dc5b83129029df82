//! Tells from its name whether a kernel runs on Tensor Cores, or on AMD's Matrix Cores.

use super::names::{contains_any, starts_with_any};

/// A kernel whose name contains a part from one of these lists does.
const PARTS: &[&[&str]] = &[
    // The shapes of the instructions, which cuBLAS, cuDNN and CUTLASS 2 put in their names.
    &["h884", "s884", "d884", "h1688", "s1688", "c1688", "i8816", "i16832", "16816", "hmma", "wmma"],
    // The kernels of cuDNN that both TensorBoard plugins list, and its later ones.
    &["conv1x1", "conv2d_c1_k1", "direct_group", "dgrad_1x1_stride_2x2", "first_layer_wgrad_kernel"],
    &["xmma", "_tensorsize", "_flash_fprop", "_flash_bprop"],
    // cuBLAS from Hopper on.
    &["nvjet_"],
    // CUTLASS. Version 3 names a kernel after its main loop or its instruction.
    &[
        "tensorop",
        "TensorOp",
        "gmma",
        "Gmma",
        "GMMA",
        "Umma",
        "cutlass3x",
        "cutlass_3x",
        "SM80_16x8",
        "SM100_MMA",
        "SM120_16x8",
        "MainloopSm120",
    ],
    // The quantized and grouped GEMMs of vLLM, DeepSeek, OpenAI's Triton kernels and TensorRT-LLM.
    &["Marlin", "MacheteKernel", "fused_moe_kernel", "w8a8_block_fp8_matmul", "_matmul_ogs"],
    &["fp8_gemm_kernel", "fp8_gemm_1d", "bf16_gemm_impl", "c::GemmKernel", "c_acc::GemmKernel"],
    // FlashAttention 2 and 3, xFormers, FlashInfer, TensorRT-LLM and vLLM.
    &["flash_fwd", "flash_bwd", "FlashAttnFwd", "FlashAttnBwd", "compute_attn_ws", "fmha_cutlass", "fmhaSm1"],
    &["fmha_bwd_q_dk_dv", "fmha_bwd_dq_dk_dv", "fmha_dgrad"],
    &["fmha_v2_", "BatchPrefillWith", "SinglePrefillWith", "kernel_unified_attention"],
    // XLA's GEMMs in Triton.
    &["gemm_fusion"],
    // ROCm: Tensile, Composable Kernel and AITER.
    &["_MI16x", "_MI32x", "_xdl", "FmhaFwd", "FmhaBwdDQDKDV", "FmhaBatchPrefill", "fmha_fwd", "fmha_bwd_hd"],
];

/// So does one whose name begins with one of these: the attention of AOTriton and SageAttention, the
/// convolutions of MIOpen, and the batched GEMMs of TensorRT-LLM.
const PREFIXES: &[&str] = &[
    "attn_fwd",
    "_attn_fwd",
    "_attn_bwd",
    "bwd_kernel_d",
    "bwd_kernel_fuse",
    "sage_fwd",
    "igemm_fwd_gtcx",
    "igemm_bwd_gtcx",
    "igemm_wrw_gtcx",
    "bmm_Bfloat16_",
    "bmm_MxE",
    "bmm_E4m3_",
    "bmm_E2m1_",
];

/// These mark the kernels of the same libraries that use the ordinary cores, or that only prepare or combine.
const EXCEPTIONS: &[&str] = &[
    "_ffma_",
    "_simt_",
    "Preprocess",
    "Postprocess",
    "FwdCombine",
    "SplitKVCombine",
    "splitkv_combine",
    "dot_do_o",
    "convert_dq",
    "_odo_",
    "dq_convert",
    "init_device_workspace",
    "SubTensorOp",
];

pub fn uses_tensor_cores(name: &str) -> bool {
    (PARTS.iter().any(|parts| contains_any(name, parts)) || starts_with_any(name, PREFIXES))
        && !contains_any(name, EXCEPTIONS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_matrix_kernels_from_their_helpers() {
        for name in [
            "sm80_xmma_wgrad_implicit_gemm_indexed_tf32f32_tf32f32_f32_nhwckrsc_nhwc",
            "nvjet_sm100_tst_128x256_64x6_2x1_2cta_v_bz_TNT",
            "cutlass3x_sm100_tensorop_s256x256x16gemm_bf16_bf16_f32",
            "void cutlass::device_kernel<GemmUniversal<MainloopSm90TmaGmmaWarpSpecialized<4>>>(P)",
            "_ZN7cutlass13device_kernelINS1_42MainloopSm120TmaWarpSpecializedBlockScaledILi2E",
            "void marlin::Marlin<__half, 256>(int4 const*)",
            "void deep_gemm::sm90_fp8_gemm_1d2d_impl<0u>(float*)",
            "fmhaSm100aKernel_QkvE4m3OBfloat16H64PagedKvCausal",
            "attn_fwd",
            "bwd_kernel_dk_dv",
            "void pytorch_fmha::fmha_bwd_q_dk_dv_loop_seqparallel_kernel<T>(P)",
            "void pytorch_fmha::fmha_bwd_dq_dk_dv_loop_kernel<T>(P)",
            "void fmha_dgrad_fp16_sm80_dq_dk_dv_loop_kernel<T>(P)",
            "void kernel<cute::MMA_Atom<cute::SM120_16x8x32_TN<E, E, float>>>(P)",
            "_ZN7ck_tile6kentryILi2ENS_38FmhaBatchPrefillWithPagedKVCacheKernelI",
            "Cijk_Alik_Bljk_BBS_BH_MT256x256x32_MI16x16x1",
        ] {
            assert!(uses_tensor_cores(name), "{name}");
        }
        for name in [
            "ampere_sgemm_128x64_nn",
            "SubTensorOpWithCastTensor1d",
            "sm90_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma_aligna4",
            "void cutlass::Kernel2<cutlass_80_simt_sgemm_128x128_8x4_nn_align1>(P)",
            "void flash::flash_bwd_dot_do_o_kernel<true>(P)",
            "void cutlass::device_kernel<flash::FlashAttnBwdPreprocess<T>>(P)",
            "void marlin::gptq_marlin_repack_kernel<256>(int)",
        ] {
            assert!(!uses_tensor_cores(name), "{name}");
        }
    }
}
