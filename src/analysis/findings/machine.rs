//! Findings in a compiled kernel: its descriptor, wavefront size and spills.

use super::{Code, Finding, Severity, lacks_wavefront};
use crate::arch::Vendor;
use crate::arch::amd::Gfx;
use crate::format::amdgpu::AmdKernel;
use crate::format::amdgpu::descriptor::Descriptor;
use crate::format::model::Kernel;
use crate::inventory::Row;
use crate::inventory::Spilling;
use crate::text;

pub(crate) fn check(row: &Row) -> impl Iterator<Item = Finding> + use<> {
    [descriptor_mismatch(row), wavefront(row), spills(row)]
        .into_iter()
        .flatten()
}

fn descriptor_mismatch(row: &Row) -> Option<Finding> {
    let kernel = row.kernel()?;
    let amd = kernel.amd()?;
    let descriptor = amd.descriptor.as_ref()?;
    let mut faults = unequal_sizes(descriptor, kernel);
    if let Some(gfx) = row
        .object
        .built_for()
        .and_then(|target| target.gfx()?.known())
    {
        faults.extend(unequal_modes(descriptor, kernel, amd, gfx));
        faults.extend(too_few_registers(descriptor, row, kernel, amd, gfx));
        faults.extend(
            descriptor
                .reserved_bits(gfx)
                .iter()
                .map(|bits| format!("the descriptor sets {bits}")),
        );
    }
    faults.extend(amd.stray_entry.map(|entry| {
        let code = kernel.code.map_or("elsewhere".to_owned(), |code| {
            format!("at {:#x}", code.address)
        });
        format!("the descriptor's entry point is {entry:#x}, but the code begins {code}")
    }));
    if faults.is_empty() {
        return None;
    }
    let advice =
        "Build it again; in assembly, make the .amdhsa_kernel block agree with the metadata";
    Some(Finding::error(
        Code::DescriptorMismatch,
        row,
        format!("{}. {advice}", faults.join("; ")),
    ))
}

fn unequal<T: PartialEq + std::fmt::Display>(
    what: &str,
    descriptor: T,
    metadata: Option<T>,
) -> Option<String> {
    let metadata = metadata.filter(|metadata| *metadata != descriptor)?;
    Some(format!(
        "{what} is {descriptor} in the descriptor and {metadata} in the metadata"
    ))
}

fn unequal_sizes(descriptor: &Descriptor, kernel: &Kernel) -> Vec<String> {
    // The assembler writes a kernarg size of 0 when it is not told.
    let param_bytes = if descriptor.param_bytes > 0 {
        kernel.param_bytes
    } else {
        None
    };
    let sizes = [
        unequal("the LDS size", descriptor.shared_bytes, kernel.shared_bytes),
        unequal("the stack size", descriptor.stack_bytes, kernel.stack_bytes),
        unequal("the kernarg size", descriptor.param_bytes, param_bytes),
    ];
    sizes.into_iter().flatten().collect()
}

fn unequal_modes(
    descriptor: &Descriptor,
    kernel: &Kernel,
    amd: &AmdKernel,
    gfx: Gfx,
) -> Vec<String> {
    let has_workgroup_mode = gfx.major >= 10 && !gfx.is_gfx125();
    let workgroup_mode = if has_workgroup_mode {
        amd.workgroup_processor_mode
    } else {
        None
    };
    let modes = [
        unequal(
            "the wavefront size",
            descriptor.wavefront_size(),
            kernel.wavefront_size,
        ),
        unequal(
            "uses_dynamic_stack",
            descriptor.uses_dynamic_stack(),
            amd.uses_dynamic_stack,
        ),
        unequal(
            "workgroup_processor_mode",
            descriptor.workgroup_processor_mode(),
            workgroup_mode,
        ),
    ];
    modes.into_iter().flatten().collect()
}

/// Compilers pad the descriptor's counts, so only too few is a fault.
fn too_few_registers(
    descriptor: &Descriptor,
    row: &Row,
    kernel: &Kernel,
    amd: &AmdKernel,
    gfx: Gfx,
) -> Vec<String> {
    let mut counts = vec![("vector", descriptor.next_free_vgpr(gfx), kernel.registers)];
    if gfx.major < 10
        && amd.scalar_registers > Some(descriptor.next_free_sgpr())
        && !has_enough_scalars(row, kernel, descriptor)
    {
        counts.push(("scalar", descriptor.next_free_sgpr(), amd.scalar_registers));
    }
    let faults = counts.into_iter().filter_map(|(class, allocated, used)| {
        let used = used.filter(|&used| used > allocated)?;
        Some(format!(
            "the descriptor allocates {allocated} {class} registers, but the metadata says that {used} are used"
        ))
    });
    faults.collect()
}

/// Hand-written metadata may state more than the code uses, and only the descriptor counts to the hardware.
fn has_enough_scalars(row: &Row, kernel: &Kernel, descriptor: &Descriptor) -> bool {
    /// VCC, FLAT_SCRATCH and XNACK_MASK.
    const SPECIAL: u32 = 6;
    let reached = row
        .object
        .program()
        .ok()
        .and_then(|program| program.scalars_reached(kernel));
    reached.is_some_and(|reached| reached + SPECIAL <= descriptor.next_free_sgpr())
}

fn wavefront(row: &Row) -> Option<Finding> {
    let kernel = row.kernel().filter(|kernel| kernel.amd().is_some())?;
    lacks_wavefront(row, row.object.built_for()?, kernel.wavefront_size?)
}

fn spills(row: &Row) -> Option<Finding> {
    let kernel = row.kernel()?;
    let spilling = row.spilling();
    if spilling.amount() == 0 {
        return None;
    }
    let mut message = what_spills(spilling, row.object.kind.vendor()?).join(", and ");
    if let (Some(registers), Some(stack)) = (kernel.registers, kernel.stack_bytes) {
        let registers = text::count(registers as usize, "register");
        let stack = text::count(stack as usize, "byte");
        message += &format!(", with {registers} and {stack} of stack");
    }
    if let Some(line) = crate::analysis::explain::worst_line(row) {
        message += &format!(", most of all at {line}");
    }
    match super::cap::register_cap(row) {
        Some(cap) => message += &format!(". {cap}"),
        None => message += ". Keep fewer values live",
    }
    Some(Finding::new(Code::Spills, Severity::Warning, row, message))
}

/// "it spills 12 vector registers" and "`step`, which it calls, has 40 spill instructions".
fn what_spills(spilling: Spilling, vendor: Vendor) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(stated @ 1..) = spilling.stated {
        let (verb, noun) = vendor.words().spills;
        parts.push(format!("it {verb} {}", text::count(stated as usize, noun)));
    }
    let Some(found) = spilling.found else {
        return parts;
    };
    if spilling.stated.is_none() && found.own > 0 {
        parts.push(format!(
            "its addresses show {}",
            text::count(found.own as usize, "spill instruction")
        ));
    }
    if !found.callees.is_empty() {
        let names: Vec<_> = found
            .callees
            .iter()
            .map(|callee| callee.name.template())
            .collect();
        let instructions = text::count(found.in_callees() as usize, "spill instruction");
        parts.push(format!(
            "it calls {}, with {instructions}",
            text::some_of(&names, 2)
        ));
    }
    parts
}
