//! The library's API.

use std::fmt::Debug;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::common::fixture;
use gpubrowse::{CodeObject, Error, Filter, Finding, Inventory, Kernel, Options, Value, Verdict};

/// Every public item of release 0.1, with its types. Add to it, and never edit it.
#[test]
fn the_first_release_s_items_keep_their_types() {
    fn shared<T: Debug + Send + Sync + 'static>() {}
    fn cloned<T: Clone + Debug + Send + Sync + 'static>() {}
    fn error<T: std::error::Error>() {}
    shared::<(Inventory, Error)>();
    cloned::<(CodeObject, Filter, Finding, Kernel, Verdict)>();
    error::<Error>();

    let _: fn() -> ExitCode = gpubrowse::run_command_line;
    let _: fn(PathBuf) -> Result<Inventory, Error> = Inventory::open;
    let _: fn(&'static str) -> Result<Inventory, Error> = Inventory::open;
    let _: fn(&str, Vec<u8>) -> Result<Inventory, Error> = Inventory::from_bytes;
    let _: fn(&Inventory) -> Vec<Error> = |inventory| inventory.unreadable().collect();
    let _: fn(&Inventory, &Filter) -> Vec<CodeObject> = Inventory::objects;
    let _: fn(&Inventory, &Filter) -> Vec<Kernel> = Inventory::kernels;
    let _: fn(&Inventory, &Filter) -> Vec<Finding> = Inventory::findings;
    let _: fn(&Inventory, &str) -> Result<Vec<Verdict>, Error> = Inventory::runs_on;
    let _: fn() -> Filter = Filter::default;
    let _: fn(&str) -> Result<Filter, Error> = Filter::parse;
    let _: fn(&CodeObject) -> Option<&str> = CodeObject::processor;
    let _: fn(&CodeObject, &str) -> Option<u64> = CodeObject::number;
    let _: fn(&CodeObject, &str) -> Option<String> = CodeObject::text;
    let _: fn(&CodeObject) -> Result<Vec<u8>, Error> = CodeObject::bytes;
    let _: fn(&Kernel) -> &str = Kernel::name;
    let _: fn(&Kernel) -> &str = Kernel::demangled;
    let _: fn(&Kernel) -> CodeObject = Kernel::object;
    let _: fn(&Kernel, &str) -> Option<u64> = Kernel::number;
    let _: fn(&Kernel, &str) -> Option<String> = Kernel::text;

    let inventory = Inventory::open(fixture("bundle.hipfb")).unwrap();
    let Finding {
        code,
        severity,
        object,
        kernel,
        message,
        ..
    } = inventory.findings(&Filter::default()).remove(0);
    let _: (
        &'static str,
        &'static str,
        CodeObject,
        Option<String>,
        String,
    ) = (code, severity, object, kernel, message);
    let Verdict {
        file,
        verdict,
        reason,
        ..
    } = inventory.runs_on("MI300X").unwrap().remove(0);
    let _: (String, &'static str, String) = (file, verdict, reason);
    let Err(Error::Unreadable { path, reason, .. }) = Inventory::open("nowhere") else {
        panic!("it was read")
    };
    let _: (String, String) = (path, reason);
    let _: fn(String) -> Error = Error::Invalid;
    assert_eq!((code, verdict), ("spills", "native"));
}

#[test]
fn a_field_has_a_typed_value_or_is_unknown() {
    let inventory = Inventory::open(fixture("bundle.hipfb")).unwrap();
    let kernel = inventory
        .kernels(&Filter::parse("gfx942 saxpy").unwrap())
        .remove(0);
    let values = [
        "wavefront_size",
        "dynamic_stack",
        "kind",
        "notes",
        "barriers",
    ]
    .map(|field| kernel.get(field).unwrap());
    assert_eq!(
        values,
        [
            Value::Number(64),
            Value::Flag(false),
            Value::Text("amdgpu".into()),
            Value::List(vec![]),
            Value::Null
        ]
    );
    assert!(
        matches!(kernel.object().get("regsiters"), Err(Error::UnknownField(hint)) if hint.contains("registers"))
    );
}

#[test]
fn options_limit_what_is_read_and_errors_name_no_flag() {
    let count = |options| {
        Inventory::open_with(fixture("cases/nvidia/embedded.so"), &options)
            .unwrap()
            .objects(&Filter::default())
            .len()
    };
    assert!(count(Options::default().scan(false)) < count(Options::default()));
    let inventory = Inventory::open_with(
        fixture("bundle.hipfb"),
        &Options::default().max_unpacked(100),
    )
    .unwrap();
    let problem = inventory.objects(&Filter::default())[0]
        .text("problems")
        .unwrap();
    assert!(problem.ends_with("raise max_unpacked"), "{problem}");
}
