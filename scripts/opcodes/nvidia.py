#!/usr/bin/env python3
"""Learn assets/nvidia-opcodes.txt from nvdisasm's ordinary output: scripts/opcodes/nvidia.py [--add] [FOLDER...]

It compiles families.ptx, and reads the cubins in the folders, which `gpubrowse extract` makes. Give it open-source
projects alone: NVIDIA's licence restricts disassembling its own libraries. Needs ptxas and nvdisasm on PATH.
With --add, the table keeps its rows, and only the opcodes that it lacks are learned.
"""

import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from os import cpu_count
from pathlib import Path

HERE = Path(__file__).resolve().parent
TABLE = HERE.parent.parent / "assets/nvidia-opcodes.txt"
TARGETS = ["sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a", "sm_103a", "sm_110a", "sm_120a"]
REGISTERS = {"r": ("b32", 12), "f": ("f32", 8), "d": ("f64", 4), "l": ("b64", 4), "h": ("b16", 2)}
# The guard, the destination register and the scheduling bits never tell one mnemonic from another.
# The other registers, in the low bits, may seem to by chance, so they are tried last.
TELLING_BITS = [*range(72, 105), *range(63, 23, -1), *range(64, 72)]
# Each opcode is looked at in this many kernels, so that a second meaning has a chance to show.
LOOKS = 2


@dataclass
class Function:
    path: Path
    symbol: int
    generation: int
    size: int
    opcodes: frozenset[int]


def module(body: str, target: str) -> str:
    """Every register comes from memory and goes back to it, so that nothing is optimised away."""
    names = [(kind, f"{letter}{at}") for letter, (kind, count) in REGISTERS.items() for at in range(count)]

    def fresh_list(found: re.Match[str]) -> str:
        """Operands that share registers would not show how wide each is."""
        own = [f"x{len(names) + at}" for at in range(int(found[2]))]
        names.extend((REGISTERS[found[1]][0], name) for name in own)
        return "{" + ", ".join(own) + "}"

    body = re.sub(r"\{([rfdl])(\d+)\}", fresh_list, body)
    return "\n".join(
        [
            f".version 9.0\n.target {target}\n.address_size 64",
            ".const .b32 table[64]; .extern .func (.param .b64 r) malloc(.param .b64 n);",
            ".entry k(.param .b64 a, .param .b32 b, .param .f32 c, .param .f64 e) .maxntid 256 .minnctapersm 1 {",
            ".shared .align 128 .b8 tile[1024]; .local .align 16 .b8 stack[64];",
            ".reg .pred p, q; .reg .b64 ul, at; .reg .b32 u, t; .reg .f32 uf; .reg .f64 ud;",
            *(f".reg .{kind} {name};" for kind, name in names),
            "ld.param.b64 ul, [a]; ld.param.b32 u, [b]; ld.param.f32 uf, [c]; ld.param.f64 ud, [e];",
            "mov.u32 t, %tid.x; mad.wide.u32 at, t, 512, ul;",
            *(f"ld.volatile.global.{kind} {name}, [at+{8 * at}];" for at, (kind, name) in enumerate(names)),
            "setp.eq.u32 p, r11, 7; setp.lt.u32 q, r10, t;",
            body,
            *(f"@p st.volatile.global.{kind} [at+{8 * at}], {name};" for at, (kind, name) in enumerate(names)),
            "@q st.volatile.global.b32 [at], t; ret; }",
        ]
    )


def families() -> list[str]:
    """A line with `m64nN` stands for one of each width that an integer wgmma may have."""
    lines = []
    for line in (HERE / "families.ptx").read_text().splitlines():
        if "m64nN" in line:
            widths = [8, 16, 24, *range(32, 257, 16)]
            lines += [line.replace("m64nN", f"m64n{n}").replace("{rN}", f"{{r{n // 2}}}") for n in widths]
        elif line and not line.startswith("//"):
            lines.append(line)
    return lines


def compile_families(lines: list[str], folder: Path, pool: ThreadPoolExecutor) -> None:
    def compile_line(index: int) -> None:
        complaints = []
        for target in TARGETS:
            source = folder / f"{index}-{target}.ptx"
            source.write_text(module(lines[index], target))
            command = ["ptxas", f"-arch={target}", str(source), "-o", str(source.with_suffix(".cubin"))]
            run = subprocess.run(command, capture_output=True, text=True)
            complaints += [run.stderr] if run.returncode else []
        if len(complaints) == len(TARGETS):
            print(f"no processor takes: {lines[index]}\n{complaints[4]}", file=sys.stderr)

    list(pool.map(compile_line, range(len(lines))))


def functions(path: Path) -> Iterator[Function]:
    data = memoryview(path.read_bytes())
    flags, table, count = struct.unpack_from("<I", data, 48)[0], *struct.unpack_from("<Q12xH", data, 40)
    sm = flags & 0xFF if data[8] < 8 else flags >> 8 & 0xFF
    for index in range(count if sm >= 75 else 0):
        kind, section_flags, offset, size, info = struct.unpack_from("<4xIQ8xQQ4xI", data, table + 64 * index)
        if kind == 1 and section_flags & 4 and size:
            opcodes = frozenset(half & 0xFFF for half in set(data[offset : offset + size].cast("H")[::8]))
            yield Function(path, info & 0xFFFFFF, 11 if sm == 101 else sm // 10, size + len(data) // 50, opcodes)


def cheapest_cover(candidates: list[Function], seen: Counter[tuple[int, int]], looks: int) -> list[Function]:
    chosen = []
    for function in sorted(candidates, key=lambda function: (function.size, function.path.name)):
        keys = [(function.generation, opcode) for opcode in function.opcodes]
        if any(seen[key] < looks for key in keys):
            chosen.append(function)
            seen.update(keys)
    return chosen


def instructions(function: Function) -> list[tuple[int, int, str]]:
    command = ["nvdisasm", "-c", "-hex", "-ndf", "-fun", str(function.symbol), str(function.path)]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.findall(r"\*/\s+(?:@\S+\s+)?([A-Z]\w*)[^\n]*/\* 0x(\w{16}) \*/\s+/\* 0x(\w{16}) \*/", listing)
    return [(function.generation, int(high + low, 16), mnemonic) for mnemonic, low, high in found]


def meanings(words: dict[int, str]) -> str:
    """The one mnemonic, or the fewest bits that tell several apart and the mnemonic for each of their values."""
    if len(set(words.values())) == 1:
        return next(iter(words.values()))
    for count in (1, 2, 3):
        for bits in combinations(TELLING_BITS, count):
            by_value: dict[int, str] = {}
            values = (
                (sum((word >> bit & 1) << at for at, bit in enumerate(bits)), name) for word, name in words.items()
            )
            if all(by_value.setdefault(value, name) == name for value, name in values):
                return " ".join([",".join(map(str, bits)), *(by_value.get(value, "?") for value in range(1 << count))])
    sys.exit(f"nothing tells {set(words.values())} apart")


def known_rows() -> dict[tuple[int, int], str]:
    """What the table has, by generation and opcode."""
    known: dict[tuple[int, int], str] = {}
    for line in TABLE.read_text().splitlines():
        if not line.startswith("#"):
            generations, opcode, names = line.split(" ", 2)
            known |= {(int(generation), int(opcode, 16)): names for generation in generations.split(",")}
    return known


def main() -> None:
    folders = [word for word in sys.argv[1:] if word != "--add"]
    known: dict[tuple[int, int], str] = known_rows() if "--add" in sys.argv else {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cpu_count()) as pool:
        lines = families()
        compile_families(lines, Path(scratch), pool)
        own = [function for path in sorted(Path(scratch).glob("*.cubin")) for function in functions(path)]
        paths = [path for folder in folders for path in sorted(Path(folder).glob("*.cubin"))]
        others = [function for path in paths for function in functions(path)]
        # Matrix and mixed-precision mnemonics share their opcodes, so each of their kernels is read.
        sharing = [f"{index}-" for index, line in enumerate(lines) if re.search(r"mma|f32\.f16", line)]
        shared = [function for function in own if function.path.name.startswith(tuple(sharing))]
        seen = Counter(dict.fromkeys(known, LOOKS))
        chosen = ([] if known else shared) + cheapest_cover(own, seen, 1) + cheapest_cover(others, seen, LOOKS)
        print(f"reading {len(chosen)} of {len(own) + len(others)} functions", file=sys.stderr)
        learned: dict[tuple[int, int], dict[int, str]] = defaultdict(dict)
        for found in pool.map(instructions, chosen):
            for generation, word, mnemonic in found:
                learned[generation, word & 0xFFF][word] = mnemonic

    known |= {key: meanings(words) for key, words in learned.items() if key not in known}
    rows = defaultdict(list)
    for (generation, opcode), names in sorted(known.items()):
        rows[opcode, names].append(str(generation))
    header = (
        "# Made by scripts/opcodes/nvidia.py. Each row: generations, opcode, and either the mnemonic,\n"
        "# or the bits that choose among several and the mnemonic for each of their values.\n"
    )
    table = (f"{','.join(generations)} {opcode:03x} {names}\n" for (opcode, names), generations in sorted(rows.items()))
    TABLE.write_text(header + "".join(table))


if __name__ == "__main__":
    main()
