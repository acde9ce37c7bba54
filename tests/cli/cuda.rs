//! `abilint cuda`, and the options that describe the deployment machine.

use serde_json::json;

use crate::sandbox::{Sandbox, list, strings};

#[test]
fn the_table_says_what_was_built_and_what_will_load() {
    let sandbox = Sandbox::with(
        "venv; REQUIRES=nvidia-cudnn-cu12==9.1.0.70 torch 12 4 \"$(fatbin sm_80 sm_90a compute_90)\"
        library toolkit/libcudart.so.12 ''",
    );
    let options = "cuda env --cuda-driver 550.54.14 --gpu V100 --gpu H100 --library-path $PWD/toolkit";
    let table = sandbox.check(options).exits(0).json();
    let [torch] = list(&table["frameworks"]) else { panic!("{table:#}") };
    let facts = ["name", "version", "cuda", "least_driver"].map(|key| &torch[key]);
    assert_eq!(json!([table["driver"], facts]), json!(["550.54.14", ["torch", "2.5.1", "12.4", "525.60.13"]]));
    assert_eq!(strings(&torch["gpu_code"]), ["sm_80", "sm_90a", "compute_90"]);
    assert!(matches!(strings(&torch["unsupported_gpus"])[..], [gpu] if gpu.contains("sm_70")), "{torch:#}");
    let runtime = list(&torch["libraries"]).iter().find(|library| library["name"] == "libcudart.so.12").unwrap();
    assert_eq!(runtime["path"], sandbox.path("$SITE/nvidia/cuda_runtime/lib/libcudart.so.12"));
    assert_eq!(runtime["version"], "12.4.127");
    sandbox.ok(&format!("abilint {options}")).prints("torch 2.5.1: built for CUDA 12.4, cuDNN 9.1");
}

#[test]
fn an_environment_without_cuda_says_so() {
    Sandbox::with("venv").ok("abilint cuda env").prints("Nothing in the target was built for CUDA.");
}

#[test]
fn machine_code_fits_by_its_major_and_its_suffix() {
    let sandbox = Sandbox::with("venv; torch 12 8 \"$(fatbin sm_80 sm_100f sm_120a)\"");
    let verdicts = [("sm_75", 1), ("8.0", 0), ("L4", 0), ("h100", 1), ("sm_103", 0), ("sm_120", 0), ("sm_121", 1)];
    for (gpu, status) in verdicts {
        sandbox.check(&format!("env --gpu {gpu}")).exits(status);
    }
}

#[test]
fn ptx_needs_the_driver_of_its_own_release() {
    let sandbox = Sandbox::with("venv; torch 12 4 \"$(fatbin compute_80)\"");
    let ran = sandbox.check("env --gpu H100 --cuda-driver 535.104.05").exits(0);
    ran.finds(&["warning cuda-gpu-unsupported torch"]).prints("driver to 550 or later");
    sandbox.check("env --gpu H100 --cuda-driver 550.54.14").finds(&[]);
    for (ptx, old, new) in [("7.8", "470.82.01", "520.61.05"), ("8.8", "570.26", "575"), ("9.3", "595", "610.43.02")] {
        sandbox.ok(&format!("library libkernels.so \"$(PTX={ptx} fatbin compute_75)\""));
        let check = |driver| sandbox.check(&format!("libkernels.so --gpu A100 --cuda-driver {driver}"));
        check(old).finds(&["warning cuda-gpu-unsupported"]);
        check(new).finds(&[]);
    }
}

#[test]
fn code_that_is_compressed_with_zstd_needs_driver_550_whatever_the_gpu() {
    let sandbox = Sandbox::with(
        r#"library libfast.so "$(FLAGS=0x2011 fatbin sm_80) $(FLAGS=0x8011 fatbin compute_80)"
        library libsmall.so "$(FLAGS=0x11 fatbin sm_80) $(FLAGS=0x8011 fatbin sm_80)""#,
    );
    for gpu in ["A100", "none"] {
        let check = |library, driver| sandbox.check(&format!("{library} --gpu {gpu} --cuda-driver {driver}"));
        check("libsmall.so", "535.104.05").finds(&["warning cuda-gpu-unsupported"]).prints("image is invalid");
        check("libsmall.so", "550.54.14").finds(&[]);
        check("libfast.so", "535.104.05").finds(&[]);
    }
}

#[test]
fn machine_code_across_jetson_and_other_gpus_is_a_warning() {
    let sandbox = Sandbox::with(
        r#"library libdesktop.so "$(fatbin sm_80 sm_86)"; library liborin.so "$(fatbin sm_87)"
        library libptx.so "$(fatbin sm_80 compute_80)""#,
    );
    for doubtful in ["libdesktop.so --gpu Orin", "liborin.so --gpu L4"] {
        sandbox.check(doubtful).finds(&["warning cuda-gpu-unsupported"]);
    }
    for fitting in ["liborin.so --gpu Orin", "libptx.so --gpu Orin", "libdesktop.so --gpu Orin --cuda-driver 595"] {
        sandbox.check(fitting).finds(&[]);
    }
}

/// A program for CUDA 13 in `root`, with the compatibility package where NVIDIA's images have it.
const COMPAT: &str = r#"glibc_root; driver root/usr/local/cuda/compat 580.65.06 13000; driver own 580.65.06 13000
    library root/libcudart.so.13 '' $SOURCES/cudart.c -O2 -DMAJOR=13 -DMINOR=0
    program root/app 'int main(void) {}' root/libcudart.so.13 $BESIDE"#;

#[test]
fn a_compatibility_package_lifts_a_stated_driver_and_this_hosts_own_library_does_not() {
    let sandbox = Sandbox::with(COMPAT);
    let check = |arguments| sandbox.check(&format!("--cuda-driver 535.104.05 {arguments}"));
    check("root/app --library-path own --gpu A100").finds(&["error cuda-driver-too-old"]);
    check("root/app --library-path root/usr/local/cuda/compat --gpu A100").finds(&[]);
    check("--root root /app --gpu A100").finds(&[]);
    check("--root root /app --gpu 'RTX 4090'").finds(&["error cuda-driver-too-old"]);
}

#[test]
fn a_compatibility_package_fails_over_a_newer_driver_and_on_a_geforce() {
    let sandbox = Sandbox::with(COMPAT);
    let compat = "root/app --library-path $PWD/root/usr/local/cuda/compat";
    let ran = sandbox.check(&format!("{compat} --cuda-driver 595.45.04"));
    ran.finds(&["error cuda-driver-too-old"]).prints("error 803");
    sandbox.check(&format!("{compat} --cuda-driver 580")).finds(&[]);
    sandbox.check("--root root /app --cuda-driver 595.45.04").finds(&[]);
    sandbox.ok("rm root/usr/local/cuda/compat/*; driver root/usr/local/cuda/compat 595.45.04 13020");
    let ran = sandbox.check("--root root /app --cuda-driver 580.65.06 --gpu 'RTX 4090'");
    ran.finds(&["warning cuda-driver-too-old"]).prints("error 804");
}

#[test]
fn a_static_runtime_opens_the_driver_as_a_shared_one_does() {
    let sandbox = Sandbox::with(
        r#"driver compat 575.57.08 12090; library stubs/libcuda.so.1 'int cuInit(void) { return 34; }' -O2
        opener='void *dlvsym(); void *find(void) { return dlvsym(0, "cuInit", ""); }'
        library libother.so "$opener"
        library libkernels.so "$opener const char *name(void) { return \"cudaErrorInsufficientDriver\"; }""#,
    );
    let check = |library, folder| sandbox.check(&format!("{library} --library-path $PWD/{folder} --cuda-driver 580"));
    check("libkernels.so", "stubs").finds(&["warning cuda-stub-driver"]);
    check("libkernels.so", "compat").finds(&["error cuda-driver-too-old"]).prints("error 803");
    for folder in ["stubs", "compat"] {
        check("libother.so", folder).finds(&[]);
    }
}

#[test]
fn an_absent_driver_is_unknown_and_not_missing() {
    let sandbox = Sandbox::with("venv; driver absent 550.54.14 12040; package kernels '' absent/libcuda.so.1");
    sandbox.check("env").exits(0).finds(&[]);
}

#[test]
fn a_malformed_driver_or_gpu_is_refused_with_the_accepted_forms() {
    let sandbox = Sandbox::with("");
    sandbox.refuses("env --cuda-driver newest", "535.104.05");
    sandbox.refuses("env --cuda-driver 12.4", "535.104.05");
    sandbox.refuses("env --gpu toaster", "sm_90").complains("H100");
}

#[test]
fn only_the_import_name_exempts_a_library_as_nvidias() {
    let sandbox = Sandbox::with(
        r#"mkdir nvidia; cd nvidia; venv; torch 12 4 "$(fatbin sm_80)"
        nvidia nvidia-extra 1.0 extra/libextra.so "$(fatbin sm_70)"; package user '' $SITE/nvidia/extra/libextra.so \
            "$RUNPATH"'$ORIGIN/../nvidia/extra'
        library tree/lib/libkernels.so "$(fatbin sm_80)""#,
    );
    sandbox.check("nvidia/env --gpu H100").finds(&["error cuda-gpu-unsupported torch"]);
    sandbox.check("nvidia/tree --gpu H100").finds(&["error cuda-gpu-unsupported"]);
}

#[test]
fn a_folder_above_the_environment_does_not_pick_the_cuda_major() {
    let sandbox = Sandbox::with(
        r#"mkdir cu12; cd cu12; venv; torch 12 4
        for major in 11 12; do nvidia nvidia-cublas-cu$major $major.1 cublas/lib/libcublas.so.$major ''; done
        patchelf --add-needed libcublas.so.12 $SITE/torch/lib/libtorch_global_deps.so"#,
    );
    sandbox.check("cu12/env").finds(&[]);
    sandbox.ok("mv cu12 plain");
    sandbox.check("plain/env").finds(&[]);
}

#[test]
fn an_absent_driver_covers_only_its_own_symbols() {
    let sandbox = Sandbox::with(
        "venv; library driver/libcuda.so.1 'void cuInit(void) {} void cudaPlain(void) {}'
        library new/libother.so 'void cuVersioned(void) {}' $(versions OTHER)
        library $SITE/kit/libother.so '' $(versions OTHER)
        package kit 'void cuInit(void), cudaPlain(void), cuVersioned(void);
            void use(void) { cuInit(); cudaPlain(); cuVersioned(); }' driver/libcuda.so.1 new/libother.so $BESIDE",
    );
    let symbols: String = sandbox.check("env").exits(1).findings().iter().map(|it| it["symbols"].to_string()).collect();
    assert!(
        symbols.contains("cudaPlain") && symbols.contains("cuVersioned") && !symbols.contains("cuInit"),
        "{symbols}"
    );
}
