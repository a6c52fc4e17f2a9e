//! `doctor`'s table judges a large library by its headers and a sample. It must tell what reading on would.

use crate::common::build::{Method, SHT_PROGBITS, fatbin, library};
use crate::common::{Scratch, fixture_bytes};
use crate::doctor::verdicts;

const SAMPLED: &str = "by headers and a sample";

/// 70 MB of one cubin for each processor, and `more` fatbins after them.
fn large_library(processors: &[(u32, &str)], more: &[Vec<u8>]) -> Scratch {
    let mut cubins = Vec::new();
    for (_, name) in processors {
        let mut cubin = fixture_bytes(&format!("cases/advice/mistakes-{name}.cubin"));
        cubin.resize(1 << 20, 0);
        cubins.push(cubin);
    }
    let mut entries = Vec::new();
    for ((number, _), cubin) in processors.iter().zip(&cubins) {
        entries.push((*number, &cubin[..], Method::Zstd));
    }
    let section = [fatbin(&entries).repeat(70), more.concat()].concat();
    let scratch = Scratch::new();
    scratch.write("k.so", library(&[(".nv_fatbin", SHT_PROGBITS, &section)]));
    scratch
}

fn answer(scratch: &Scratch, flags: &str, status: i32) -> String {
    let mut words = vec!["doctor", "k.so"];
    words.extend(flags.split(' '));
    let text = scratch.run(&words).exits(status).stdout;
    text.split_whitespace().collect::<Vec<&str>>().join(" ")
}

#[test]
fn a_sample_is_owned_up_to_and_gives_the_same_verdict() {
    let scratch = large_library(&[(80, "sm_80")], &[]);
    let table = answer(&scratch, "--gpu A100", 0);
    assert!(table.contains("k.so native driver"), "{table}");
    assert!(table.contains(SAMPLED), "{table}");
    assert!(!answer(&scratch, "--gpu A100 --all", 0).contains(SAMPLED));
    let json = scratch.json(&["doctor", "k.so", "--gpu", "A100"]);
    assert_eq!(verdicts(&json), ["native"]);
}

#[test]
fn a_failure_is_never_told_from_a_sample() {
    let stray = fixture_bytes("cases/gates/before-cuda124.cubin");
    let stray = fatbin(&[(80, &stray, Method::Zstd)]);
    let few = large_library(&[(90, "sm_90a"), (120, "sm_120")], &[stray]);
    let table = answer(&few, "--gpu A100", 1);
    assert!(table.contains("none: processor"), "{table}");
    assert!(!table.contains(SAMPLED), "{table}");

    let whole = large_library(&[(80, "sm_80")], &[]);
    let table = answer(&whole, "--gpu A100 --driver 470", 1);
    assert!(table.contains("none: driver"), "{table}");
    assert!(!table.contains(SAMPLED), "{table}");
}

#[test]
fn one_module_that_the_driver_refuses_is_found_among_many() {
    let ptx = b".version 9.2\n.target sm_80\n.entry late() { ret; }\n";
    let late = fatbin(&[(80, ptx, Method::Zstd)]);
    let scratch = large_library(&[(80, "sm_80")], &[late]);
    let table = answer(&scratch, "--gpu A100 --driver 580", 0);
    assert!(table.contains("PTX 9.2"), "{table}");
}
