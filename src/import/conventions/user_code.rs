//! Tells the user's own Python frames and annotations from those of libraries.

use model::yielding::for_each_chunked;
use model::{OrderedSet, Role, Run};

use super::names::{contains_any, starts_with_any, with_slashes};

/// A file in one of these folders is installed or generated.
const LIBRARY_FOLDERS: [&str; 11] = [
    "_stepscope_hook/",
    "stepscope/_hook/",
    "site-packages/",
    "dist-packages/",
    "lib/python",
    "/torch/",
    "torchinductor_",
    "/transformers/models/",
    "/vllm/",
    "/sglang/",
    "/tensorrt_llm/",
];

/// PyTorch's profiler removes the folders of `sys.path`, so a library's file begins with its package.
const PACKAGES: &str = "torch torchvision torchaudio torchtext torchdata torchmetrics torchrec torchao functorch \
    torch_geometric torch_xla torch_npu triton tensorflow tensorboard tensorboardX keras jax jaxlib flax optax orbax \
    transformers tokenizers datasets accelerate diffusers peft trl timm safetensors huggingface_hub lightning \
    pytorch_lightning lightning_fabric lightning_utilities deepspeed megatron apex transformer_engine flash_attn \
    xformers bitsandbytes vllm sglang flashinfer einops numpy scipy pandas sklearn skimage numba pyarrow h5py PIL cv2 \
    albumentations matplotlib tqdm rich wandb mlflow hydra omegaconf ray gym gymnasium click fire typer absl yaml \
    requests urllib3 fsspec sympy psutil zmq tornado traitlets IPython ipykernel ipykernel_launcher debugpy \
    typing_extensions packaging pytest _pytest pluggy";
const STANDARD_LIBRARY: &str = "abc argparse ast asyncio base64 bisect bz2 codecs collections concurrent contextlib \
    copy copyreg csv ctypes dataclasses datetime decimal difflib dis encodings enum fnmatch fractions functools \
    genericpath gettext glob gzip hashlib heapq hmac http importlib inspect io json linecache locale logging lzma \
    multiprocessing ntpath numbers operator os pathlib pickle pkgutil platform posixpath pprint queue random re \
    reprlib runpy secrets selectors shutil signal socket sre_compile sre_parse ssl statistics string subprocess \
    tarfile tempfile textwrap threading tokenize traceback types typing unittest urllib uuid warnings weakref \
    zipfile _collections_abc _weakrefset";

/// The tracer of TensorFlow and JAX omits folders. These are the files through which a loop enters the libraries.
const ENTRY_FILES: &str = "api array array_methods pjit profiler profiler_v2 trace traceback_util traceback_utils \
    polymorphic_function iterator_ops dataset_ops ops dispatch tree_util tree tree_api lax_numpy ufunc_api \
    callback_list callback history progbar_logger tensorboard trainer epoch_iterator array_data_adapter \
    data_adapter_utils variables core fromnumeric numeric shape_base thread std";
/// Keras calls the user's callbacks from this file.
const CALLS_USER_CODE: &str = "callback_list";

/// `stepscope record` lists the user's files in an annotation that begins with this.
const USER_FILES: &str = "User files: ";
/// The annotations that PyTorch and its libraries make begin with one of these.
const LIBRARY_ANNOTATIONS: [&str; 24] = [
    USER_FILES,
    "Optimizer.",
    "nccl",
    "xccl:",
    "hccl:",
    "gloo:",
    "[pl]",
    "FSDP::",
    "FullyShardedDataParallel.",
    "DistributedDataParallel.",
    "DataParallel.",
    "ProfilerStep",
    "CompiledFunction",
    "CachingAutotuner",
    "Pregraph bytecode",
    "AOTDispatcher",
    "TorchDynamo",
    "CUDAGraph",
    "execute_new_",
    "execute_context_",
    "step[",
    "schedule: ",
    "gpu_model_runner: ",
    "scheduler.",
];

fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

/// Returns the file of a frame such as `$train.py:12 step`, without its ending.
fn bare_file(frame: &str) -> Option<&str> {
    Some(frame.strip_prefix('$')?.split_once(".py:")?.0)
}

/// Returns the user's files among those that have no folder: those that are listed, or else the outermost of a stack
/// and those of callbacks.
pub fn bare_user_files(run: &Run) -> OrderedSet<&str> {
    let lists = run.labels.ids().filter_map(|label| run.labels.name(label).strip_prefix(USER_FILES));
    let listed: OrderedSet<&str> = lists.flat_map(|list| list.split(".py").map(str::trim)).collect();
    if !listed.is_empty() {
        return listed;
    }
    let may_be_users =
        |file: &str| !file.starts_with('_') && !is_in(ENTRY_FILES, file) && !is_in(STANDARD_LIBRARY, file);
    let candidates = run.labels.select(&|label| {
        run.labels[label].role == Role::Python && bare_file(run.labels.name(label)).is_some_and(may_be_users)
    });
    let mut files = OrderedSet::default();
    for track in run.tracks_on(false).filter(|_| !candidates.is_empty()) {
        for_each_chunked(track.slices.clone(), |slice| {
            if candidates.has(run.slices.label[slice]) {
                let caller =
                    run.slices.ancestors(slice).skip(1).find(|&outer| run.role(outer) == Role::Python);
                if caller.is_none_or(|caller| bare_file(run.name(caller)) == Some(CALLS_USER_CODE)) {
                    files.extend(bare_file(run.name(slice)));
                }
            }
        });
    }
    files
}

pub fn is_user_frame(frame: &str, bare_user_files: &OrderedSet<&str>) -> bool {
    // A comprehension or a lambda says less than the function around it.
    if frame.ends_with('>') && !frame.ends_with("<module>") {
        return false;
    }
    if frame.starts_with('$') {
        return bare_file(frame).is_some_and(|file| bare_user_files.contains(file));
    }
    let path = frame.split_once(".py(").map(|(path, _)| with_slashes(path));
    let is_library = |path: &str| {
        let package = path.split('/').next().unwrap_or(path);
        contains_any(path, &LIBRARY_FOLDERS) || is_in(PACKAGES, package) || is_in(STANDARD_LIBRARY, package)
    };
    frame.starts_with("<ipython-input") || path.is_some_and(|path| !is_library(&path))
}

/// Whether a frame is of a library that builds on the framework, such as a model's, or of the user.
pub fn is_outside_framework(frame: &str) -> bool {
    const FRAMEWORKS: &str = "torch functorch triton tensorflow jax jaxlib typing_extensions";
    frame.split_once(".py(").is_some_and(|(path, _)| {
        let path = with_slashes(path);
        let in_package = path.rsplit_once("-packages/").map_or(&*path, |(_, rest)| rest);
        let package = in_package.split('/').next().unwrap_or_default();
        !is_in(FRAMEWORKS, package)
            && !is_in(STANDARD_LIBRARY, package)
            && !contains_any(
                in_package,
                &["lib/python", "/torch/", "torchinductor_", "stepscope_hook/", "stepscope/_hook/"],
            )
    })
}

/// Returns the innermost frame of a stack that is not in a known library. The job itself can be an installed package.
pub fn user_line(innermost_first: &[String]) -> &str {
    let is_users = |frame: &&String| {
        let frame = with_slashes(frame);
        let in_package = frame.rsplit_once("-packages/").map_or(&*frame, |(_, rest)| rest);
        is_user_frame(in_package, &OrderedSet::default())
    };
    let is_outside_torch = |frame: &&String| !with_slashes(frame).contains("torch/");
    innermost_first
        .iter()
        .find(is_users)
        .or_else(|| innermost_first.iter().find(is_outside_torch))
        .map_or("", String::as_str)
}

pub fn is_user_annotation(name: &str) -> bool {
    !starts_with_any(name, &LIBRARY_ANNOTATIONS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_users_frames_from_libraries() {
        let bare = OrderedSet::from_iter(["train"]);
        for frame in [
            "train.py(7): tidy",
            "/home/me/jax/train.py(7): <module>",
            "models/queue.py(3): push",
            "<ipython-input-3-ab12>(5): fit",
            "$train.py:12 make_batch",
        ] {
            assert!(is_user_frame(frame, &bare), "{frame}");
        }
        for frame in [
            "accelerate/data_loader.py(563): __iter__",
            "contextlib.py(81): inner",
            "C:\\Python\\Lib\\site-packages\\mylib\\a.py(1): f",
            "<built-in method item of Tensor object at 0x7f>",
            "train.py(9): <listcomp>",
            "$linalg.py:40 svd",
        ] {
            assert!(!is_user_frame(frame, &bare), "{frame}");
        }
    }
}
