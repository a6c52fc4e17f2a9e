//! Profiles that are written here, as each profiler writes them.

use serde_json::{Value, json};

use crate::common::build::gzip;
use crate::common::{Run, Scratch, fixture_arg, gpubrowse};

const GEMM: &str = "_ZN4blas10gemm_tiledIfLi128ELi16EEEvPKT_S3_PS1_NS_5ShapeES1_S1_";
/// As c++filt and cu++filt print it.
const GNU: &str = "void blas::gemm_tiled<float, 128, 16>(float const*, float const*, float*, blas::Shape, float, float)";
const NVIDIA: &str = "void blas::gemm_tiled<float, (int)128, (int)16>(const T1 *, const T1 *, T1 *, blas::Shape, T1, T1)";
/// By cuobjdump, for sm_90a.
const REGISTERS: u32 = 90;
const SECRET: &str = "hunter2";

fn event(name: &str, microseconds: f64, arguments: Value) -> Value {
    json!({"ph": "X", "cat": "kernel", "name": name, "dur": microseconds, "args": arguments})
}

fn gemm(microseconds: f64, registers: u32) -> Value {
    event(
        GNU,
        microseconds,
        json!({"registers per thread": registers, "shared memory": 16384, "block": [256, 1, 1], "grid": [64, 1, 1]}),
    )
}

fn trace_on(device: Value, events: &[Value]) -> String {
    json!({"traceEvents": events, "deviceProperties": [device], "host": SECRET}).to_string()
}

fn trace(events: &[Value]) -> String {
    trace_on(
        json!({"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132}),
        events,
    )
}

fn profiled(bytes: impl AsRef<[u8]>, more: &[&str]) -> Run {
    let run = Scratch::new()
        .write("p", bytes)
        .json(&[&["profile", "p"], more].concat());
    assert!(!run.stdout.contains(SECRET) && !run.stderr.contains(SECRET));
    run
}

fn on_sample(bytes: impl AsRef<[u8]>) -> Run {
    profiled(bytes, &[&fixture_arg("kernels.fatbin")])
}

fn cells(run: &Run, fields: &[&str]) -> Value {
    run.rows()
        .iter()
        .map(|row| {
            fields
                .iter()
                .map(|field| row[field].clone())
                .collect::<Value>()
        })
        .collect()
}

#[test]
fn a_trace_joins_the_code_that_its_gpu_loads() {
    let copy = json!({"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy", "dur": 99});
    let text = trace(&[
        gemm(1.5, REGISTERS),
        copy,
        gemm(1.5, REGISTERS),
        event("triton_poi_0", 1.0, json!({})),
    ]);
    for bytes in [
        text.clone().into_bytes(),
        gzip(text.as_bytes()),
        format!("\u{feff}{text}\r\n").into_bytes(),
    ] {
        let run = on_sample(bytes).exits(0);
        let expected = json!([[3000, 2, "exact", REGISTERS], [1000, 1, "none", null]]);
        assert_eq!(
            cells(&run, &["time_ns", "launches", "match", "registers"]),
            expected
        );
        let answer = run.json();
        assert_eq!(
            json!([
                answer["time_ns"],
                answer["matched_percent"],
                answer["small_grid_percent"]
            ]),
            json!([4000, 75.0, 75.0])
        );
        assert_eq!(answer["kernels"][0]["occupancy"]["waves"], 16);
    }
}

/// An RTX 3060 loads the sm_80 code, but keeps 48 warps where an A100 keeps 64.
#[test]
fn occupancy_is_that_of_the_gpu_and_not_of_the_code() {
    let device =
        json!({"id": 0, "name": "NVIDIA GeForce RTX 3060", "computeMajor": 8, "computeMinor": 6});
    let launch = event(
        GNU,
        1.0,
        json!({"shared memory": 16384, "block": [256, 1, 1]}),
    );
    assert_eq!(
        on_sample(trace_on(device, &[launch])).rows()[0]["occupancy"]["max_waves"],
        48
    );
}

#[test]
fn other_registers_are_another_build() {
    let run = on_sample(trace(&[gemm(1.0, 40)])).exits(0);
    assert_eq!(
        cells(&run, &["match", "registers", "occupancy"]),
        json!([["other-build", null, null]])
    );
}

#[test]
fn a_fault_in_another_event_loses_no_kernel() {
    let faulty = br#"{"ph": "X", "cat": "python_function", "name": "a "bare} quote", "id": 99999999999999999999999},"#;
    let kernel = gemm(2.0, REGISTERS).to_string();
    let bytes = [
        b"{\"traceEvents\": [",
        &faulty[..],
        b"{\"name\": \"\xff\x01\"},",
        kernel.as_bytes(),
        b"]}",
    ]
    .concat();
    assert_eq!(on_sample(bytes).exits(0).json()["time_ns"], 2000);
}

#[test]
fn a_trace_that_is_cut_anywhere_gives_what_it_has() {
    let one = gemm(1.0, REGISTERS).to_string();
    let text = format!("{{\"traceEvents\": [{one},{one}]}}");
    let second = text.len() - one.len() - 2;
    for length in [
        second - 1,
        second,
        second + one.find('}').unwrap() + 1,
        text.len() - 3,
        text.len() - 2,
        text.len() - 1,
    ] {
        let launches = if length < text.len() - 2 { 1 } else { 2 };
        assert_eq!(
            on_sample(&text[..length]).exits(3).json()["launches"],
            launches
        );
    }
}

#[test]
fn events_are_found_across_the_readers_chunks() {
    let run = on_sample(trace(&vec![gemm(1.0, REGISTERS); 20_000])).exits(0);
    assert_eq!(run.json()["launches"], 20_000);
}

#[test]
fn an_mi250_is_no_h100() {
    let device = json!({"id": 0, "name": "AMD Radeon Graphics", "computeMajor": 9, "computeMinor": 0, "warpSize": 64, "numSms": 104});
    assert_eq!(
        on_sample(trace_on(device, &[gemm(1.0, 0)])).json()["processor"],
        "gfx90a"
    );
}

#[test]
fn each_of_tritons_configs_has_its_own_row() {
    let cache = fixture_arg("cases/triton/matmul-cache");
    let configs = gpubrowse(&[
        "kernels",
        &cache,
        "-f",
        "kind=cubin sm_90*",
        "--format",
        "json",
    ])
    .rows();
    assert!(configs.len() > 1);
    let mut events = Vec::new();
    for (config, place) in configs.iter().zip(0..) {
        let number = |field: &str| config[field].as_u64().unwrap();
        let shared = number("shared_bytes") - number("reserved_shared_bytes")
            + number("dynamic_shared_bytes");
        let arguments = json!({"registers per thread": config["registers"], "shared memory": shared, "block": [config["occupancy"]["block"], 1, 1]});
        events.push(event(
            config["name"].as_str().unwrap(),
            f64::from(100 - place),
            arguments,
        ));
    }
    let expected: Value = configs
        .iter()
        .map(|config| json!(["exact", config["file"]]))
        .collect();
    assert_eq!(
        cells(
            &profiled(trace(&events), &[&cache]).exits(0),
            &["match", "file"]
        ),
        expected
    );
}

#[test]
fn nsys_tables_are_read_by_their_columns_and_units() {
    let sums = format!(
        "Processing [{SECRET}.sqlite]...\nTime (%),Total Time (us),Instances,Name\n100.0,2.5,4,\"{NVIDIA}\"\n"
    );
    let run = profiled(&sums, &[&fixture_arg("kernels.fatbin"), "--gpu", "H100"]).exits(0);
    assert_eq!(
        cells(&run, &["time_ns", "launches", "symbol", "occupancy"]),
        json!([[2500, 4, GEMM, null]])
    );
    on_sample(&sums[..sums.len() - 9]).exits(3);

    let head =
        "Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),DymSMem (MB),Device,Name";
    let launches = format!(
        "{head}\n7,,,,,,,,,,NVIDIA H100 (0),[CUDA memset]\n5,2,1,1,256,1,1,{REGISTERS},0.016,0.000,NVIDIA H100 (0),\"{NVIDIA}\"\n"
    );
    assert_eq!(
        cells(
            &on_sample(launches).exits(0),
            &["time_ns", "match", "launch_shared_bytes"]
        ),
        json!([[5, "exact", null]])
    );
}

#[test]
fn rocprofs_grids_count_work_items() {
    let table = "\"KernelName\",\"grd\",\"wgr\",\"lds\",\"BeginNs\",\"EndNs\"\n\"k [clone .kd]\",1024,256,0,10,25\n";
    let dispatch = json!({"start_timestamp": 10, "end_timestamp": 25, "dispatch_info":
        {"kernel_id": 1, "workgroup_size": {"x": 256, "y": 1, "z": 1}, "grid_size": {"x": 1024, "y": 1, "z": 1}}});
    let tool = json!({"rocprofiler-sdk-tool": [{"metadata": {"command": SECRET}, "kernel_symbols": [{"kernel_id": 1, "kernel_name": "k.kd"}],
        "callback_records": {"counter_collection": [{"dispatch_data": dispatch}]}, "buffer_records": {"kernel_dispatch": [dispatch]}}]});
    let rocpd = database(
        "CREATE TABLE rocpd_kernel_dispatch_a (kernel_id, start, \"end\", workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z);
         INSERT INTO rocpd_kernel_dispatch_a VALUES (1, 10, 25, 256, 1, 1, 1024, 1, 1);
         CREATE VIEW rocpd_kernel_dispatch AS SELECT * FROM rocpd_kernel_dispatch_a;
         CREATE TABLE rocpd_info_kernel_symbol_a (id, kernel_name); INSERT INTO rocpd_info_kernel_symbol_a VALUES (1, 'k.kd');",
    );
    for bytes in [table.as_bytes(), tool.to_string().as_bytes(), &rocpd] {
        assert_eq!(
            cells(
                &on_sample(bytes).exits(0),
                &["name", "time_ns", "launches", "grid"]
            ),
            json!([["k", 15, 1, "4x1x1"]])
        );
    }
}

fn database(statements: &str) -> Vec<u8> {
    let scratch = Scratch::new();
    rusqlite::Connection::open(scratch.path("d"))
        .unwrap()
        .execute_batch(statements)
        .unwrap();
    scratch.read("d")
}

#[test]
fn an_nsys_export_joins_by_symbol() {
    let bytes = database(&format!(
        "CREATE TABLE StringIds (id, value); INSERT INTO StringIds VALUES (1, '{NVIDIA}'), (2, '{GEMM}'), (3, '{SECRET}');
         CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, \"end\", demangledName, mangledName, registersPerThread);
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (0, 5, 1, 2, {REGISTERS}), (9, 11, 1, 2, {REGISTERS});
         CREATE TABLE TARGET_INFO_GPU (id, name, computeMajor, computeMinor); INSERT INTO TARGET_INFO_GPU VALUES (0, 'H100', 9, 0);"
    ));
    for bytes in [gzip(&bytes), bytes] {
        assert_eq!(
            cells(&on_sample(bytes).exits(0), &["name", "time_ns", "match"]),
            json!([[NVIDIA, 7, "exact"]])
        );
    }
}

#[test]
fn a_cut_database_gives_the_rows_that_it_has() {
    let bytes = database(
        "CREATE TABLE StringIds (id, value); CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, \"end\");
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT i, i + 1 FROM n;",
    );
    let launches = on_sample(&bytes[..bytes.len() * 2 / 3]).exits(3).json()["launches"]
        .as_u64()
        .unwrap();
    assert!((1..5000).contains(&launches), "{launches}");
}

#[test]
fn a_column_whose_name_is_no_text_hides_no_kernel() {
    let mut bytes = database(
        "CREATE TABLE StringIds (id, value); CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (garbled, start, \"end\");
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (0, 2, 9);",
    );
    let name = memchr::memmem::find(&bytes, b"garbled").unwrap();
    bytes[name + 2] = 0xff;
    assert_eq!(on_sample(bytes).json()["time_ns"], 7);
}

#[test]
fn a_database_cannot_run_its_own_queries_or_make_us_write() {
    let endless = "CREATE TABLE StringIds (id, value); PRAGMA journal_mode = WAL;
        CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n;";
    let scratch = Scratch::new();
    let bytes = database(endless);
    assert_eq!(
        scratch.write("p", &bytes).json(&["profile", "p"]).json()["launches"],
        0
    );
    assert_eq!(
        (scratch.list(""), scratch.read("p")),
        (vec!["p".to_owned()], bytes)
    );
}

fn varint(value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(value, &mut bytes);
    bytes
}

fn number(tag: u64, value: u64) -> Vec<u8> {
    [varint(tag << 3), varint(value)].concat()
}

fn nested(tag: u64, bytes: &[u8]) -> Vec<u8> {
    [&varint(tag << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

#[test]
fn an_nsight_compute_report_brings_its_own_cubin() {
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let cubin = crate::common::fixture_bytes("cases/advice/mistakes-sm_80.cubin");
    let time = nested(13, &[number(1, 0), nested(2, &number(5, 1234))].concat());
    let result = [nested(5, b"tally_slow"), time, nested(15, &number(1, 7))].concat();
    let payload = [
        sized(&[number(1, 7), nested(4, &cubin)].concat()),
        sized(&result),
    ]
    .concat();
    let header = [
        number(1, 1),
        number(2, 1),
        nested(4, &nested(1, b"gpu__time_duration.sum")),
        number(5, payload.len() as u64),
    ]
    .concat();
    let report = [
        b"NVR\0".to_vec(),
        sized(&number(1, 7)),
        sized(&header),
        payload,
    ]
    .concat();
    let run = profiled(&report, &[]).exits(0);
    assert_eq!(
        cells(&run, &["name", "time_ns", "match", "advice"]),
        json!([["tally_slow", 1234, "exact", ["local-array"]]])
    );
    profiled(&report[..report.len() - 1], &[]).exits(3);
}

#[test]
fn nsight_systems_own_format_gets_the_export_command() {
    let run = profiled("NVIDIA Tegra Profiler Report 1\n\0", &[]).exits(2);
    assert!(
        run.stderr.contains("nsys export -t sqlite p"),
        "{}",
        run.stderr
    );
}

#[test]
fn other_commands_keep_what_ran_the_longest_first() {
    let run = |words: &[&str]| {
        gpubrowse(
            &[
                words,
                &[
                    "cases/advice/mistakes-sm_90a.cubin",
                    "--profile",
                    "made-up-trace.json",
                    "--format",
                    "json",
                ],
            ]
            .concat(),
        )
    };
    assert_eq!(
        run(&["kernels", "-f", "time>1ms"]).exits(0).column("name"),
        ["product_slow", "tally_slow"]
    );
    assert_eq!(
        run(&["check", "--code"]).exits(0).column("code")[..3],
        ["serial-wgmma", "local-array", "bank-conflict"]
    );
    gpubrowse(&["kernels", "bundle.hipfb", "-f", "time>1ms"]).exits(2);
}
