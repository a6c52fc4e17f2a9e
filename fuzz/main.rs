//! Built for fuzzing, it runs the target that `FUZZ_TARGET` names. Else it writes the seeds, and lists the targets.
#![cfg_attr(fuzzing, no_main)]

mod allocator;
#[allow(dead_code)]
#[path = "../tests/common/build.rs"]
mod build;
#[allow(dead_code)]
#[path = "../tests/common/metal.rs"]
mod metal;
#[cfg(not(fuzzing))]
mod seed;
mod targets;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    static TARGET: std::sync::LazyLock<fn(&[u8])> = std::sync::LazyLock::new(|| {
        let wanted = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
        targets::TARGETS
            .iter()
            .find(|(name, _)| *name == wanted)
            .expect("a target's name")
            .1
    });
    TARGET(data)
});

#[cfg(not(fuzzing))]
fn main() {
    seed::fill();
    for (name, _) in targets::TARGETS {
        println!("{name}");
    }
}
