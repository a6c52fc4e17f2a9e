"""Finds out an opcode's operands and modifiers by showing LLVM's disassembler one word after another."""

import ctypes
import mmap
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from amd_encodings import Encoding, Field, generation_of, ones

LITERAL = 0x12345678
REGISTER = re.compile(r"\b([vsa])\[?(\d+)(?::(\d+)\])?")
# An operand that is not printed, and one that is printed as `off`.
ABSENT, OFF = -1, 0
# What an operand's constants look like: for 0.5 and 1/(2 pi), then for these literals.
LITERALS = [0x12345678, 0x3F000000, 0x3800, 0x3F00, 0xFFFF, 0xFFFFFFFF, 1, 0x3FE00000]


class Text(NamedTuple):
    mnemonic: str
    operands: list[str]
    modifiers: list[str]
    size: int
    is_sound: bool


class Llvm:
    """One processor's disassembler. `last` holds the word in hand, for whoever outlives a crash."""

    def __init__(self, processor: str, last: mmap.mmap) -> None:
        self.library, self.last, self.crashing = ctypes.CDLL("libLLVM.so.22.1"), last, set[bytes]()
        self.processor = processor
        for part in ("TargetInfo", "TargetMC", "Disassembler"):
            getattr(self.library, f"LLVMInitializeAMDGPU{part}")()
        create = self.library.LLVMCreateDisasmCPUFeatures
        create.restype = ctypes.c_void_p
        true16 = "+real-true16," if generation_of(processor) >= 11 else ""
        sizes = (32, 64) if generation_of(processor) >= 10 and not processor.startswith("gfx125") else (0, 0)
        features = [f"{true16}+wavefrontsize{size}" if size else true16.rstrip(",") for size in sizes]
        triple = b"amdgcn-amd-amdhsa"
        self.contexts = [
            ctypes.c_void_p(create(triple, processor.encode(), each.encode(), None, 0, None, None)) for each in features
        ]
        self.buffer = ctypes.create_string_buffer(512)

    def disassemble(self, data: bytes, wave64: bool) -> tuple[str, int]:
        if data in self.crashing:
            return "", 0
        self.last[:32] = data
        size = self.library.LLVMDisasmInstruction(self.contexts[wave64], data, 32, 0, self.buffer, 512)
        return self.buffer.value.decode(errors="replace").strip(), size


def spread(value: int, bits: Iterable[int]) -> int:
    return sum((value >> at & 1) << bit for at, bit in enumerate(bits))


def listed(bits: Iterable[int]) -> str:
    """As in 0-7,14."""
    runs = [[bit for _, bit in run] for _, run in groupby(enumerate(bits), lambda each: each[1] - each[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def width_of(operand: str) -> int:
    found = REGISTER.search(operand)
    return int(found[3] or found[2]) - int(found[2]) + 1 if found else OFF


@dataclass
class Operand:
    text: str
    source: Field | None
    settings: dict[str, str] = field(default_factory=dict)
    # The bits that change its width.
    depends_on: set[int] = field(default_factory=set)
    item: str = ""


class Probe:
    """One opcode of one encoding."""

    def __init__(self, llvm: Llvm, encoding: Encoding, opcode: int, wave64: bool = False) -> None:
        self.wave64 = wave64
        self.llvm, self.encoding, self.mnemonic, self.has_gap = llvm, encoding, "", False
        opcode_bits = [bit for shift, bits in encoding.opcode for bit in range(shift, shift + bits)]
        self.word = encoding.value | spread(opcode, opcode_bits)
        self.fixed = encoding.mask | spread(-1, opcode_bits)
        self.fixed |= sum(ones(shift, bits) for name, shift, bits in encoding.special if name != "fi")
        if encoding.name.startswith("dual"):
            self.fixed |= ones(12, 12) if encoding.size == 12 else ones(17, 9) | 1 << 56
        # Each field gets a register of its own, by which it is found in the text.
        ordered = sorted(encoding.fields, key=lambda each: each.holds != "s")
        self.numbers = {each: 8 * (at + 1) for at, each in enumerate(ordered) if each.holds != "n"}
        self.fields = {number: each for each, number in self.numbers.items()}

    def read(self, word: int, literal: int = LITERAL, wave64: bool = False) -> Text | None:
        size, name = self.encoding.size, self.encoding.name
        # LLVM aborts on SDWA's reserved selector, and recovering from that is slow.
        if "sdwa" in name and any(word >> shift & 7 == 7 for shift in (48, 56, 48 if "vopc" in name else 40)):
            return None
        text, length = self.llvm.disassemble((word | literal << 8 * size).to_bytes(32, "little"), wave64 or self.wave64)
        if length < size or "DP ALU" in text:
            return None
        if name.startswith("dual"):
            text = text.split(" :: ")[-1 if name.endswith("y") else 0]
        is_sound = "/*" not in text and "invalid" not in text.lower()
        text = re.sub(r"/\*.*?\*/", "", text).strip()
        mnemonic, _, rest = text.replace(" ", "~", name.startswith("export")).partition(" ")
        if self.mnemonic and mnemonic != self.mnemonic:
            return None
        if name == "sopp":
            return Text(mnemonic, [rest] if rest else [], [], length, is_sound)
        words = re.findall(r"(?:\w+\([^()]*\)|\S)+", rest)
        count = next((at + 1 for at, each in enumerate(words) if not each.endswith(",")), 0)
        count -= count == 1 and re.match(r"\w+:|gds|glc|lds|dlc|slc|nt|nv|sc\d", words[0]) is not None
        operands = [each.rstrip(",") for each in words[:count]]
        operands = [re.sub(r"^\[|(?<=\])\]$|^(v\d+)\]$", r"\1", each) for each in operands]
        # LLVM puts a second space after some mnemonics.
        self.has_gap |= rest.startswith(" ")
        return Text(mnemonic, operands, words[count:], length, is_sound)

    def field_in(self, operand: str) -> Field | None:
        found = REGISTER.search(operand)
        return self.fields.get(int(found[2]) & ~1) if found else None

    def score(self, word: int) -> tuple[int, bool]:
        text = self.read(word)
        return (len({self.field_in(each) for each in text.operands} - {None}), text.is_sound) if text else (-1, False)

    def with_register(self, word: int, source: Field, kind: str) -> int:
        value = self.numbers[source] // source.scale + (256 if kind == "v" and source.bits == 9 else 0)
        return word & ~source.mask | value << source.shift

    def with_registers(self, word: int, fields: Iterable[Field]) -> int:
        for each in fields:
            word = self.with_register(word, each, each.holds[0])
        return word

    def free_bits(self, taken: Iterable[Field]) -> list[int]:
        mask = self.fixed
        for each in taken:
            mask |= each.mask
        return [bit for bit in range(8 * self.encoding.size) if not mask >> bit & 1]

    def find_word(self) -> bool:
        """Settles on the word that LLVM prints the most operands for."""
        sources = [each for each in self.numbers if each.bits == 9 and each.name.startswith("src")]
        seeds = [sources[:count] for count in range(len(sources) + 1)]
        seeds.append([each for each in self.numbers if each.holds == "s"])
        words = (self.with_registers(self.word | base, seed) for base in self.encoding.bases for seed in seeds)
        word = next((word for word in words if self.read(word)), None)
        if word is None or not (text := self.read(word)):
            return False
        if re.search("mfma|wmma.*f8f6f4", text.mnemonic) and self.encoding.name == "vop3p":
            # Here the bits that pick high halves turn sources into accumulators, or give their format.
            word &= ~(3 << 59 | 1 << 14)
        marker = {"dpp": "row_mask", "dpp8": "dpp8", "sdwa": "_sel"}.get([*self.encoding.name.split("_"), ""][1])
        if marker and not any(marker in each for each in text.modifiers):
            return False
        self.mnemonic = text.mnemonic
        if self.encoding.channels and "atomic" in self.mnemonic:
            # With a mask that makes no sense, LLVM ignores the dimensions too.
            mask_at = self.encoding.channels[0]
            word = word & ~ones(mask_at, 4) | (3 if "cmpswap" in self.mnemonic else 1) << mask_at
        has_modes = self.encoding.name.split("_")[0] in ("flat", "buffer", "typed", "image", "sample")
        for _ in range(3 if has_modes else 1):
            for each in self.numbers:
                choices = [self.with_register(word, each, kind) for kind in each.holds]
                best = max(choices, key=self.score)
                if self.score(best) > self.score(word) or (has_modes and self.score(best) == self.score(word)):
                    word = best
            if self.encoding.dimensions:
                cleared = word & ~spread(-1, self.encoding.dimensions)
                word = max(
                    [word, *(cleared | spread(dim, self.encoding.dimensions) for dim in range(8))], key=self.score
                )
            for bit in self.free_bits(self.encoding.fields) if has_modes else []:
                # An address or a result that a bit turns on may have to be zero while it is off.
                flipped = word ^ 1 << bit
                if self.read(flipped):
                    word = max(word, flipped, self.with_registers(flipped, self.numbers), key=self.score)
        self.word = word
        return True

    def describe(self) -> tuple[str, list[str]] | None:
        """The mnemonic, and the table's item for each operand and modifier."""
        if not self.find_word() or not (text := self.read(self.word)):
            return None
        self.text, self.operands = text, [Operand(each, self.field_in(each)) for each in text.operands]
        if self.encoding.name == "sopp":
            return self.mnemonic, [item for item in [self.number(self.encoding.fields[0], 0)] if item]
        self.find_numbers()
        groups = self.find_modifier_bits()
        modifiers = self.modifiers(groups)
        for operand in self.operands:
            if self.encoding.channels and operand.source and operand.source.name.startswith("vaddr"):
                operand.depends_on |= {*self.bits_of.get("dim", []), *self.bits_of.get("a16", [])}
            operand.depends_on |= {bit for bits in groups if operand.depends_on & set(bits) for bit in bits}
        items = [operand.item or self.register(at, operand) for at, operand in enumerate(self.operands)]
        return self.mnemonic, ["gap"] * self.has_gap + items + modifiers

    def changed_operand(self, other: Text | None) -> int | None:
        if other and len(other.operands) == len(self.text.operands):
            return next((at for at, each in enumerate(other.operands) if each != self.text.operands[at]), None)
        return None

    def find_numbers(self) -> None:
        """The operands that are no registers."""
        for each in self.encoding.fields:
            if all(operand.source != each for operand in self.operands):
                flips = (self.changed_operand(self.read(self.word ^ 1 << each.shift + bit)) for bit in (0, 1))
                at = next((at for at in flips if at is not None and not self.operands[at].source), None)
                if at is not None:
                    each = Field(each.name, each.shift, 8) if each.bits == 9 else each
                    self.operands[at].source, self.operands[at].item = each, self.number(each, at)
        if (at := self.changed_operand(self.read(self.word, LITERAL + 1))) is not None:
            is_hex = (one := self.read(self.word, 1)) and "0x" in one.operands[at]
            kind = "double" if self.text.size - self.encoding.size == 8 else "hex" if is_hex else "constant"
            self.operands[at].item = f"literal {kind}"
        wide = self.read(self.word, wave64=True)
        for at, operand in enumerate(self.operands):
            if not operand.source and not operand.item:
                is_mask = operand.text in ("vcc", "vcc_lo") and (operand.text == "vcc" or wide != self.text)
                is_mask |= operand.text == "vcc_lo"
                operand.item = "vcc" if is_mask else f"operand bits= {operand.text}"
            elif wide and len(wide.operands) > at and width_of(wide.operands[at]) != width_of(operand.text):
                operand.settings["wave64"] = str(width_of(wide.operands[at]))

    def number(self, source: Field, at: int) -> str:
        def shown(value: int) -> str:
            text = self.read(self.word & ~source.mask | value << source.shift)
            return text.operands[at] if text and at < len(text.operands) else ""

        place, top = f"bits={listed(range(source.shift, source.shift + source.bits))}", (1 << source.bits) - 1
        samples = [0, 1, 10, 64, 65, top >> 1, top >> 1 ^ top, top - 15, top]
        printed = [shown(value) for value in samples]
        if not any(printed):
            return ""
        if "hwreg" in printed[1]:
            names = [re.split("[(,)]", shown(0xF800 | value))[1] for value in range(64)]
            return f"hwreg {place} {'|'.join('' if name.isdigit() else name for name in names)}"
        if "sendmsg" in printed[1] or "sendmsg" in shown(128):
            messages = (f"{value}={shown(value)}" for value in range(min(top + 1, 1024)) if "MSG_" in shown(value))
            return f"sendmsg {place} {'|'.join(messages)}"
        if re.match("s_c?branch|s_call", self.mnemonic) or "subvector_loop" in self.mnemonic:
            return f"branch {place}"
        for style, sign in [("waitcnt", "vmcnt"), ("delay", "instid"), ("depctr", "depctr"), ("version", "UC_")]:
            if any(sign in each for each in [*printed, shown(4), shown(0xFF9E)]):
                return f"{style} {place}"
        for style in ("decimal", "hex", "signed", "signed-hex", "small", "small-signed", "optional"):
            if all(
                text in ("", "null") or text == spell(style, value, source.bits)
                for value, text in zip(samples, printed, strict=True)
            ):
                return f"number {place} {'optional' if not printed[0] and style == 'decimal' else style}"
        bits = min(source.bits, 8)
        return (
            f"operand bits={listed(range(source.shift, source.shift + bits))} {'|'.join(map(shown, range(1 << bits)))}"
        )

    def align(self, text: Text) -> list[int]:
        """The width that each of our operands has in another text."""
        rest, widths = list(text.operands), []
        for at, operand in enumerate(self.operands):
            later = {each.source for each in self.operands[at + 1 :]} - {None, operand.source}
            is_there = bool(rest) and self.field_in(rest[0]) not in later
            if is_there and not self.field_in(rest[0]) and operand.source and not operand.item:
                is_there = rest[0] == "off" and (operand.source.name != "vdst" and operand.source.name != "data")
            widths.append(width_of(rest.pop(0)) if is_there else ABSENT)
        return widths

    def flipped(self, word: int) -> Text | None:
        """Where LLVM wants the fields of absent operands to be zero, it gets that."""
        clearable = [each for each in self.numbers if each.name in ("vdst", "data") or each.name.startswith("vaddr")]
        words = [word, *(word & ~each.mask for each in clearable)]
        texts = (self.read(each) for each in words[: 1 if self.encoding.name.startswith("vop") else None])
        return next((text for text in texts if text), None)

    def find_modifier_bits(self) -> list[list[int]]:
        """Flips each bit that no operand has. Returns those that change the modifiers, grouped by modifier."""
        groups: list[tuple[set[str], list[int]]] = []
        own = self.align(self.text)
        for bit in self.free_bits(operand.source for operand in self.operands if operand.source):
            if not (text := self.flipped(self.word ^ 1 << bit)) or text.size != self.text.size:
                continue
            for operand, before, after in zip(self.operands, own, self.align(text), strict=True):
                operand.depends_on |= {bit} if before != after and not operand.item else set()
            if len(text.operands) == len(self.operands):
                for operand, spelled in zip(self.operands, text.operands, strict=True):
                    if not operand.item and (effect := effect_on(operand.text, spelled)):
                        operand.settings[effect] = str(bit)
            # How a cache hint is spelled depends on its scope.
            names = {
                each.split(":")[0].replace("scope", "th") for each in set(text.modifiers) ^ set(self.text.modifiers)
            }
            if names:
                joined = [group for group in groups if group[0] & names]
                groups = [group for group in groups if group not in joined]
                groups.append(
                    (names.union(*(group[0] for group in joined)), [*(b for group in joined for b in group[1]), bit])
                )
        self.bits_of = {name: bits for names, bits in groups for name in names}
        return [sorted(bits) for _, bits in groups]

    def modifiers(self, groups: list[list[int]]) -> list[str]:
        found: list[tuple[str, str]] = []
        constant, everything = list(self.text.modifiers), self.word
        for bits in groups:
            cleared = self.word & ~spread(-1, bits)
            values = range(1 << len(bits)) if len(bits) <= 8 else [0, *(1 << at for at in range(len(bits)))]
            texts = {value: self.flipped(cleared | spread(value, bits)) for value in values}
            tails = {value: text.modifiers for value, text in texts.items() if text}
            common = set.intersection(*map(set, tails.values()))
            spelled = {value: " ".join(each for each in tail if each not in common) for value, tail in tails.items()}
            constant = [each for each in constant if each in common]
            # With every modifier in one word, the order shows.
            sample = ""
            for value in (value for value in spelled if spelled[value] and not sample):
                candidate = everything & ~spread(-1, bits) | spread(value, bits)
                if (text := self.read(candidate)) and spelled[value].split()[0] in text.modifiers:
                    everything, sample = candidate, spelled[value].split()[0]
            found.append((modifier_item(bits, spelled), sample))
        for name, shift, length in self.encoding.special:
            sample = next(
                each
                for each in self.text.modifiers
                if each.startswith(("quad_perm", "row_newbcast", "row_share", "dpp8"))
            )
            constant = [each for each in constant if each != sample]
            place = f"bits={listed(range(shift, shift + length))}"
            found.append((f"modifier {place} |fi:1", "") if name == "fi" else (f"{name} {place}", sample))
        found += [(f"modifier bits= {each}", each) for each in constant]
        order = text.modifiers if (text := self.read(everything)) else []
        return [item for item, sample in sorted(found, key=lambda each: [*order, each[1]].index(each[1]))]

    def register(self, at: int, operand: Operand) -> str:
        source, settings, found = operand.source, operand.settings, REGISTER.search(operand.text)
        assert source and found
        bits, widths = sorted(operand.depends_on), [width_of(operand.text)]
        if self.encoding.channels and source.name == "data" and "bvh" not in self.mnemonic:
            mask_at, *flags = self.encoding.channels
            settings["by"], widths = listed([*range(mask_at, mask_at + 4), *flags]), []
            has_four = "gather4" in self.mnemonic or (
                "msaa" in self.mnemonic and generation_of(self.llvm.processor) > 10
            )
            for value in range(64):
                channels = 4 if has_four else max((value & 15).bit_count(), 1)
                width = ((channels + 1) // 2 if value & 16 else channels) + (value >> 5 & ("tfe" in self.bits_of))
                # An atomic has few widths, and LLVM keeps the usual one for a mask that asks for another.
                if "atomic" in self.mnemonic:
                    by = [*range(mask_at, mask_at + 4), *flags]
                    text = self.read(self.word & ~spread(-1, by) | spread(value, by))
                    width = self.align(text)[at] if text else width
                widths.append(width)
        elif bits:
            texts = (
                self.flipped(self.word & ~spread(-1, bits) | spread(value, bits)) for value in range(1 << len(bits))
            )
            widths = [self.align(text)[at] if text else widths[0] for text in texts]
            settings["by"] = listed(bits)
        role = "dst" if source.name in ("vdst", "sdst") else "data" if source.name == "data" else "src"
        role = "address" if source.name[:-1] == "vaddr" else role
        file = found[1] if source.bits < 9 else "any" if found[1] != "a" else "any-a"
        settings = {"at": f"{source.shift},{source.bits},{source.scale}", "file": file, "role": role, **settings}
        if source.slot is not None:
            # With a literal in the middle, the second field holds the third source.
            is_third = source.name == "src1" and re.search("(fma|mad)mk", self.mnemonic)
            settings["slot"] = "2" if is_third else str(source.slot)
        if operand.text.rstrip("|)").endswith(".l"):
            high = self.read(self.word | 128 << source.shift)
            is_own_bit = "half" not in settings and high and high.operands[at].endswith(".h")
            settings["half"] = settings.get("half", "top" if is_own_bit else "low")
        if source.bits == 9 or (found[1] == "s" and source.bits == 8 and role == "src") or "scalar" in settings:
            spelled = self.constants(at, source, settings)
            settings |= {"constants": kind} if (kind := constant_type(spelled)) else {}
            settings |= {"literal": "yes"} if kind and spelled[2] and "dpp" not in self.encoding.name else {}
        settings["width"] = ",".join(map(str, widths))
        return " ".join(["register", *(f"{key}={value}" for key, value in settings.items())])

    def constants(self, at: int, source: Field, settings: dict[str, str]) -> list[str]:
        word = self.word & ~source.mask | (1 << int(settings["scalar"]) if "scalar" in settings else 0)
        texts = [self.read(word | value << source.shift) for value in (240, 248)]
        # Before gfx10 the long encodings take no literal, and LLVM crashes on one.
        takes_literal = self.encoding.size == 4 or not self.llvm.processor.startswith("gfx9")
        texts += [self.read(word | 255 << source.shift, each) if takes_literal else None for each in LITERALS]
        return [text.operands[at] if text and text.is_sound else "" for text in texts]


def describe(llvm: Llvm, encoding: Encoding, opcode: int) -> tuple[str, list[str]] | None:
    """A modifier that depends on the size of the wave has an item for each."""
    usual = Probe(llvm, encoding, opcode).describe()
    if not usual or encoding.name != "vop3p" or not (wide := Probe(llvm, encoding, opcode, True).describe()):
        return usual
    mnemonic, items = usual
    only_wide = [f"wave64 {item}" for item in wide[1] if item.startswith("modifier") and item not in items]
    marked = []
    for item in items:
        if item.startswith("modifier"):
            marked += [*only_wide, item if item in wide[1] else f"wave32 {item}"]
            only_wide = []
        else:
            marked.append(item)
    return mnemonic, marked + only_wide


def constant_type(spelled: list[str]) -> str:
    """By how 0.5, 1/(2 pi) and each of LITERALS are spelled. `lit` marks what could have been inline."""
    one_half, inverse, cut, single, half, brain, low_ones, _, _, double = spelled
    signs = {
        "": one_half not in ("0.5", "0x3800", "0x3f000000"),
        "raw": one_half == "0x3f000000",
        "i16": one_half == "0x3800",
        "f64": double == "0.5",
        "i64": len(inverse) > 10,
        "f16": cut == "0x5678",
        "bf16": "lit" in low_ones and "lit" in brain,
        "mixed-f16": "lit" in low_ones,
        "v2f16": "lit" in half,
        "v2bf16": "lit" in brain,
        "v2int": single == "0x3f000000",
    }
    return next((name for name, holds in signs.items() if holds), "b32")


def effect_on(before: str, after: str) -> str | None:
    effects = {f"-{before}": "neg", f"|{before}|": "abs", f"sext({before})": "sext", before.replace(".l", ".h"): "half"}
    effects |= {"a" + before[1:]: "acc", "s" + before[1:]: "scalar"} if before[0] == "v" else {}
    return effects.get(after) if after != before else None


def spell(style: str, value: int, bits: int) -> str:
    signed = value - (value >> bits - 1 << bits)
    return {
        "hex": hex(value),
        "signed": str(signed),
        "signed-hex": hex(signed),
        "small": str(value) if value <= 64 else hex(value),
        "small-signed": str(signed) if -16 <= signed <= 64 else hex(value),
    }.get(style, str(value))


def modifier_item(bits: list[int], spelled: dict[int, str]) -> str:
    place, first, last = f"bits={listed(bits)}", spelled.get(1, ""), spelled.get(1 << len(bits) - 1, "")
    if "swizzle" in first:
        return f"swizzle {place}"
    if first.startswith("offset") and len(bits) >= 8:
        style = ("signed" if "-" in last else "decimal") if "0x" not in last else "signed-hex" if "-" in last else "hex"
        return f"offset {place} {first.split(':')[0]} {style}{' always' if spelled.get(0) else ''}"
    if len(bits) > 8:
        raise ValueError(f"{first} has too many bits to list: {bits}")
    return f"modifier {place} {'|'.join(spelled.get(value, '') for value in range(1 << len(bits)))}"
