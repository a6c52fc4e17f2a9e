#!/usr/bin/env python3
"""Make assets/amd-opcodes.txt by probing LLVM 22's disassembler (Debian: libllvm22). It takes some minutes."""

import mmap
import os
import pickle
import re
import sys
import tempfile
import traceback
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from amd_encodings import Encoding, encodings
from amd_probe import Llvm, describe, listed

TABLE = Path(__file__).resolve().parent.parent.parent / "assets/amd-opcodes.txt"
# One of each instruction set. src/isa/amd/table.rs says which other processors each stands for.
PROCESSORS = """gfx900 gfx904 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1011 gfx1013 gfx1030
gfx1100 gfx1150 gfx1200 gfx1250 gfx1251"""
HEADER = """\
# Made by scripts/opcodes/amd.py; src/isa/amd/table.rs reads it. Sets of processors are masks over the P line.
# E encoding: processors, name, bytes, mask, values, opcode bits. I operand or modifier. S shape: its items.
# Any other line is a mnemonic's stem, then its rows: processors, encoding, opcode, shape, the mnemonic's ending.
"""
# The index of its encoding, its opcode, its mnemonic and its items.
Row = tuple[int, int, str, list[str]]


def rows_of(processor: str) -> list[Row]:
    """Some words crash LLVM, so a child does the work, and the next child is spared that word."""
    last, known = mmap.mmap(-1, 32), encodings(processor)
    llvm = Llvm(processor, last)
    counts = [min(each.limit, 1 << sum(bits for _, bits in each.opcode)) for each in known]
    opcodes = [(index, opcode) for index, count in enumerate(counts) for opcode in range(count)]
    answers: list[tuple[str, list[str]] | None] = []
    while len(answers) < len(opcodes):
        with tempfile.TemporaryFile(buffering=0) as file:
            if (child := os.fork()) == 0:
                try:
                    for index, opcode in opcodes[len(answers) :]:
                        pickle.dump(describe(llvm, known[index], opcode), file)
                except Exception:
                    print(processor, known[index].name, opcode, traceback.format_exc(), file=sys.stderr)
                    os._exit(1)
                os._exit(0)
            status = os.waitpid(child, 0)[1]
            if os.WIFEXITED(status) and os.WEXITSTATUS(status):
                raise RuntimeError(f"probing {processor} failed")
            llvm.crashing.add(last[:])

            end = file.tell()
            file.seek(0)
            while file.tell() < end:
                answers.append(pickle.load(file))
    return [(*key, *answer) for key, answer in zip(opcodes, answers, strict=True) if answer]


def encoding_line(encoding: Encoding) -> str:
    values = ",".join(f"{value:x}" for value in (encoding.value, encoding.other_value) if value is not None)
    opcode = listed(bit for shift, bits in encoding.opcode for bit in range(shift, shift + bits))
    return f"{encoding.name} {encoding.size} {encoding.mask:x} {values} {opcode}"


def table(processors: list[str], rows: list[list[Row]]) -> str:
    # The encodings of each processor keep their order, since the first that fits decodes a word.
    lines: list[str] = []
    for processor in processors:
        at = 0
        for line in map(encoding_line, encodings(processor)):
            if line not in lines[at:]:
                lines.insert(at, line)
            at = lines.index(line, at) + 1
    items: dict[str, int] = {}
    shapes: dict[str, int] = {}
    users = [0] * len(lines)
    stems: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for bit, (processor, own) in enumerate(zip(processors, rows, strict=True)):
        places = [-1]
        for line in map(encoding_line, encodings(processor)):
            places.append(lines.index(line, places[-1] + 1))
        for index, opcode, mnemonic, its_items in own:
            shape = " ".join(str(items.setdefault(item, len(items))) for item in its_items)
            stem, ending = re.findall(r"^(.*?)((?:_e32|_e64)?(?:_dpp|_sdwa)?|~.*)$", mnemonic)[0]
            users[places[index + 1]] |= 1 << bit
            stems[stem][f"{places[index + 1]},{opcode},{shapes.setdefault(shape, len(shapes))},{ending}"] |= 1 << bit
    return HEADER + "".join(
        f"{line}\n"
        for line in [
            f"P {' '.join(processors)}",
            *(f"E {mask:x} {line}" for mask, line in zip(users, lines, strict=True)),
            *(f"I {item}" for item in items),
            *(f"S {shape}".strip() for shape in shapes),
            *(" ".join([stem, *(f"{mask:x},{row}" for row, mask in stems[stem].items())]) for stem in sorted(stems)),
        ]
    )


def main() -> None:
    processors = sys.argv[1:] or PROCESSORS.split()
    with ProcessPoolExecutor() as pool:
        TABLE.write_text(table(processors, list(pool.map(rows_of, processors))))


if __name__ == "__main__":
    main()
