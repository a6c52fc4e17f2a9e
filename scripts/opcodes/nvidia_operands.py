#!/usr/bin/env python3
"""Learn assets/nvidia-operands.txt from nvdisasm's life ranges: scripts/opcodes/nvidia_operands.py FOLDER...

Which registers does each opcode read and write, and how many? Its inputs and their bounds are those of nvidia.py.
"""

import math
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from os import cpu_count
from pathlib import Path

from nvidia import HERE, compile_families, families, known_rows

TABLE = HERE.parent.parent / "assets/nvidia-operands.txt"
# Where each kind of access may have its register's number: reads and writes, of ordinary and of uniform registers.
PLACES = {"r": (24, 32, 64, 16, 40, 48), "w": (16, 64, 24), "ur": (24, 32, 64, 40, 16, 48), "uw": (16, 24)}
# The bits that may decide a width, the likeliest first. From 128 on they stand for "from generation 8 on", and so on.
GENERATIONS = 128
TELLING_BITS = [*range(72, 81), *range(84, 92), *range(81, 84), *range(GENERATIONS, GENERATIONS + 5)]
LOW_TELLING_BITS = [*range(53, 64), *range(92, 105)]
WGMMA_BITS = [*range(72, 81), *range(53, 59)]
# A call's registers are those of a convention, and not of its bits.
BY_CONVENTION = ("CALL", "RET")
# In these, bits 72 to 80 hold a table, a shift or the name of a special register.
WITHOUT_TYPES = {0x12, 0x92, 0x1C, 0x9C, 0x11, 0x91, 0x119, 0x1C3}
MOST_SAMPLES = 60

Variant = tuple[int, int, int]


@dataclass
class Kernel:
    path: Path
    symbol: int
    generation: int
    offset: int
    cost: int
    variants: frozenset[Variant]


@dataclass
class Sample:
    generation: int
    word: int
    text: str
    registers: dict[str, frozenset[int]]

    def field(self, kind: str, place: int) -> int:
        is_short = kind.startswith("u") and self.generation < 10
        return self.word >> place & (0x3F if is_short else 0xFF)

    def is_zero(self, kind: str, place: int) -> bool:
        return self.field(kind, place) == (63 if kind.startswith("u") and self.generation < 10 else 255)

    def named(self, kind: str) -> list[int]:
        return [int(number) for number in re.findall(r"\bUR(\d+)" if kind[0] == "u" else r"\bR(\d+)", self.text)]

    def starts(self, kind: str) -> set[int]:
        """Where its operands begin: the registers that its text names, and those that begin a run."""
        prefix = "u" if kind.startswith("u") else ""
        named = self.named(kind)
        most = 2 if self.text.startswith(("LDG", "T")) and self.text.count(",") > 1 else 1
        results = len(list(takewhile(lambda number: number in self.registers[prefix + "w"], named[:most])))
        own = named[:results] if kind.endswith("w") else named[results:]
        used = self.registers[kind]
        return {first for first in used if first in own or first - 1 not in used}

    def features(self) -> int:
        return self.word | ((1 << self.generation - 7) - 1) << GENERATIONS

    def columns(self) -> int:
        """The N of a floating-point wgmma, in eights. Its accumulators and its work grow with that."""
        return (self.word >> 53 & 0x1F) + 1 if self.text.startswith(("HGMMA", "QGMMA")) else 1


def kernels(path: Path) -> list[Kernel]:
    data = memoryview(path.read_bytes())
    flags, table, count = struct.unpack_from("<I", data, 48)[0], *struct.unpack_from("<Q12xH", data, 40)
    sm = flags & 0xFF if data[8] < 8 else flags >> 8 & 0xFF
    generation = 11 if sm == 101 else sm // 10
    found = []
    for index in range(count if sm >= 75 else 0):
        kind, section_flags, offset, size, info = struct.unpack_from("<4xIQ8xQQ4xI", data, table + 64 * index)
        if kind == 1 and section_flags & 4 and size:
            code = data[offset : offset + size]
            variants = set()
            for half, types in set(zip(code.cast("H")[::8], code[9::16], strict=True)):
                variants.add((generation // 10, half & 0xFFF, 0 if half & 0x1FF in WITHOUT_TYPES else types))
            found.append(Kernel(path, info & 0xFFFFFF, generation, offset, size + len(data) // 50, frozenset(variants)))
    return found


def cover(candidates: list[Kernel], seen: set[Variant]) -> list[Kernel]:
    """Few and small kernels that have every variant between them."""
    chosen = []
    for kernel in sorted(candidates, key=lambda kernel: (kernel.cost, kernel.path.name)):
        if not kernel.variants <= seen:
            chosen.append(kernel)
            seen |= kernel.variants
    return chosen


def marked(cell: str, numbers: list[int], marks: str) -> frozenset[int]:
    return frozenset(numbers[found.start()] for found in re.finditer(f"[{marks}]", cell))


def column_numbers(rows: list[str]) -> list[int]:
    """From the rows of hundreds, tens and ones above the marks."""
    columns = ("".join(digits).strip(" #") for digits in zip(*rows, strict=True))
    return [int(digits) if digits.isdigit() else -1 for digits in columns]


def samples(kernel: Kernel) -> list[Sample]:
    command = ["nvdisasm", "-c", "-lrm", "narrow", "-fun", str(kernel.symbol), str(kernel.path)]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    sections = listing.split("\n//-----")
    sections = [section for section in sections if " .text." in section.partition("\n")[0]]
    if len(sections) != 1:
        return []
    rows = [(text, cells.split("|")) for text, _, cells in (line.partition("// |") for line in sections[0].split("\n"))]
    rows = [row for row in rows if len(row[1]) > 1]
    ones = next((index for index, (_, cells) in enumerate(rows) if "#" in cells[0]), None)
    if ones is None:
        return []
    titles = [title.strip() for title in rows[0][1]]
    numbers = [column_numbers([cells[at] for _, cells in rows[1 : ones + 1]]) for at in range(len(titles) - 1)]
    data = kernel.path.read_bytes()
    found = []
    kept = Counter[tuple[int, int]]()
    for text, cells in rows[ones + 1 :]:
        if not (line := re.match(r"\s*/\*([0-9a-f]+)\*/\s+(@\S+\s+)?(.*?)\s*;", text)):
            continue
        start = kernel.offset + int(line[1], 16)
        word = int.from_bytes(data[start : start + 16], "little")
        key = (word & 0xFFF, word >> 72 & 0xFFFFF)
        kept[key] += 1
        if kept[key] > MOST_SAMPLES:
            continue
        registers = {}
        for prefix, title in ("", "GPR"), ("u", "UGPR"):
            at = titles.index(title) if title in titles else None
            registers[prefix + "r"] = marked(cells[at], numbers[at], "vx") if at is not None else frozenset()
            registers[prefix + "w"] = marked(cells[at], numbers[at], "x^") if at is not None else frozenset()
        found.append(Sample(kernel.generation, word, line[3], registers))
    return found


def width(sample: Sample, kind: str, place: int) -> tuple[int, int]:
    """How many registers the field stands for, and how doubtful that is: other operands touch them, or share them."""
    first, used, starts = sample.field(kind, place), sample.registers[kind], sample.starts(kind)
    if first not in starts:
        return 0, 0
    end = first + 1
    while end in used and end not in starts:
        end += 1
    if kind.endswith("r") and any(sample.field(kind, other) == first for other in PLACES[kind][:3] if other != place):
        return end - first, 2
    return end - first, int(first - 1 in used or end in used)


def widths(group: list[Sample], kind: str, place: int) -> list[tuple[Sample, int]]:
    """For each spelling of the mnemonic, the least doubtful ones."""
    found = [(sample, *width(sample, kind, place)) for sample in group if not sample.is_zero(kind, place)]
    least: dict[str, int] = defaultdict(lambda: 2)
    for sample, count, doubt in found:
        if count:
            least[sample.text.split()[0]] = min(doubt, least[sample.text.split()[0]])
    return [(sample, count) for sample, count, doubt in found if doubt <= least[sample.text.split()[0]]]


def impurity(labels: Counter[str]) -> float:
    total = labels.total()
    return -sum(count * math.log(count / total) for count in labels.values())


def tree(labelled: dict[int, str], bits: list[int]) -> list[str]:
    """A label, or `?BIT` and then the trees for where that bit is clear and where it is set."""
    labels = Counter(labelled.values())
    best, least = None, impurity(labels) - 1e-6
    for bit in bits if len(labels) > 1 else []:
        ones = Counter(label for word, label in labelled.items() if word >> bit & 1)
        # A bit that tells only by chance should not win over an earlier one.
        if (left := impurity(ones) + impurity(labels - ones)) < least * (1 if best is None else 0.8) - 1e-6:
            best, least = bit, left
    if best is None:
        return [labels.most_common(1)[0][0]]
    sides = [{word: label for word, label in labelled.items() if word >> best & 1 == side} for side in (0, 1)]
    clear, filled = (tree(side, bits) for side in sides)
    return clear if clear == filled else [f"?{best}", *clear, *filled]


def learned(pairs: list[tuple[Sample, str]]) -> str:
    """The tree from the likely bits, or from more where those do not tell all labels apart."""
    is_wgmma = "GMMA" in pairs[0][0].text
    for bits in [WGMMA_BITS] if is_wgmma else [TELLING_BITS, TELLING_BITS + LOW_TELLING_BITS]:
        mask = sum(1 << bit for bit in bits)
        votes: dict[int, Counter[str]] = defaultdict(Counter)
        for sample, label in pairs:
            votes[sample.features() & mask][label] += 1
        wrong = sum(labels.total() - max(labels.values()) for labels in votes.values())
        if wrong * 50 <= len(pairs):
            break
    return ",".join(tree({word: labels.most_common(1)[0][0] for word, labels in votes.items()}, bits))


def active_places(group: list[Sample], kind: str) -> list[int]:
    """The fewest fields that begin every operand."""
    runs = [(sample, first) for sample in group for first in sample.starts(kind)]
    places: list[int] = []
    least = len(runs) // 5000
    while runs:
        hits = {place: sum(sample.field(kind, place) == first for sample, first in runs) for place in PLACES[kind]}
        best = max(hits, key=lambda place: hits[place])
        if hits[best] <= least:
            break
        places.append(best)
        runs = [(sample, first) for sample, first in runs if sample.field(kind, best) != first]
    return sorted(places)


def operands(group: list[Sample]) -> Iterator[str]:
    for kind in PLACES:
        places = active_places(group, kind)
        for place in places:
            per_column = kind in ("r", "w") and place in (16, 64) and group[0].text.startswith(("HGMMA", "QGMMA"))
            counts = widths(group, kind, place)
            pairs = [(each, str(count // (each.columns() if per_column else 1))) for each, count in counts]
            if pairs:
                yield f"{kind}{place}{'*' if per_column else ''}={learned(pairs)}"


def matrix_flops(sample: Sample) -> int | None:
    """For one warp, from the shape in the name. Four warps share a wgmma."""
    if shape := re.match(r"\w+MMA\S*?\.(\d+)x(\d+)x(\d+)", sample.text) or re.match(
        r"\w+MMA\S*?\.(16|8)(8)(\d+)", sample.text
    ):
        flops = 2 * math.prod(map(int, shape.groups()))
        if ".STEP" in sample.text:
            return None
        return flops // 4 // sample.columns() if "GMMA" in sample.text else flops
    return None


def row(mnemonic: str, group: list[Sample]) -> list[str]:
    items = [] if mnemonic in BY_CONVENTION else list(operands(group))
    if flops := [(sample, str(count)) for sample in group if (count := matrix_flops(sample))]:
        items.append(f"flops{'*' if mnemonic in ('HGMMA', 'QGMMA') else ''}={learned(flops)}")
    return items


def collect(folders: list[str]) -> list[Sample]:
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(cpu_count()) as pool:
        lines = families()
        with ThreadPoolExecutor(cpu_count()) as threads:
            compile_families(lines, Path(scratch), threads)
        own = [kernel for path in sorted(Path(scratch).glob("*.cubin")) for kernel in kernels(path)]
        paths = [path for folder in folders for path in sorted(Path(folder).glob("*.cubin"))]
        others = [kernel for found in pool.map(kernels, paths) for kernel in found]
        # Matrix shapes differ in more bits than a variant has.
        shapes = tuple(f"{index}-sm_{sm}" for index, line in enumerate(lines) if "mma" in line for sm in (80, 90, 120))
        chosen = [kernel for kernel in own if kernel.path.name.startswith(shapes)]
        chosen += cover(others, set())
        chosen += cover(own, {variant for kernel in chosen for variant in kernel.variants})
        print(f"reading {len(chosen)} of {len(own) + len(others)} kernels", file=sys.stderr)
        return [sample for found in pool.map(samples, chosen) for sample in found]


def is_marked(sample: Sample) -> bool:
    """nvdisasm's table has no column for the highest uniform registers."""
    return max(sample.named("ur"), default=0) < 64


def in_form(items: list[str], form: int) -> list[str]:
    """From the form with three registers to one in which b or c is a constant or a uniform register."""
    if form in (2, 3):
        return [item.replace("r32", "r64") for item in items if not item.startswith("r64")]
    others = [item for item in items if not item.startswith(("r32", "ur32"))]
    return others + [f"u{item}" for item in items if form == 6 and item.startswith("r32")]


def unseen_rows(rows: dict[tuple[int, str], list[str]]) -> Iterator[tuple[tuple[int, str], list[str]]]:
    """Of the opcodes that no sample has, where another form of theirs tells."""
    for (_, opcode), names in known_rows().items():
        for mnemonic in names.split(" "):
            plain = rows.get((opcode & 0x1FF | 0x200, mnemonic))
            if (opcode, mnemonic) in rows:
                continue
            if mnemonic in BY_CONVENTION:
                yield (opcode, mnemonic), []
            elif mnemonic == "LEPC":
                yield (opcode, mnemonic), ["w16=2"]
            elif plain and opcode >> 9 in range(2, 7) and mnemonic[0] != "U":
                has_c = any(item.startswith("r64") for item in plain)
                yield (opcode, mnemonic), in_form(plain, opcode >> 9 if has_c or opcode >> 9 == 6 else 4)


def write_table(all_samples: list[Sample]) -> None:
    groups: dict[tuple[int, str], list[Sample]] = defaultdict(list)
    for sample in filter(is_marked, all_samples):
        groups[sample.word & 0xFFF, re.split(r"[. ]", sample.text)[0]].append(sample)
    header = (
        "# Made by scripts/opcodes/nvidia_operands.py. Each row: an opcode, its mnemonic, and for each field that\n"
        "# is read (r) or written (w), or either as a uniform register (ur, uw), its first bit and its registers.\n"
        "# `?BIT,A,B` is A where that bit is clear, else B. Bit 128 is set from generation 8 on, 129 from 9 on.\n"
        "# A number after `*=` is for each eight columns of a wgmma.\n"
    )
    rows = {key: row(key[1], group) for key, group in groups.items()}
    rows |= dict(unseen_rows(rows))
    lines = (" ".join([f"{opcode:03x}", mnemonic, *items]) for (opcode, mnemonic), items in sorted(rows.items()))
    TABLE.write_text(header + "\n".join(lines) + "\n")


if __name__ == "__main__":
    write_table(collect(sys.argv[1:]))
