"""The encodings of AMD's instructions: how each is recognised, and where its opcode and operands lie."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Field:
    """Bits that may hold an operand."""

    name: str
    shift: int
    bits: int
    # Register numbers are the field's value times this.
    scale: int = 1
    # What it may hold: v a vector register, s a scalar register, n a number.
    holds: str = "vs"
    # Which pair of bits in `s_set_vgpr_msb` extends it.
    slot: int | None = None

    @property
    def mask(self) -> int:
        return ones(self.shift, self.bits)


@dataclass(frozen=True)
class Encoding:
    name: str
    size: int
    mask: int
    value: int
    # Pairs of shift and length, the low bits first.
    opcode: tuple[tuple[int, int], ...]
    fields: tuple[Field, ...]
    # Bits that some opcodes insist on, tried in turn.
    bases: tuple[int, ...] = (0,)
    # Opcodes from here on belong to another encoding.
    limit: int = 1 << 16
    # A second value that selects it.
    other_value: int | None = None
    # Modifiers that the disassembler spells by hand, with their bits.
    special: tuple[tuple[str, int, int], ...] = field(default=())

    # Of an image: where dmask, d16 and tfe lie, which give the width of its data.
    channels: tuple[int, int, int] | None = None
    # The bits that give the number of its coordinates, where there are several fields for them.
    dimensions: tuple[int, ...] = ()

    def where(self, name: str, shift: int, bits: int, value: int, without: str = "") -> "Encoding":
        """The form that it takes when some bits have one value."""
        fields = tuple(each for each in self.fields if each.name != without)
        mask, value = self.mask | ones(shift, bits), self.value | value << shift
        return replace(self, name=f"{self.name}_{name}", mask=mask, value=value, fields=fields)


def ones(shift: int, bits: int) -> int:
    return (1 << bits) - 1 << shift


def encoding(name: str, size: int, prefix: str, opcode: list[tuple[int, int]], fields: list[Field]) -> Encoding:
    shift = 32 - len(prefix)
    return Encoding(name, size, ones(shift, len(prefix)), int(prefix, 2) << shift, tuple(opcode), tuple(fields))


def vector(name: str, shift: int, slot: int | None = None) -> Field:
    return Field(name, shift, 8, holds="v", slot=slot)


def scalar(name: str, shift: int, bits: int = 7, scale: int = 1) -> Field:
    return Field(name, shift, bits, scale, "s")


def number(name: str, shift: int, bits: int) -> Field:
    return Field(name, shift, bits, holds="n")


def sources(at: int) -> list[Field]:
    return [Field(f"src{slot}", at + 9 * slot, 9, slot=slot) for slot in range(3)]


def scalar_encodings(generation: int) -> list[Encoding]:
    sdst, src0, src1, simm = scalar("sdst", 16), scalar("src0", 0, 8), scalar("src1", 8, 8), number("simm", 0, 16)
    found = [
        encoding("sop1", 4, "101111101", [(8, 8)], [sdst, src0]),
        encoding("sopc", 4, "101111110", [(16, 7)], [src0, src1]),
        encoding("sopp", 4, "101111111", [(16, 7)], [simm]),
        replace(encoding("sopk", 4, "1011", [(23, 5)], [sdst, simm]), limit=29),
        replace(encoding("sop2", 4, "10", [(23, 7)], [sdst, src0, src1]), limit=96),
    ]
    offset_bits = 24 if generation >= 12 else 21
    fields = [scalar("data", 6), scalar("base", 0, 6, 2), scalar("soffset", 57), number("offset", 32, offset_bits)]
    smem = encoding(
        "smem", 8, "110000" if generation == 9 else "111101", [(13, 6) if generation >= 12 else (18, 8)], fields
    )
    if generation == 9:
        immediate, register = smem.where("imm", 17, 1, 1), smem.where("reg", 17, 1, 0, "offset")
        plain = replace(register.where("plain", 14, 1, 0), fields=(*fields[:2], scalar("soffset", 32)))
        return [
            *found,
            immediate.where("alone", 14, 1, 0, "soffset"),
            immediate.where("both", 14, 1, 1),
            plain,
            replace(register.where("again", 14, 1, 1), fields=tuple(fields[:3])),
        ]
    no_register = smem.where("imm", 57, 7, 125 if generation == 10 else 124, "soffset")
    forms = [
        no_register.where("zero", 32, offset_bits, 0, "offset"),
        no_register,
        smem.where("reg", 32, offset_bits, 0, "offset"),
    ]
    return [*found, *forms, smem]


def with_dpp(plain: Encoding, source_at: int, generation: int) -> list[Encoding]:
    """A marker in place of the first source adds a word, which has the real one."""
    at = 8 * plain.size
    fields = tuple(vector("src0", at, 0) if each.name == "src0" else each for each in plain.fields)
    longer = replace(plain, size=plain.size + 4, fields=fields)
    dpp = replace(longer.where("dpp", source_at, 9, 250), special=(("dpp", at + 8, 9),))
    # 64-bit operations take only the broadcast within a row.
    dpp = replace(dpp, bases=tuple(base | control << at + 8 for control in (0, 0x151) for base in plain.bases))
    dpp8 = replace(longer.where("dpp8", source_at, 9, 233), special=(("dpp8", at + 8, 24), ("fi", source_at + 1, 1)))
    return [dpp, replace(dpp8, other_value=dpp8.value ^ 3 << source_at)] if generation >= 10 else [dpp]


def with_sdwa(plain: Encoding) -> list[Encoding]:
    fields = tuple(vector("src0", 32) if each.name == "src0" else each for each in plain.fields)
    sdwa = replace(plain, size=8, fields=fields).where("sdwa", 0, 9, 249)
    if plain.name != "vopc":
        # Some conversions have no selector for their destination, and insist on DWORD in its place.
        return [replace(sdwa, bases=(0, 6 << 40, 6 << 40 | 2 << 43))]
    return [replace(sdwa.where("sdst", 47, 1, 1), fields=(*fields, scalar("sdst", 40))), sdwa.where("vcc", 47, 1, 0)]


def vector_encodings(generation: int, name: str) -> list[Encoding]:
    src0, src1, vdst = Field("src0", 0, 9, slot=0), vector("src1", 9, 1), Field("vdst", 17, 8, slot=3)
    found = []
    for short in [
        encoding("vop1", 4, "0111111", [(9, 8)], [vdst, src0]),
        encoding("vopc", 4, "0111110", [(17, 8)], [src0, src1]),
        replace(encoding("vop2", 4, "0", [(25, 6)], [vdst, src0, src1]), limit=62),
    ]:
        found += [*with_dpp(short, 0, generation), *(with_sdwa(short) if generation <= 10 else []), short]

    fields, high_halves = [Field("vdst", 0, 8, slot=3), *sources(32)], 1 << 14 | 3 << 59
    packed = encoding("vop3p", 8, *(("110100111", [(16, 7)]) if generation == 9 else ("11001100", [(16, 8)])), fields)
    # An instruction that only loads scales names a vector register as its third source.
    packed = replace(packed, bases=(high_halves, 0, 1 << 14, 3 << 59, 1 << 58))
    # An instruction that loads the scales, and the matrix instruction that takes them, count as one.
    scaled_fields = (Field("vdst", 64, 8, slot=3), *sources(96), Field("scale0", 32, 9), Field("scale1", 41, 9))
    scaled_bases = tuple(unused | second << 64 for unused in (0, 1 << 58) for second in (1 << 11, 0, high_halves))
    for opcode in {"gfx950": [0x2C], "gfx1250": [0x35, 0x3A], "gfx1251": [0x35, 0x3A]}.get(name, []):
        mask, value = ones(16, 16) | packed.mask << 64, packed.value | opcode << 16 | packed.value << 64
        found.append(Encoding("scaled", 16, mask, value, ((80, packed.opcode[0][1]),), scaled_fields, scaled_bases))

    long = encoding("vop3", 8, "110100" if generation == 9 else "110101", [(16, 10)], [*fields, scalar("sdst", 8)])
    long = replace(long, bases=(0, 126), limit=0x380 if generation == 9 else 1 << 10)
    for each in (packed, long):
        found += [*(with_dpp(each, 32, generation) if generation >= 11 else []), each]
    return found


def dual_encodings(name: str) -> list[Encoding]:
    """Each half has rows of its own. Opcode 8 is the move, which can stand beside any other."""
    x = [vector("vdst", 56, 3), Field("src0", 0, 9, slot=0), vector("src1", 9, 1)]
    y = [Field("vdst", 49, 7, 2, "v", 3), Field("src0", 32, 9, slot=0), vector("src1", 41, 1)]
    found = [
        replace(encoding("dual_x", 8, "110010", [(22, 4)], x), bases=(8 << 17,)),
        replace(encoding("dual_y", 8, "110010", [(17, 5)], y), bases=(8 << 22 | 1 << 56,)),
    ]
    if name.startswith("gfx125"):
        x = [vector("vdst", 64, 3), Field("src0", 0, 9, slot=0), vector("src1", 48, 1), Field("src2", 56, 8, slot=2)]
        y = [vector("vdst", 88, 3), Field("src0", 32, 9, slot=0), vector("src1", 72, 1), Field("src2", 80, 8, slot=2)]
        found += [
            replace(encoding("dual3_x", 12, "11001111", [(18, 6)], x), bases=(8 << 12,)),
            replace(encoding("dual3_y", 12, "11001111", [(12, 6)], y), bases=(8 << 18,)),
        ]
    return found


def memory_encodings(generation: int, name: str) -> list[Encoding]:
    fields = [vector("vaddr", 32, 0), vector("src1", 40, 1), vector("src2", 48, 2), vector("vdst", 56, 3)]
    ds = encoding("ds", 8, "110110", [(17 if generation == 9 else 18, 8)], fields)
    ds = replace(ds, bases=(0, 1 << (16 if generation == 9 else 17)))
    if generation >= 12:
        fields = [scalar("saddr", 0), vector("vdst", 32, 3), vector("src1", 55, 1), vector("vaddr", 64, 0)]
        flat = encoding("flat", 12, "111011", [(14, 8), (24, 2)], fields)
        fields = [scalar("soffset", 0), vector("data", 32, 3), scalar("rsrc", 41), vector("vaddr", 64, 0)]
        buffer = replace(encoding("buffer", 12, "110001", [(14, 8)], fields), bases=(1 << 55, 0))
        return [ds, flat.where("off", 0, 7, 124, "saddr"), flat, buffer]

    fields = [vector("vaddr", 32), vector("src1", 40), scalar("saddr", 48), vector("vdst", 56)]
    flat = encoding("flat", 8, "110111", [(18, 7), (16 if generation == 11 else 14, 2)], fields)
    no_base = {9: [127], 10: [125, 127] if name >= "gfx1030" else [125], 11: [124]}[generation]
    without_base = [flat.where(f"off{value}", 48, 7, value, "saddr") for value in no_base]
    fields = [vector("vaddr", 32), vector("data", 40), scalar("rsrc", 48, 5, 4), scalar("soffset", 56, 8)]
    buffer = replace(encoding("buffer", 8, "111000", [(18, 7 if generation == 9 else 8)], fields), bases=(0, 1 << 16))
    typed = encoding("typed_buffer", 8, "111010", [(16, 3), (53, 1)] if generation == 10 else [(15, 4)], fields)
    return [ds, *without_base, replace(flat, bases=(0, 1 << 13)), buffer, typed]


def image_encodings(generation: int, name: str) -> list[Encoding]:
    def addresses(at: int, count: int) -> list[Field]:
        return [vector(f"vaddr{index + 1}", at + 8 * index) for index in range(count)]

    if generation >= 12:
        fields = [scalar("rsrc", 41), vector("data", 32), vector("vaddr0", 64), *addresses(72, 3)]
        bases = (15 << 22, 1 << 22, 3 << 22, 15 << 22 | 1 << 4)
        image = replace(
            encoding("image", 12, "110100", [(14, 8)], [*fields, vector("vaddr4", 56)]),
            bases=bases,
            channels=(22, 5, 55),
        )
        if name.startswith("gfx125"):
            groups = tuple(scalar(f"src{index}", 64 + 8 * index, 8) for index in range(4))
            tensor = replace(image, name="tensor", fields=groups, bases=(1 | 1 << 22 | 124 << 56,), channels=None)
            return [replace(tensor.where("two", 80, 16, 0x7C7C), fields=groups[:2]), tensor]
        return [
            image,
            replace(
                encoding("sample", 12, "111001", [(14, 8)], [scalar("sampler", 55), *fields]),
                bases=bases,
                channels=(22, 5, 3),
            ),
        ]

    sampler = scalar("sampler", 58 if generation == 11 else 53, 5, 4)
    fields = [scalar("rsrc", 48, 5, 4), sampler, vector("data", 40), vector("vaddr0", 32)]
    image = encoding("image", 8, "111100", [(18, 8)] if generation == 11 else [(18, 7), (0, 1)], fields)
    # A ray with 16-bit directions has fewer addresses, so some lengths exist only with a16.
    ray, a16 = 15 << 8 | 1 << 15 | 1 << (7 if generation == 11 else 12), 1 << (16 if generation == 11 else 62)
    image = replace(image, bases=(15 << 8, 1 << 8, 3 << 8, ray, ray | a16))
    image = replace(image, channels=(8, 17, 53) if generation == 11 else (8, 63, 16))
    if generation == 9:
        return [image]
    image = replace(image, dimensions=(2, 3, 4) if generation == 11 else (3, 4, 5))
    # Further words list the address registers one by one.
    shift, bits = (0, 1) if generation == 11 else (1, 2)
    return [
        replace(
            image.where(f"nsa{words}", shift, bits, words),
            size=8 + 4 * words,
            fields=(*fields, *addresses(64, 4 * words)),
        )
        for words in range(1 << bits)
    ]


def graphics_encodings(generation: int) -> list[Encoding]:
    fields = [vector(f"src{index}", 32 + 8 * index) for index in range(4)]
    export = replace(encoding("export", 8, "110001" if generation == 9 else "111110", [(4, 6)], fields), bases=(15,))
    if generation <= 10:
        fields = [vector("vdst", 18), vector("src0", 0), number("attribute", 8, 8)]
        interpolate = encoding("interpolate", 4, "110101" if generation == 9 else "110010", [(16, 2)], fields)
        return [export.where("packed", 10, 1, 1), export.where("plain", 10, 1, 0), interpolate]
    return [
        export,
        encoding("interpolate", 8, "11001101", [(16, 7)], [vector("vdst", 0), *sources(32)]),
        encoding("parameter", 4, "11001110", [(20, 2)], [vector("vdst", 0), number("attribute", 8, 8)]),
    ]


def generation_of(name: str) -> int:
    return int(name[3:-2])


def encodings(name: str) -> list[Encoding]:
    """Of one processor. The first that fits a word, and has its opcode, decodes it."""
    generation = generation_of(name)
    return [
        *scalar_encodings(generation),
        *vector_encodings(generation, name),
        *(dual_encodings(name) if generation >= 11 else []),
        *memory_encodings(generation, name),
        *image_encodings(generation, name),
        *graphics_encodings(generation),
    ]
