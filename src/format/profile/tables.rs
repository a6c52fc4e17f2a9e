//! The CSV of `nsys stats` and of rocprof, told by their columns.

use std::io::{BufRead, BufReader, Read};

use csv::ByteRecord;

use super::{Device, Profile, Record, Setup, in_blocks, whole_nanoseconds};

const LONGEST_LINE: u64 = 1 << 20;

/// A column, and what one of its units is in nanoseconds or bytes.
#[derive(Clone, Copy)]
struct Measure {
    column: usize,
    scale: f64,
}

#[derive(Clone, Copy)]
enum Time {
    Length(Measure),
    /// The columns of the start and the end.
    Between(usize, usize),
}

struct Columns {
    delimiter: u8,
    count: usize,
    name: usize,
    time: Time,
    launches: Option<usize>,
    /// One column for each axis, or one for all.
    block: Vec<usize>,
    grid: Vec<usize>,
    is_nvidias: bool,
    registers: Option<usize>,
    shared: Vec<Measure>,
    device: Option<usize>,
    /// A table of counters has a row for each counter of a launch.
    dispatch: Option<usize>,
}

fn reader<R: Read>(stream: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(stream)
}

fn scale_of(unit: &str) -> Option<f64> {
    Some(match &*unit.to_lowercase() {
        "ns" | "b" => 1.0,
        "us" | "μs" | "µs" | "kb" => 1e3,
        "ms" | "mb" => 1e6,
        "s" | "gb" => 1e9,
        "kib" => 1024.0,
        "mib" => 1024.0 * 1024.0,
        _ => return None,
    })
}

impl Columns {
    fn of(line: &[u8]) -> Option<Self> {
        memchr::memmem::find(&line.to_ascii_lowercase(), b"name")?;
        b",;\t"
            .iter()
            .find_map(|&delimiter| Self::split_by(line, delimiter))
    }

    fn split_by(line: &[u8], delimiter: u8) -> Option<Self> {
        let record = reader(line, delimiter).into_records().next()?.ok()?;
        let mut headings: Vec<&str> = record.iter().map(str::trim).collect();
        while headings.pop_if(|heading| heading.is_empty()).is_some() {}
        let named = |names: &[&str]| {
            headings
                .iter()
                .position(|heading| names.iter().any(|name| name.eq_ignore_ascii_case(heading)))
        };
        let measured = |name: &str| {
            headings.iter().enumerate().find_map(|(column, heading)| {
                let (_, unit) = heading
                    .strip_suffix(')')?
                    .split_once(" (")
                    .filter(|(own, _)| own.eq_ignore_ascii_case(name))?;
                Some(Measure {
                    column,
                    scale: scale_of(unit)?,
                })
            })
        };
        let plain = |names: &[&str]| named(names).map(|column| Measure { column, scale: 1.0 });
        let axes = |prefixes: [&str; 2], whole: &str| -> Vec<usize> {
            let all: Option<Vec<usize>> = ["X", "Y", "Z"]
                .iter()
                .map(|axis| {
                    named(&[
                        &format!("{}{axis}", prefixes[0]),
                        &format!("{}{axis}", prefixes[1]),
                    ])
                })
                .collect();
            all.unwrap_or_else(|| named(&[whole]).into_iter().collect())
        };
        let launches = named(&["Instances", "Calls"]);
        let is_nvidias = named(&["GrdX"]).is_some();
        let own_name = named(&["KernelName", "Kernel_Name"]);
        let time = if own_name.is_some() {
            Time::Between(
                named(&["BeginNs", "Start_Timestamp"])?,
                named(&["EndNs", "End_Timestamp"])?,
            )
        } else if is_nvidias {
            Time::Length(measured("Duration")?)
        } else {
            launches?;
            Time::Length(measured("Total Time").or(plain(&["TotalDurationNs"]))?)
        };
        let shared = [
            measured("StcSMem"),
            measured("DymSMem"),
            plain(&["lds", "Group_Segment_Size", "LDS_Block_Size"]),
        ];
        Some(Self {
            delimiter,
            count: headings.len(),
            name: own_name.or(named(&["Name"]))?,
            time,
            launches,
            block: axes(["Blk", "Workgroup_Size_"], "wgr"),
            grid: axes(["Grd", "Grid_Size_"], "grd"),
            is_nvidias,
            registers: named(&["Reg/Trd"]),
            shared: shared.into_iter().flatten().collect(),
            device: named(&["Device"]),
            dispatch: named(&["Counter_Name"]).and(named(&["Dispatch_Id"])),
        })
    }

    /// `None` where its time or its count cannot be read.
    fn add(&self, row: &ByteRecord, profile: &mut Profile) -> Option<()> {
        let extents = |columns: &[usize]| {
            let mut extents = [1; 3];
            for (extent, &column) in extents.iter_mut().zip(columns) {
                *extent = number(row, column)?;
            }
            (!columns.is_empty()).then_some(extents)
        };
        let block = extents(&self.block);
        let mut grid = extents(&self.grid);
        if !self.is_nvidias {
            grid = grid
                .zip(block)
                .map(|(items, block)| in_blocks(items, block));
        } else if row[self.grid.first().copied()?].trim_ascii().is_empty() {
            // A copy of memory.
            return Some(());
        }
        let time_ns = match self.time {
            Time::Length(Measure { column, scale }) => {
                whole_nanoseconds(number::<f64>(row, column)? * scale)?
            }
            Time::Between(start, end) => {
                number::<u64>(row, end)?.checked_sub(number(row, start)?)?
            }
        };
        let parts: Option<Vec<f64>> = self
            .shared
            .iter()
            .map(|part| Some(number::<f64>(row, part.column)? * part.scale))
            .collect();
        let setup = Setup {
            registers: self.registers.and_then(|column| number(row, column)),
            block,
            shared: parts
                .filter(|parts| !parts.is_empty())
                .map(|parts| parts.iter().sum::<f64>().round() as u32),
            // Three decimals are printed.
            shared_error: self
                .shared
                .iter()
                .map(|part| (part.scale / 2000.0).round() as u32)
                .sum(),
            cubin: None,
        };
        let launches = self
            .launches
            .map_or(Some(1), |column| number(row, column))?;
        let name = String::from_utf8_lossy(row[self.name].trim_ascii());
        profile.add(Record {
            name: &name,
            symbol: None,
            setup,
            grid,
            time_ns: Some(time_ns),
            launches,
        });
        // As in "NVIDIA A100 (0)".
        if let Some(column) = self.device
            && let Some((name, id)) = String::from_utf8_lossy(&row[column]).rsplit_once(" (")
            && let Ok(id) = id.trim_end_matches(')').parse()
        {
            profile.devices.entry(id).or_insert_with(|| Device {
                name: name.to_owned(),
                ..Device::default()
            });
            profile.add_to_device(id, Some(time_ns));
        }
        Some(())
    }
}

fn number<T: std::str::FromStr>(row: &ByteRecord, column: usize) -> Option<T> {
    let text = str::from_utf8(row.get(column)?).ok()?.trim();
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

pub(super) fn is_header(line: &[u8]) -> bool {
    Columns::of(line).is_some()
}

/// What nsys prints between its reports.
fn is_chatter(row: &ByteRecord) -> bool {
    let first = row.get(0).unwrap_or_default().trim_ascii_start();
    ["Processing", "NOTICE", "SKIPPED", "**", "```"]
        .iter()
        .any(|start| first.starts_with(start.as_bytes()))
}

/// Reads the first table of kernels. A later one would tell of the same launches again.
pub(crate) fn read(stream: impl Read) -> Profile {
    let mut profile = Profile::default();
    let mut stream = BufReader::new(stream);
    let columns = loop {
        let bytes = stream
            .by_ref()
            .take(LONGEST_LINE)
            .bytes()
            .map_while(Result::ok);
        let line: Vec<u8> = bytes.take_while(|byte| !b"\r\n".contains(byte)).collect();
        if let Some(columns) = Columns::of(&line) {
            break columns;
        }
        if !matches!(stream.fill_buf(), Ok([_, ..])) {
            profile.report("it has no table of kernels");
            return profile;
        }
    };
    let mut rows = reader(stream, columns.delimiter);
    let mut row = ByteRecord::new();
    let mut last_dispatch = None;
    for place in 1u64.. {
        match rows.read_byte_record(&mut row) {
            Ok(true) if !is_chatter(&row) => {}
            Ok(_) => break,
            Err(error) => {
                profile.report(format_args!("it is cut short or damaged: {error}"));
                break;
            }
        }
        let dispatch = columns
            .dispatch
            .and_then(|column| number::<u64>(&row, column));
        let is_repeated =
            dispatch.is_some() && std::mem::replace(&mut last_dispatch, dispatch) == dispatch;
        if is_repeated || row.iter().all(|cell| cell.trim_ascii().is_empty()) {
            continue;
        }
        if row.len() < columns.count
            || is_cut(&row[columns.name])
            || columns.add(&row, &mut profile).is_none()
        {
            profile.report(format_args!(
                "row {place} of its table is cut short or has no time"
            ));
        }
    }
    profile
}

/// A name in the last column can end anywhere.
fn is_cut(name: &[u8]) -> bool {
    let count = |wanted: u8| memchr::memchr_iter(wanted, name).count();
    name.is_empty()
        || count(b'(') > count(b')')
        || (name.starts_with(b"void ") && !name.contains(&b'('))
}
