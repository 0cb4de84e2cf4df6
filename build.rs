//! Sets `cfg(linux)`, under which tfbox uses what only Linux has: Landlock, seccomp, `/proc` and files
//! in memory. `cargo xtask test` also builds without it, to test on Linux what macOS runs.

use std::env;

const SWITCH: &str = "TFBOX_BUILD_WITHOUT_LINUX";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(linux)");
    println!("cargo::rerun-if-env-changed={SWITCH}");

    let is_linux = env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux");
    if is_linux && env::var_os(SWITCH).is_none() {
        println!("cargo::rustc-cfg=linux");
    }
}
