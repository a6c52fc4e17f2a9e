//! Operands and modifiers that have a syntax of their own.

use std::fmt::{Result, Write};

use super::item::Syntax;
use crate::arch::amd::Gfx;

fn part(value: u32, shift: u32, length: u32) -> u32 {
    value >> shift & ((1 << length) - 1)
}

pub(super) fn write(
    syntax: Syntax,
    value: u32,
    names: &[&str],
    gfx: Gfx,
    out: &mut String,
) -> Result {
    match syntax {
        Syntax::Operand | Syntax::Modifier => {
            out.write_str(names.get(value as usize).unwrap_or(&""))
        }
        Syntax::Branch => write!(out, "{value}"),
        Syntax::Hwreg => hardware_register(value, names, out),
        Syntax::Sendmsg => message(value, names, gfx, out),
        Syntax::Waitcnt => counters(&wait_counts(value, gfx), out),
        Syntax::Delay => delay(value, out),
        Syntax::Depctr => dependencies(value, gfx, out),
        Syntax::Version => version(value, out),
        Syntax::Swizzle if value == 0 => Ok(()),
        Syntax::Swizzle => swizzle(value, out),
        Syntax::Dpp => dpp(value, gfx, out),
        Syntax::Dpp8 => write!(out, "dpp8:[{}]", lanes(value, 8, 3)),
    }
}

fn lanes(value: u32, count: u32, length: u32) -> String {
    (0..count)
        .map(|lane| part(value, lane * length, length).to_string())
        .collect::<Vec<_>>()
        .join(",")
}

fn hardware_register(value: u32, names: &[&str], out: &mut String) -> Result {
    let id = part(value, 0, 6);
    let offset = part(value, 6, 5);
    let width = part(value, 11, 5) + 1;
    match names.get(id as usize).filter(|name| !name.is_empty()) {
        Some(name) => write!(out, "hwreg({name}")?,
        None => write!(out, "hwreg({id}")?,
    }
    if (offset, width) == (0, 32) {
        out.write_str(")")
    } else {
        write!(out, ", {offset}, {width})")
    }
}

fn message(value: u32, names: &[&str], gfx: Gfx, out: &mut String) -> Result {
    let id = if gfx.major >= 11 {
        value & 0xff
    } else {
        value & 0x37f
    };
    let named = names
        .iter()
        .filter_map(|name| name.split_once('='))
        .find(|(key, _)| key.parse() == Ok(id));
    match named {
        Some((_, name)) => out.write_str(name),
        None if id != value => write!(out, "{value}"),
        None if gfx.major >= 11 => write!(out, "sendmsg({id}, 0, 0)"),
        None => write!(
            out,
            "sendmsg({}, {}, {})",
            part(id, 0, 4),
            part(id, 4, 3),
            part(id, 8, 2)
        ),
    }
}

/// Each is a name, a value and its greatest, which waits for nothing and is left out unless all are.
fn counters(counters: &[(&str, u32, u32)], out: &mut String) -> Result {
    let shows_all = counters.iter().all(|(_, value, most)| value == most);
    let mut separator = "";
    for (name, value, _) in counters
        .iter()
        .filter(|(_, value, most)| shows_all || value != most)
    {
        write!(
            out,
            "{}{name}({value})",
            std::mem::replace(&mut separator, " ")
        )?;
    }
    Ok(())
}

/// The counters of `s_waitcnt`, each with its name, its value and its greatest.
pub(super) fn wait_counts(value: u32, gfx: Gfx) -> [(&'static str, u32, u32); 3] {
    let split = part(value, 0, 4) | part(value, 14, 2) << 4;
    let (memory, export, shared, most_shared) = match gfx.major {
        9 => (split, part(value, 4, 3), part(value, 8, 4), 15),
        10 => (split, part(value, 4, 3), part(value, 8, 6), 63),
        _ => (part(value, 10, 6), part(value, 0, 3), part(value, 4, 6), 63),
    };
    [
        ("vmcnt", memory, 63),
        ("expcnt", export, 7),
        ("lgkmcnt", shared, most_shared),
    ]
}

fn dependencies(value: u32, gfx: Gfx, out: &mut String) -> Result {
    const FIELDS: [(&str, u32, u32); 7] = [
        ("depctr_hold_cnt", 7, 1),
        ("depctr_sa_sdst", 0, 1),
        ("depctr_va_vdst", 12, 4),
        ("depctr_va_sdst", 9, 3),
        ("depctr_va_ssrc", 8, 1),
        ("depctr_va_vcc", 1, 1),
        ("depctr_vm_vsrc", 2, 3),
    ];
    let lacks_hold = gfx.is(10, 1);
    if value & if lacks_hold { 0xe0 } else { 0x60 } != 0 {
        return write!(out, "{value:#x}");
    }
    let fields =
        FIELDS.map(|(name, shift, length)| (name, part(value, shift, length), (1 << length) - 1));
    counters(&fields[usize::from(lacks_hold)..], out)
}

fn delay(value: u32, out: &mut String) -> Result {
    const CAUSES: &str = "NO_DEP VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2 TRANS32_DEP_3 \
        FMA_ACCUM_CYCLE_1 SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3";
    const SKIPS: &str = "SAME NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4";
    let fields = [
        ("instid0", part(value, 0, 4), CAUSES),
        ("instskip", part(value, 4, 3), SKIPS),
        ("instid1", part(value, 7, 4), CAUSES),
    ];
    let mut separator = "";
    for (name, value, names) in fields.into_iter().filter(|&(_, value, _)| value > 0) {
        let choice = names
            .split_whitespace()
            .nth(value as usize)
            .unwrap_or("/*reserved*/");
        write!(
            out,
            "{}{name}({choice})",
            std::mem::replace(&mut separator, " | ")
        )?;
    }
    out.write_str(if separator.is_empty() { "0" } else { "" })
}

fn version(value: u32, out: &mut String) -> Result {
    let mut text = match value & 0xff {
        _ if value & 0x1f00 != 0 => return write!(out, "{value:#x}"),
        0 => "UC_VERSION_GFX7".to_owned(),
        4 => "UC_VERSION_GFX10".to_owned(),
        6 => "UC_VERSION_GFX11".to_owned(),
        9 => "UC_VERSION_GFX12".to_owned(),
        other => other.to_string(),
    };
    for (_, name) in [(13, "W64"), (14, "W32"), (15, "MDP")]
        .into_iter()
        .filter(|&(bit, _)| part(value, bit, 1) == 1)
    {
        text = if text.contains('|') {
            format!("({text})")
        } else {
            text
        } + &format!("|UC_VERSION_{name}_BIT");
    }
    out.write_str(&text)
}

fn swizzle(value: u32, out: &mut String) -> Result {
    let and = part(value, 0, 5);
    let or = part(value, 5, 5);
    let xor = part(value, 10, 5);
    let group = 32 - and;
    let only_flips = and == 31 && or == 0;
    out.push_str("offset:");
    match value {
        0xe000.. => write!(out, "swizzle(FFT,{and})"),
        0xc000.. => write!(out, "swizzle(ROTATE,{},{or})", xor & 1),
        0x8100.. => write!(out, "{value}"),
        0x8000.. => write!(out, "swizzle(QUAD_PERM,{})", lanes(value, 4, 2)),
        _ if only_flips && xor.is_power_of_two() => write!(out, "swizzle(SWAP,{xor})"),
        _ if only_flips && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(out, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(out, "swizzle(BROADCAST,{group},{or})")
        }
        _ => {
            out.push_str("swizzle(BITMASK_PERM,\"");
            // Each bit of the lane's number is cleared, preserved, inverted or set.
            for bit in (0..5).rev() {
                let of_zero = part(or ^ xor, bit, 1);
                let of_one = part((and | or) ^ xor, bit, 1);
                out.push(['0', 'p', 'i', '1'][(of_zero * 2 + of_one) as usize]);
            }
            out.write_str("\")")
        }
    }
}

fn dpp(value: u32, gfx: Gfx, out: &mut String) -> Result {
    let amount = value & 15;
    match value {
        ..=0xff => write!(out, "quad_perm:[{}]", lanes(value, 4, 2)),
        0x101..=0x10f => write!(out, "row_shl:{amount}"),
        0x111..=0x11f => write!(out, "row_shr:{amount}"),
        0x121..=0x12f => write!(out, "row_ror:{amount}"),
        0x150..=0x15f if gfx.major == 9 => write!(out, "row_newbcast:{amount}"),
        0x150..=0x15f => write!(out, "row_share:{amount}"),
        0x160..=0x16f => write!(out, "row_xmask:{amount}"),
        _ => out.write_str(match value {
            0x130 => "wave_shl:1",
            0x134 => "wave_rol:1",
            0x138 => "wave_shr:1",
            0x13c => "wave_ror:1",
            0x140 => "row_mirror",
            0x141 => "row_half_mirror",
            0x142 => "row_bcast:15",
            0x143 => "row_bcast:31",
            _ => "/*reserved*/",
        }),
    }
}
