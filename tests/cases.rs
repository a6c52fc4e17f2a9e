//! Runs the checks in `fixtures/cases/`, whose README describes their format. Each input is a test.

// The other test program uses the rest of it.
#[allow(dead_code)]
mod common;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use common::{Run, command, fixture, tool};
use libtest_mimic::{Arguments, Failed, Trial};
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

#[derive(Deserialize)]
struct Case {
    checks: Vec<Check>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Check {
    args: Vec<String>,
    exit: i32,
    json: Option<Value>,
    json_has: Option<Value>,
    contains: Vec<String>,
    lacks: Vec<String>,
    stderr_contains: Vec<String>,
    stdout_is: Option<String>,
}

impl Check {
    fn run(&self, input: &Path) -> Result<(), String> {
        let wants_json = self.json.is_some() || self.json_has.is_some();
        let mut command = command();
        command
            .current_dir(input.parent().unwrap())
            .args(&self.args)
            .arg(input.file_name().unwrap());
        if wants_json {
            command.args(["--format", "json"]);
        }
        let run = Run::of(&mut command);
        if run.status != Some(self.exit) {
            return Err(format!(
                "exit {:?}, wanted {}: {:.160}",
                run.status,
                self.exit,
                run.stderr.trim()
            ));
        }
        if wants_json {
            let got: Value = serde_json::from_str(&run.stdout).map_err(|_| "stdout is not JSON")?;
            self.json
                .iter()
                .try_for_each(|want| Lists::SameLength.compare(want, &got, ""))?;
            self.json_has
                .iter()
                .try_for_each(|want| Lists::MayBeLonger.compare(want, &got, ""))?;
        }
        if let Some(text) = self
            .contains
            .iter()
            .find(|text| !run.stdout.contains(*text))
        {
            return Err(format!("stdout lacks {text:?}"));
        }
        if let Some(text) = self.lacks.iter().find(|text| run.stdout.contains(*text)) {
            return Err(format!("stdout has {text:?}"));
        }
        let stderr = run.stderr.to_lowercase();
        if let Some(text) = self
            .stderr_contains
            .iter()
            .find(|text| !stderr.contains(&text.to_lowercase()))
        {
            return Err(format!("stderr lacks {text:?}"));
        }
        match &self.stdout_is {
            Some(name) if run.bytes != fs::read(input.with_file_name(name)).unwrap() => {
                Err(format!("stdout differs from {name}"))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lists {
    SameLength,
    MayBeLonger,
}

impl Lists {
    /// Fails at the first place where `got` departs from `want`.
    fn compare(self, want: &Value, got: &Value, key: &str) -> Result<(), String> {
        match (want, got) {
            (Value::Object(want), Value::Object(got)) => {
                want.iter().try_for_each(|(name, value)| {
                    let key = format!("{key}.{name}");
                    self.compare(
                        value,
                        got.get(name).ok_or_else(|| format!("{key} is missing"))?,
                        &key,
                    )
                })
            }
            (Value::Array(want), Value::Array(got)) => self.compare_lists(want, got, key),
            _ if want == got => Ok(()),
            _ => Err(format!("{key}: wanted {want}, got {got}")),
        }
    }

    fn compare_lists(self, want: &[Value], got: &[Value], key: &str) -> Result<(), String> {
        if got.len() < want.len() || (got.len() > want.len() && self == Self::SameLength) {
            return Err(format!(
                "{key}: wanted {} items, got {}",
                want.len(),
                got.len()
            ));
        }
        if key.ends_with(".params") && got.len() == want.len() {
            return (0..want.len())
                .try_for_each(|i| self.compare(&want[i], &got[i], &format!("{key}[{i}]")));
        }
        let fitting = |item| {
            (0..got.len())
                .filter(|&j| self.compare(item, &got[j], "").is_ok())
                .collect()
        };
        let fits: Vec<Vec<usize>> = want.iter().map(fitting).collect();
        let mut owners = vec![None; got.len()];
        for (i, item) in want.iter().enumerate() {
            if !place(i, &fits, &mut owners, &mut vec![false; got.len()]) {
                let namesake = got
                    .iter()
                    .find(|other| item["name"].is_string() && other["name"] == item["name"]);
                self.compare(item, namesake.unwrap_or(&got[i]), &format!("{key}[{i}]"))?;
                return Err(format!("{key}: no item left for {item}"));
            }
        }
        Ok(())
    }
}

/// Bipartite matching: gives wanted item `i` a row, moving earlier items to other rows that fit them.
fn place(i: usize, fits: &[Vec<usize>], owners: &mut [Option<usize>], seen: &mut [bool]) -> bool {
    for &j in &fits[i] {
        if !std::mem::replace(&mut seen[j], true)
            && owners[j].is_none_or(|owner| place(owner, fits, owners, seen))
        {
            owners[j] = Some(i);
            return true;
        }
    }
    false
}

/// The inputs of all folders, sorted.
fn inputs() -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in WalkDir::new(fixture("cases"))
        .max_depth(2)
        .sort_by_file_name()
    {
        let path = entry.unwrap().into_path();
        if let Some(input) = path.to_str().unwrap().strip_suffix(".expect.json") {
            found.push(PathBuf::from(input));
        }
    }
    found
}

fn holds(input: &Path) -> Result<(), Failed> {
    let expected = fs::read(input.with_added_extension("expect.json"))?;
    let case: Case = serde_json::from_slice(&expected)?;
    let mut failures = Vec::new();
    for check in case.checks {
        let needs_nvdisasm =
            check.args[0] == "disasm" && input.extension() == Some(OsStr::new("cubin"));
        if needs_nvdisasm && tool("nvdisasm").is_none() {
            continue;
        }
        if let Err(why) = check.run(input) {
            failures.push(format!("{}: {why}", check.args.join(" ")));
        }
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("\n").into())
    }
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for input in inputs() {
        let relative = input.strip_prefix(fixture("cases")).unwrap();
        let name = relative.to_str().unwrap().replace('\\', "/");
        trials.push(Trial::test(name, move || holds(&input)));
    }
    assert!(!trials.is_empty(), "no case was found");
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
