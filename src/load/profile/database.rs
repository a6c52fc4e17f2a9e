//! Nsight Systems' SQLite export, and ROCm's rocpd. Only tables are read, since a view is a stranger's query.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use rusqlite::types::FromSql;
use rusqlite::{Connection, Result};

use super::ProfileError;
use crate::format::profile::{Device, Profile, Record, Setup, in_blocks};
use crate::inventory::ReadError;
use crate::load::sqlite::Database;

const NSIGHT_KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
const ROCPD_DISPATCHES: &str = "rocpd_kernel_dispatch";

/// A row, of whose columns each version of a profiler has others.
struct Cells<'a> {
    row: &'a rusqlite::Row<'a>,
    columns: &'a HashMap<String, usize>,
}

impl Cells<'_> {
    fn get<T: FromSql>(&self, column: &str) -> Option<T> {
        let value = self.row.get_ref(*self.columns.get(column)?).ok()?;
        T::column_result(value).ok()
    }

    fn number(&self, column: &str) -> Option<u64> {
        self.get::<i64>(column).map(i64::cast_unsigned)
    }

    fn extents(&self, [x, y, z]: [&str; 3]) -> Option<[u32; 3]> {
        Some([self.get(x)?, self.get(y)?, self.get(z)?])
    }

    fn time_ns(&self) -> Option<u64> {
        self.number("end")?.checked_sub(self.number("start")?)
    }
}

struct Tables<'a> {
    connection: &'a Connection,
    names: Vec<String>,
}

impl Tables<'_> {
    /// A table that is missing has no rows.
    fn for_each_row(&self, table: &str, mut take: impl FnMut(&Cells)) -> Result<()> {
        if !self.names.iter().any(|name| name == table) {
            return Ok(());
        }
        let mut statement = self
            .connection
            .prepare(&format!("SELECT * FROM \"{}\"", table.replace('"', "\"\"")))?;
        let columns = &self.columns_of(table)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            take(&Cells { row, columns });
        }
        Ok(())
    }

    /// A statement knows its columns too, but rusqlite panics where the name of one is not UTF-8.
    fn columns_of(&self, table: &str) -> Result<HashMap<String, usize>> {
        let mut columns = HashMap::default();
        let mut index = 0;
        self.connection.pragma(None, "table_xinfo", table, |row| {
            let name = row.get_ref(1)?.as_bytes().unwrap_or_default();
            columns.insert(String::from_utf8_lossy(name).into_owned(), index);
            index += 1;
            Ok(())
        })?;
        Ok(columns)
    }
}

/// What tells launches apart, before their names are looked up.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    name: Option<u64>,
    symbol: Option<u64>,
    setup: Setup,
    grid: Option<[u32; 3]>,
}

/// The time and the launches of each.
#[derive(Default)]
struct Sums(BTreeMap<Shape, (Option<u64>, u64)>);

impl Sums {
    fn add(&mut self, shape: Shape, time_ns: Option<u64>) {
        let (sum, launches) = self.0.entry(shape).or_default();
        *sum = time_ns
            .map(|time| time.saturating_add(sum.unwrap_or(0)))
            .or(*sum);
        *launches += 1;
    }

    /// With an empty text for each id that is needed. Other strings are their author's environment.
    fn wanted_texts(&self) -> HashMap<u64, String> {
        self.0
            .keys()
            .flat_map(|shape| [shape.name, shape.symbol])
            .flatten()
            .map(|id| (id, String::new()))
            .collect()
    }

    fn finish(
        self,
        names: &HashMap<u64, String>,
        symbols: &HashMap<u64, String>,
        profile: &mut Profile,
    ) {
        for (
            Shape {
                name,
                symbol,
                setup,
                grid,
            },
            (time_ns, launches),
        ) in self.0
        {
            let symbol = symbol
                .and_then(|id| symbols.get(&id))
                .map(String::as_str)
                .filter(|text| !text.is_empty());
            let name = name
                .and_then(|id| names.get(&id))
                .map(String::as_str)
                .filter(|text| !text.is_empty());
            profile.add(Record {
                name: name.or(symbol).unwrap_or("(no name)"),
                symbol,
                setup,
                grid,
                time_ns,
                launches,
            });
        }
    }
}

pub(super) fn read(
    bytes: &[u8],
    path: Option<&Path>,
) -> std::result::Result<Profile, ProfileError> {
    let mended = with_true_length(bytes);
    let database = match &mended {
        Some(mended) => Database::open(mended, None)?,
        None => Database::open(bytes, path)?,
    };
    let connection = &database.connection;

    let tables = Tables {
        connection,
        names: table_names(connection).map_err(ReadError::from)?,
    };
    let mut profile = Profile::default();
    let suffixes: Vec<&str> = tables
        .names
        .iter()
        .filter_map(|name| name.strip_prefix(ROCPD_DISPATCHES))
        .collect();
    if suffixes.is_empty() && !tables.names.iter().any(|name| name == "StringIds") {
        return Err(ProfileError::Unknown);
    }
    if mended.is_some() {
        profile.report("it is cut short");
    }
    let mut outcomes = vec![read_nsight(&tables, &mut profile)];
    outcomes.extend(
        suffixes
            .into_iter()
            .map(|suffix| read_rocpd(&tables, suffix, &mut profile)),
    );
    for error in outcomes.into_iter().filter_map(Result::err) {
        profile.report(ReadError::from(error));
    }
    Ok(profile)
}

/// SQLite refuses a file that is shorter than its header says. A copy that says the truth gives the rows that are left.
fn with_true_length(bytes: &[u8]) -> Option<Vec<u8>> {
    const PAGE_COUNT: std::ops::Range<usize> = 28..32;
    let page_size = match u16::from_be_bytes(bytes.get(16..18)?.try_into().ok()?) {
        1 => 1 << 16,
        size => usize::from(size),
    };
    let pages = u32::try_from(bytes.len().checked_div(page_size)?).ok()?;
    if u32::from_be_bytes(bytes.get(PAGE_COUNT)?.try_into().ok()?) <= pages {
        return None;
    }
    let mut copy = bytes.to_vec();
    copy[PAGE_COUNT].copy_from_slice(&pages.to_be_bytes());
    Some(copy)
}

fn table_names(connection: &Connection) -> Result<Vec<String>> {
    let mut statement = connection
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")?;
    statement.query_map([], |row| row.get(0))?.collect()
}

fn read_nsight(tables: &Tables, profile: &mut Profile) -> Result<()> {
    let mut sums = Sums::default();
    let launches = tables.for_each_row(NSIGHT_KERNELS, |cells| {
        let shared = cells
            .get::<u32>("staticSharedMemory")
            .zip(cells.get("dynamicSharedMemory"));
        let setup = Setup {
            registers: cells.get("registersPerThread"),
            block: cells.extents(["blockX", "blockY", "blockZ"]),
            shared: shared.map(|(fixed, dynamic)| fixed.saturating_add(dynamic)),
            ..Setup::default()
        };
        let grid = cells.extents(["gridX", "gridY", "gridZ"]);
        sums.add(
            Shape {
                name: cells.number("demangledName"),
                symbol: cells.number("mangledName"),
                setup,
                grid,
            },
            cells.time_ns(),
        );
        profile.add_to_device(cells.number("deviceId").unwrap_or(0), cells.time_ns());
    });
    let mut texts = sums.wanted_texts();
    let names = tables.for_each_row("StringIds", |cells| {
        if let Some(text) = cells.number("id").and_then(|id| texts.get_mut(&id)) {
            *text = cells.get("value").unwrap_or_default();
        }
    });
    sums.finish(&texts, &texts, profile);
    let devices = tables.for_each_row("TARGET_INFO_GPU", |cells| {
        let version = cells
            .get::<u32>("computeMajor")
            .zip(cells.get::<u32>("computeMinor"));
        let device = Device {
            name: cells.get("name").unwrap_or_default(),
            processor: version.map(|(major, minor)| format!("sm_{major}{minor}")),
            units: cells.get("smCount"),
        };
        profile
            .devices
            .insert(cells.number("id").unwrap_or(0), device);
    });
    launches.and(names).and(devices)
}

/// The tables of one process end in its UUID.
fn read_rocpd(tables: &Tables, suffix: &str, profile: &mut Profile) -> Result<()> {
    let mut sums = Sums::default();
    let launches = tables.for_each_row(&format!("{ROCPD_DISPATCHES}{suffix}"), |cells| {
        let block = cells.extents(["workgroup_size_x", "workgroup_size_y", "workgroup_size_z"]);
        let items = cells.extents(["grid_size_x", "grid_size_y", "grid_size_z"]);
        let grid = items
            .zip(block)
            .map(|(items, block)| in_blocks(items, block));
        let setup = Setup {
            block,
            shared: cells.get("group_segment_size"),
            ..Setup::default()
        };
        let id = cells.number("kernel_id");
        sums.add(
            Shape {
                name: id,
                symbol: id,
                setup,
                grid,
            },
            cells.time_ns(),
        );
        profile.add_to_device(cells.number("agent_id").unwrap_or(0), cells.time_ns());
    });
    let mut readable = sums.wanted_texts();
    let mut symbols = HashMap::default();
    let names = tables.for_each_row(&format!("rocpd_info_kernel_symbol{suffix}"), |cells| {
        if let Some(id) = cells.number("id")
            && let Some(name) = readable.get_mut(&id)
        {
            *name = cells.get("display_name").unwrap_or_default();
            symbols.insert(id, cells.get("kernel_name").unwrap_or_default());
        }
    });
    sums.finish(&readable, &symbols, profile);
    let devices = tables.for_each_row(&format!("rocpd_info_agent{suffix}"), |cells| {
        if let Some(processor) = cells
            .get::<String>("name")
            .filter(|name| name.starts_with("gfx"))
        {
            let device = Device {
                name: cells.get("product_name").unwrap_or_default(),
                processor: Some(processor),
                units: None,
            };
            profile
                .devices
                .insert(cells.number("id").unwrap_or(0), device);
        }
    });
    launches.and(names).and(devices)
}
