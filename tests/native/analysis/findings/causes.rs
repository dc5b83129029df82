//! The rules that look for a cause behind idle or busy time, each on its fault and just short of it.

use protocol::tables::TableName;
use serde_json::json;

use model::MICROSECOND;
use protocol::finding::{Confidence, FindingKind};

use super::loops::*;
use crate::support::*;

const CPU_BOUND: [&str; 1] = ["bound: host compute"];
const DEVICE_BOUND: [&str; 1] = ["bound: device compute"];
const BACKWARD: &str = "autograd::engine::evaluate_function: MmBackward0";
const WORKERS: &str = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__";
const ELEMENTWISE: &str = "void at::native::vectorized_elementwise_kernel<4, Add>(int)";

/// Adds a forward and a backward pass of equal time, each in five GEMMs.
fn train(job: &mut Loop, millis: f64) -> &mut Loop {
    (0..5).for_each(|_| _ = job.call("cpu_op", "aten::mm", millis / 10.0));
    (0..5).fold(job, |job, _| job.call("cpu_op", BACKWARD, millis / 10.0))
}

fn in_runtime<'a>(job: &'a mut Loop, op: &str, call: &str, millis: f64) -> &'a mut Loop {
    job.around("cpu_op", op, |job| _ = job.call("cuda_runtime", call, millis))
}

#[test]
fn the_users_innermost_function_is_named_above_the_librarys_frame() {
    let job = Loop::of(6, |job, _| {
        job.around("python_function", "train.py(3): step", |job| {
            job.compute(100.0).around("python_function", "accelerate/hooks.py(9): wrapper", |job| {
                job.around("python_function", "metrics.py(20): score", |job| {
                    job.around("python_function", "sklearn/metrics.py(5): f1_score", |job| {
                        _ = job.call("python_function", "<built-in function sorted>", 80.0)
                    });
                });
            });
        });
    });
    assert_eq!(job.verdict(), ["!host-stall: score 80"]);
    let finding = &job.findings()[0];
    assert_eq!(
        [&finding.source, &finding.callee],
        ["metrics.py(20): score", "sklearn/metrics.py(5): f1_score"]
    );
    assert_eq!((finding.confidence, finding.to_confirm.as_str()), (Confidence::High, ""));
}

#[test]
fn many_short_stalls_add_up_and_are_not_launch_overhead() {
    let job = Loop::of(6, |job, _| {
        _ = (0..20).fold(job, |job, _| job.kernel("aten::mm", "h884gemm", 5.0).range("decode_image", 4.0))
    });
    assert_eq!(job.verdict(), ["!host-stall: decode_image 80"]);
    let unnamed = Loop::of(6, |job, _| _ = job.compute(100.0).pause(80.0)).findings().remove(0);
    assert!(unnamed.confidence == Confidence::Medium && unnamed.to_confirm.contains("stacks"));
}

#[test]
fn first_calls_are_set_apart_unless_they_recur() {
    let job = |steps, call| {
        Loop::of(steps, |job, _| {
            _ = in_runtime(job, "aten::conv2d", call, 300.0).kernel("aten::mm", "h884gemm", 100.0)
        })
        .verdict()
    };
    for call in ["cudaMalloc", "cuModuleLoadData", "cudaEventElapsedTime"] {
        assert_eq!(job(1, call)[0], "first-call: aten::conv2d 300", "{call}");
    }
    assert_eq!(job(4, "cudaEventElapsedTime"), ["!first-call: aten::conv2d 300"]);
    assert_eq!(job(4, "cudaMalloc"), ["!allocator: cudaMalloc 300"]);
    let brief = Loop::of(4, |job, _| {
        _ = in_runtime(job, "aten::empty", "cudaMalloc", 1.0).kernel("aten::mm", "h884gemm", 100.0)
    });
    assert_eq!(brief.verdict(), DEVICE_BOUND);
}

#[test]
fn debug_modes() {
    let checking = |count| {
        Loop::of(4, |job, _| {
            job.compute(100.0);
            for _ in 0..count {
                job.around("cpu_op", BACKWARD, |job| {
                    _ = job.call("cpu_op", "aten::isnan", 2.0).call("cpu_op", "aten::item", 1.0)
                });
            }
        })
    };
    assert_eq!(checking(10).verdict(), ["!debug-mode: anomaly detection 30"]);
    assert_eq!(checking(2).verdict(), CPU_BOUND);
    let mut blocking = Loop::of(4, |job, _| {
        _ = (0..100).fold(job, |job, _| job.kernel("aten::mm", "h884gemm", 0.1).pause(0.05))
    });
    assert_eq!(blocking.verdict(), ["!eager-execution: eager ops 5"]);
    blocking
        .events
        .iter_mut()
        .filter(|event| event["cat"] == "cuda_runtime")
        .for_each(|call| call["dur"] = 100.into());
    assert_eq!(blocking.verdict(), ["!debug-mode: blocking launches 5"]);
}

#[test]
fn evaluation_is_known_by_its_name_or_by_its_missing_backward_pass() {
    let named = |millis| {
        Loop::of(6, |job, number| {
            train(job, 100.0).around("python_function", "train.py(9): validate", |job| {
                _ = job.call("cpu_op", "aten::mm", every(3, number, millis))
            });
        })
    };
    assert_eq!(named(150.0).verdict(), ["!evaluation: validate 45"]);
    assert_eq!(named(9.0).verdict(), CPU_BOUND);
    let unnamed = Loop::of(6, |job, _| {
        (0..2).for_each(|_| _ = job.range(LOADER, 1.0).call("cpu_op", "aten::mm", 24.0));
        train(job.range(LOADER, 1.0), 100.0);
    });
    assert_eq!(unnamed.verdict(), ["!evaluation: evaluation 45"]);
}

#[test]
fn a_costly_optimizer_is_not_also_a_dominant_op() {
    let job = |name: &str, millis| {
        Loop::of(6, |job, _| {
            job.compute(100.0).around("user_annotation", &format!("Optimizer.step#{name}.step"), |job| {
                _ = job.call("cpu_op", "aten::addcdiv_", millis)
            });
        })
    };
    assert_eq!(job("Adam", 100.0).verdict(), ["!optimizer-step: Optimizer.step#Adam.step 65"]);
    assert!(job("Adam", 100.0).findings()[0].code.contains("fused=True"));
    assert!(job("Shampoo", 100.0).findings()[0].code.is_empty());
    assert_eq!(job("Adam", 10.0).verdict(), CPU_BOUND);
}

#[test]
fn the_extra_work_of_data_parallelism() {
    let job = |packing, search| {
        Loop::of(6, |job, _| {
            job.around("user_annotation", "DistributedDataParallel.forward", |job| {
                job.call("cpu_op", "c10d::broadcast_", 0.5).call(
                    "cpu_op",
                    "aten::unflatten_dense_tensors",
                    packing,
                );
                job.kernel("aten::mm", "h884gemm", 100.0).pause(search).call("cpu_op", "_DDPSink", 0.5);
            });
        })
    };
    assert_eq!(job(29.5, 0.0).verdict(), ["!buffer-broadcast: broadcast_buffers 30"]);
    assert_eq!(job(0.0, 19.5).verdict(), ["!unused-parameters: find_unused_parameters 20"]);
    assert_eq!(job(1.0, 1.0).verdict(), DEVICE_BOUND);
}

#[test]
fn workers_that_start_anew_in_each_epoch() {
    let job = |start| {
        Loop::of(12, |job, number| {
            if number % 4 == 0 {
                job.range(WORKERS, start / 4.0)
                    .call("cpu_op", "aten::random_", 0.001)
                    .pause(start / 4.0)
                    .range(WORKERS, start / 2.0);
            }
            train(job.range(WORKERS, 0.001), 100.0);
        })
    };
    assert_eq!(job(200.0).verdict(), ["!input-stall: DataLoader 50"]);
    assert!(job(200.0).findings()[0].code.contains("persistent_workers=True"));
    assert_eq!(job(2.0).verdict(), CPU_BOUND);
}

#[test]
fn a_pipeline_stage_that_waits_for_its_neighbours() {
    let job = Loop::of(6, |job, _| _ = train(job, 100.0).range("gloo:recv", 60.0));
    let run = open(job.file(json!({ "distributedInfo": { "rank": 1, "world_size": 2 } })));
    assert_eq!(verdict(&run), ["!pipeline-bubble: rank 1 30"]);
}

#[test]
fn kernels_that_keep_the_device_busy_for_nothing() {
    let job = |op: &'static str, kernel: &'static str, millis| {
        Loop::of(4, |job, _| {
            _ = (0..10)
                .fold(job, |job, _| job.kernel("aten::mm", "h884gemm", 10.0).kernel(op, kernel, millis))
        })
        .verdict()
    };
    let (conversion, unaligned) =
        ("nchwToNhwcKernel", "cutlass_75_tensorop_f16_s1688gemm_f16_64x64_tn_align1");
    assert_eq!(job("aten::cudnn_convolution", conversion, 2.0), ["!layout-conversion: nchwToNhwcKernel 20"]);
    assert_eq!(job("aten::add", ELEMENTWISE, 10.0), ["!unfused-elementwise: elementwise kernels 60"]);
    assert_eq!(job("aten::addmm", unaligned, 10.0), ["!gemm-shapes: aten::addmm 50"]);
    assert_eq!(job("triton_poi_fused_add_0", "triton_poi_fused_add_0", 10.0), DEVICE_BOUND);
    for (op, kernel) in
        [("aten::cudnn_convolution", conversion), ("aten::add", ELEMENTWISE), ("aten::addmm", unaligned)]
    {
        assert_eq!(job(op, kernel, 0.3), DEVICE_BOUND, "{op}");
    }
}

#[test]
fn unfused_attention_takes_its_elementwise_kernels() {
    let job = |gemm: &'static str| {
        Loop::of(4, |job, _| {
            for _ in 0..10 {
                job.kernel(gemm, "h884gemm", 2.0).kernel("aten::mul", ELEMENTWISE, 5.0);
                job.kernel("aten::_softmax", "softmax_warp_forward", 1.0).kernel(gemm, "h884gemm", 2.0);
            }
        })
    };
    assert_eq!(job("aten::bmm").verdict(), ["!unfused-attention: attention 60"]);
    assert_eq!(job("aten::mm").verdict(), ["!unfused-elementwise: elementwise kernels 30"]);
}

#[test]
fn a_cold_prefill_and_the_first_decode_step_are_warm_up() {
    let warm_up = |first_call: &str| {
        let job = Loop::of(8, |job, number| {
            let ids = json!({ "Input Dims": [[1000, 64], [2, if number == 1 { 9 } else { 1 }]] });
            job.events.push(with_args(host("cpu_op", "aten::embedding", job.now, 100), ids));
            job.pause(0.1).call("cuda_driver", first_call, if number <= 2 { 70.0 } else { 0.0 });
            job.kernel("aten::mm", "gemm", 2.0);
        });
        job.findings()
            .into_iter()
            .find(|finding| finding.kind == FindingKind::WarmUp)
            .map(|finding| finding.steps)
    };
    assert_eq!([warm_up("cuModuleLoadData"), warm_up("cuOtherCall")], [Some(vec![1, 2]), None]);
}

#[test]
fn the_tracer_and_the_launches_do_not_save_the_same_idle_time() {
    let job = Loop::of(4, |job, _| {
        for _ in 0..20 {
            job.kernel("aten::mul", "k", 0.01);
            (0..20).for_each(|_| _ = job.call("python_function", "model.py(3): scale", 0.002));
        }
    });
    let saving =
        |kind| job.findings().iter().find(|finding| finding.kind == kind).unwrap().saving / MICROSECOND;
    assert_eq!([FindingKind::LaunchBound, FindingKind::ProfilerOverhead].map(saving), [600, 200]);
}

#[test]
fn a_built_in_callee_has_no_address() {
    let finding = &findings(&open_path("tests/fixtures/samples/kernels.json.zst"))[0];
    assert_eq!([&finding.subject, &finding.callee], ["aten::sort", "Tensor.sort"]);
}

#[test]
fn a_job_that_is_being_compiled_is_not_told_to_compile() {
    let is_told = |first_call: (&str, &str)| {
        let job = Loop::of(1, |job, _| {
            job.call(first_call.0, first_call.1, 500.0);
            (0..80).for_each(|_| _ = job.kernel("aten::mul", "k", 0.02).pause(0.1));
        });
        job.findings().iter().any(|finding| finding.kind == FindingKind::EagerExecution)
    };
    let first_calls =
        [("cuda_driver", "cuModuleLoadData"), ("user_annotation", "_compile.compile_inner (dynamo_timed)")];
    assert_eq!(first_calls.map(is_told), [true, false]);
}

#[test]
fn a_warm_up_range_and_the_copies_of_the_weights_are_first_calls() {
    let job = Loop::of(1, |job, _| {
        (0..40)
            .for_each(|_| _ = job.device("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 5.0).pause(5.0));
        job.around("user_annotation", "warm up", |job| _ = job.kernel("aten::mm", "k", 1.0).pause(300.0));
        job.kernel("aten::add", "k", 20.0);
    });
    assert_eq!(job.verdict()[0], "first-call: warm up 500");
}

#[test]
fn slow_steps_that_wait_between_their_markers_point_to_the_loader() {
    let mut job = Loop::of(0, |_, _| {});
    for number in 1..=12 {
        job.pause(every(3, number, 900.0));
        job.around("user_annotation", &format!("ProfilerStep#{number}"), |job| {
            _ = job.kernel("aten::mm", "k", 100.0)
        });
    }
    let finding =
        job.findings().into_iter().find(|finding| finding.kind == FindingKind::StepOutliers).unwrap();
    assert!(
        finding.summary.ends_with("between two step markers.") && finding.advice.contains("loader"),
        "{finding:?}"
    );
}

#[test]
fn a_tensorrt_engine_is_not_told_to_compile() {
    for (category, call) in [
        ("python_function", "nn.Module: TRTModule_0"),
        ("python_function", "nn.Module: TorchTensorRTModule_0"),
        ("cpu_op", "tensorrt::execute_engine"),
    ] {
        let job = Loop::of(4, |job, _| {
            job.around(category, call, |job| {
                (0..20).for_each(|_| _ = job.device("kernel", "k", 0.01).pause(0.05))
            });
        });
        let finding = &job.findings()[0];
        assert!(finding.advice.contains("TensorRT") && finding.code.is_empty(), "{finding:?}");
    }
}

#[test]
fn a_pause_in_a_matrix_op_before_its_launch_is_a_slow_call() {
    let job = Loop::of(4, |job, _| {
        job.around("cpu_op", "aten::cudnn_convolution", |job| {
            _ = job.pause(50.0).device("kernel", "k", 10.0).pause(10.0)
        });
    });
    let finding = &job.findings()[0];
    assert_eq!((finding.kind, &*finding.subject), (FindingKind::HostStall, "aten::cudnn_convolution"));
    assert!(finding.advice.contains("try out algorithms"), "{finding:?}");
}

#[test]
fn steps_with_stacks_name_the_function_in_a_gap_but_do_not_replace_a_slow_call() {
    let stall = |op: Option<&str>| {
        let step = |job: &mut Loop, has_stacks: bool| {
            let wait = |job: &mut Loop| match has_stacks {
                true => _ = job.call("python_function", "train.py(12): prepare", 50.0),
                false => _ = job.pause(50.0),
            };
            job.kernel("aten::add", "k", 1.0);
            match op {
                Some(op) => _ = job.around("cpu_op", op, |job| _ = job.pause(50.0)),
                None => wait(job),
            }
            if op.is_some() && has_stacks {
                (0..2).for_each(|_| wait(job));
            }
            job.kernel("aten::mul", "k", 10.0);
        };
        let mut job = Loop::of(4, |job, _| step(job, false));
        job.pause(5000.0);
        for marker in ["ProfilerStep#8", "ProfilerStep#9"] {
            job.around("user_annotation", marker, |job| step(job, true));
        }
        job.findings().into_iter().find(|finding| finding.kind == FindingKind::HostStall).unwrap().subject
    };
    assert_eq!([None, Some("aten::cudnn_convolution")].map(stall), ["prepare", "aten::cudnn_convolution"]);
}

#[test]
fn named_ranges_that_lack_a_backward_pass_or_take_in_the_optimizer_give_the_right_phases() {
    let phases = |backward: &str| {
        let job = Loop::of(1, |job, _| {
            job.range("forward", 1.0).around("user_annotation", backward, |job| {
                _ = job.pause(2.0).range("Optimizer.step#SGD.step", 4.0)
            });
        });
        rows(&job.run(), TableName::Phases, "phase wall_us")[1..4].join(", ")
    };
    assert_eq!(
        ["Backward pass", "rest"].map(phases),
        ["forward | 1000, backward | 2000, optimizer | 4000"; 2]
    );
}
