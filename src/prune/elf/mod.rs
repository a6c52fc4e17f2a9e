//! Prunes the GPU sections of a linked ELF file. No address of the host changes.
//!
//! Where only the wrappers lead to a section's containers, those move together, and the freed pages are cut out of the
//! file. That splits a segment, whose second header takes the place of a `PT_NOTE`: a table of program headers that grew
//! or moved would not survive `strip`. Any other section is rewritten in place, with zeros for what went.

mod pointers;
mod tables;

use std::collections::BTreeMap;

use super::Keep;
use super::containers::{Run, prune_run};
use super::plan::{Piece, Plan, length_of};
use crate::blob::Blob;
use crate::format::reader::{Error, Result};
use pointers::Pointer;
use tables::{Section, Segment, Tables};

const GPU_SECTIONS: [&[u8]; 3] = [b".nv_fatbin", b"__nv_relfatbin", b".hip_fatbin"];
const WRAPPER_SECTIONS: [&[u8]; 2] = [b".nvFatBinSegment", b".hipFatBinSegment"];

struct GpuSection<'a> {
    section: &'a Section<'a>,
    run: Run,
    /// All that lead into it.
    pointers: Vec<Pointer>,
}

impl GpuSection<'_> {
    /// Of each container, in order.
    fn addresses(&self) -> Vec<u64> {
        let offsets = self
            .run
            .containers
            .iter()
            .map(|container| container.place.start - self.run.place.start);
        offsets
            .map(|offset| self.section.address + offset as u64)
            .collect()
    }

    /// Whether every container has a wrapper, and nothing else knows where one lies.
    fn can_move(&self, tables: &Tables) -> bool {
        let addresses = self.addresses();
        let wrappers: Vec<&Section> = tables
            .sections
            .iter()
            .filter(|section| WRAPPER_SECTIONS.contains(&section.name))
            .collect();
        let is_wrapper = |pointer: &Pointer| {
            pointer.addend_at.is_some()
                && wrappers.iter().any(|section| section.holds(pointer.slot))
        };
        let mut targets: Vec<u64> = self.pointers.iter().map(|pointer| pointer.target).collect();
        targets.sort_unstable();
        targets.dedup();
        let is_exported_inside = tables
            .symbols_in(self.section)
            .any(|symbol| symbol.is_dynamic && addresses.binary_search(&symbol.value).is_err());
        tables.is_relocatable_at_load
            && targets == addresses
            && self.pointers.iter().all(is_wrapper)
            && !is_exported_inside
            && !pointers::code_refers_to(tables, &addresses)
    }
}

pub(super) fn plan(bytes: &Blob, keep: Keep) -> Result<Option<Plan>> {
    let tables = Tables::parse(bytes)?;
    let mut all = Vec::new();
    for section in tables
        .sections
        .iter()
        .filter(|section| GPU_SECTIONS.contains(&section.name) && !section.place.is_empty())
    {
        if all
            .iter()
            .any(|other: &GpuSection| other.section.name == section.name)
            || !tables.stands_alone(section)
        {
            return Err(Error::Unsupported(
                "not all of it is understood: a GPU section overlaps another, or is not loaded"
                    .to_owned(),
            ));
        }
        let run = prune_run(bytes, section.place.clone(), section.address as usize, keep)?;
        let own = GpuSection {
            pointers: pointers::leading_into(&tables, section)?,
            section,
            run,
        };
        let addresses = own.addresses();
        if let Some(stray) = own
            .pointers
            .iter()
            .find(|pointer| addresses.binary_search(&pointer.target).is_err())
        {
            return Err(Error::Unsupported(format!(
                "not all of it is understood: a pointer leads into the middle of a container, at {:#x}",
                stray.target
            )));
        }
        all.push(own);
    }
    all.retain(|each| each.run.is_changed());
    if all.is_empty() {
        return Ok(None);
    }
    all.sort_by_key(|each| each.section.place.start);
    let cuts = all
        .iter()
        .enumerate()
        .filter_map(|(index, each)| Some((index, Cut::of(&tables, each)?)));
    let mut cut = cuts.max_by_key(|(_, cut)| cut.length);

    let mut plan = Plan::default();
    let mut at = 0;
    for (index, each) in all.into_iter().enumerate() {
        plan.pieces
            .push(Piece::Original(at..each.section.place.start));
        at = each.section.place.end;
        match cut.take_if(|(chosen, _)| *chosen == index) {
            Some((_, cut)) => cut.apply(&tables, each, &mut plan),
            None => {
                plan.zeroed += each.run.freed() as u64;
                plan.pieces.extend(each.run.in_place());
            }
        }
    }
    plan.pieces.push(Piece::Original(at..bytes.len()));
    Ok(Some(plan))
}

/// The hole that is cut from the end of one section.
struct Cut {
    /// A multiple of every segment's alignment.
    length: u64,
    /// The program headers afterwards.
    segments: Vec<Segment>,
}

impl Cut {
    fn of(tables: &Tables, gpu: &GpuSection) -> Option<Self> {
        let section = gpu.section;
        let used = gpu.run.packed_offsets().1 as u64;
        let size = section.place.len() as u64;
        let loads = tables.segments.iter().filter(|segment| segment.is_load());
        let alignment = loads.map(|segment| segment.alignment).fold(4096, u64::max);
        let length = (size - used) / alignment * alignment;
        let end = section.place.end as u64;
        let is_also_mapped = |segment: &Segment| {
            segment.offset < end && segment.offset + segment.file_size > section.place.start as u64
        };
        // An older kernel finds a program's headers by their offset.
        let moves_headers = tables.is_program && tables.segments_at as u64 >= end;
        if length == 0
            || !alignment.is_power_of_two()
            || moves_headers
            || tables
                .segments
                .iter()
                .filter(|segment| is_also_mapped(segment))
                .count()
                != 1
        {
            return None;
        }
        let mut segments = tables.segments.clone();
        let index = segments.iter().position(is_also_mapped)?;
        let whole = segments[index];
        let start = section.address - whole.address;
        let passed = start + size;
        segments[index] = Segment {
            file_size: start + used,
            size: start + used,
            ..whole
        };
        if whole.size > passed {
            let rest = Segment {
                offset: whole.offset + passed,
                address: whole.address + passed,
                physical: whole.physical.wrapping_add(passed),
                file_size: whole.file_size - passed,
                size: whole.size - passed,
                ..whole
            };
            segments.insert(index + 1, rest);
            segments.remove(segments.iter().rposition(Segment::is_note)?);
        }
        for segment in segments.iter_mut().filter(|segment| segment.offset >= end) {
            segment.offset -= length;
        }
        gpu.can_move(tables).then_some(Self { length, segments })
    }

    fn apply(self, tables: &Tables, gpu: GpuSection, plan: &mut Plan) {
        let section = gpu.section;
        let (starts, used) = gpu.run.packed_offsets();
        let lengths = gpu
            .run
            .containers
            .iter()
            .map(|container| length_of(&container.pieces) as u64);
        let places = starts
            .into_iter()
            .map(|start| section.address + start as u64)
            .zip(lengths);
        let moved: BTreeMap<u64, (u64, u64)> = gpu.addresses().into_iter().zip(places).collect();
        plan.patches.insert(
            tables.segments_at,
            self.segments.iter().flat_map(Segment::encoded).collect(),
        );
        let mut patch =
            |at: usize, value: u64| plan.patches.insert(at, value.to_le_bytes().to_vec());

        for pointer in &gpu.pointers {
            for at in [pointer.addend_at, pointer.copy_at].into_iter().flatten() {
                patch(at, moved[&pointer.target].0);
            }
        }
        for symbol in tables.symbols_in(section) {
            if let Some(&(address, length)) = moved.get(&symbol.value) {
                patch(symbol.at + tables::SYMBOL_VALUE, address);
                patch(symbol.at + tables::SYMBOL_SIZE, symbol.size.min(length));
            }
        }
        let end = section.place.end as u64;
        patch(section.header_at + tables::SECTION_SIZE, used as u64);
        for later in tables.sections.iter().filter(|other| other.offset >= end) {
            patch(
                later.header_at + tables::SECTION_OFFSET,
                later.offset - self.length,
            );
        }
        for (field, offset) in [
            (tables::SEGMENTS_OFFSET, tables.segments_at),
            (tables::SECTIONS_OFFSET, tables.sections_at),
        ] {
            if offset as u64 >= end {
                patch(field, offset as u64 - self.length);
            }
        }
        plan.pieces.extend(gpu.run.packed());
        plan.pieces.push(Piece::Zeros(
            section.place.len() - used - self.length as usize,
        ));
    }
}
