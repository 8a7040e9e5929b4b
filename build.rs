//! Links the command at a fixed address where that is known to work.
//!
//! Relocating it takes a good part of the time that it needs for a small kernel.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let get = |name| std::env::var(name).unwrap_or_default();
    let is_dynamic = !get("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if get("TARGET").ends_with("-linux-gnu") && is_dynamic {
        println!("cargo::rustc-link-arg-bin=ptxmc=-no-pie");
    }
}
