//! The places of an instruction's fields, as nvdisasm's output on compiled kernels shows them.

use crate::isa::bits::BitRun;

pub(super) const OPCODE: BitRun = BitRun::new(0, 12);
/// Clear in the form of a branch that also tests a uniform predicate.
pub(super) const PLAIN_BRANCH: BitRun = BitRun::new(11, 1);
/// The predicate's number, and above it whether it is negated.
pub(super) const GUARD: BitRun = BitRun::new(12, 4);
pub(super) const GUARD_NUMBER: BitRun = BitRun::new(12, 3);
pub(super) const GUARD_NEGATED: BitRun = BitRun::new(15, 1);
/// From sm_90 on.
pub(super) const DISTANCE_LOW: BitRun = BitRun::new(16, 8);
/// Not 0 in a branch that is taken only if the warp has diverged, or has not.
pub(super) const BRANCH_MODE: BitRun = BitRun::new(32, 2);
pub(super) const DISTANCE_SHIFT: u32 = 34;
pub(super) const DISTANCE_LENGTH: u32 = 48;
pub(super) const ACCESS_WIDTH: BitRun = BitRun::new(73, 3);
/// A second predicate, which branches and exits have.
pub(in crate::isa) const CONDITION: BitRun = BitRun::new(87, 4);
/// The opcode without the form of its operands.
pub(super) const OPERATION: BitRun = BitRun::new(0, 9);
pub(super) const FORM: BitRun = BitRun::new(9, 3);
pub(super) const DESTINATION: BitRun = BitRun::new(16, 8);
/// The first source, which is the base of an address.
pub(super) const SOURCE_A: BitRun = BitRun::new(24, 8);
/// A register only in the form that has no constant, and in a store.
pub(super) const SOURCE_B: BitRun = BitRun::new(32, 8);
pub(super) const SOURCE_C: BitRun = BitRun::new(64, 8);
pub(super) const ADDRESS_OFFSET: BitRun = BitRun::new(40, 24);
/// Set where a uniform register is added to an address.
pub(super) const HAS_UNIFORM: BitRun = BitRun::new(91, 1);
/// The sizes that a conversion goes to and comes from, as powers of two of bytes.
pub(super) const RESULT_SIZE: BitRun = BitRun::new(75, 2);
pub(super) const SOURCE_SIZE: BitRun = BitRun::new(84, 2);
/// Of an atomic, a reduction or a multicast load.
pub(super) const VALUE_TYPE: BitRun = BitRun::new(73, 4);
/// In a multicast load, this goes above its type.
pub(super) const HAS_8_BIT_FLOATS: BitRun = BitRun::new(87, 1);
/// What `USETMAXREG` asks for.
pub(super) const REGISTER_COUNT: BitRun = BitRun::new(32, 10);

/// A single one.
pub(super) type Bit = BitRun;
pub(super) const NEGATES_A: Bit = BitRun::new(72, 1);
/// These two go with the places of b and c, whichever source lies there.
pub(super) const NEGATES_B: Bit = BitRun::new(63, 1);
pub(super) const NEGATES_C: Bit = BitRun::new(75, 1);
/// `.X`.
pub(super) const ADDS_CARRY: Bit = BitRun::new(74, 1);
/// `.HI` of `LEA` and `SHF`.
pub(super) const HIGH_HALF: Bit = BitRun::new(80, 1);
pub(super) const SHIFTS_RIGHT: Bit = BitRun::new(76, 1);
pub(super) const LEA_SHIFT: BitRun = BitRun::new(75, 5);
pub(super) const TRUTH_TABLE: BitRun = BitRun::new(72, 8);
pub(super) const SPECIAL_REGISTER: BitRun = BitRun::new(72, 8);
pub(super) const ROUNDING: BitRun = BitRun::new(78, 2);
pub(super) const MUFU_FUNCTION: BitRun = BitRun::new(74, 4);
/// `HADD2.F32`.
pub(super) const HALF_TO_FLOAT: Bit = BitRun::new(78, 1);
pub(super) const BANK: BitRun = BitRun::new(54, 5);
pub(super) const BANK_OFFSET: BitRun = BitRun::new(38, 16);
/// A shared address is its register times 1, 4, 8 or 16.
pub(super) const SHARED_SCALE: BitRun = BitRun::new(78, 2);
pub(super) const MEMORY_ORDER: BitRun = BitRun::new(77, 4);
/// Of `LDSM` and `STSM`, as a power of two.
pub(super) const MATRIX_COUNT: BitRun = BitRun::new(72, 2);
/// N / 8 − 1.
pub(super) const WGMMA_COLUMNS: BitRun = BitRun::new(53, 5);
/// 0 where a wgmma closes its group with `gsb0`.
pub(in crate::isa) const WGMMA_GROUP: BitRun = BitRun::new(84, 3);
/// `WARPGROUP` waits until this many groups are pending, or else arrives.
pub(in crate::isa) const WARPGROUP_WAITS: Bit = BitRun::new(47, 1);
pub(in crate::isa) const WARPGROUP_COUNT: BitRun = BitRun::new(72, 8);
/// The predicate that a comparison writes.
pub(in crate::isa) const PREDICATE_RESULT: BitRun = BitRun::new(81, 3);
pub(super) const DEPBAR_COUNT: BitRun = BitRun::new(38, 6);
pub(super) const DEPBAR_BARRIER: BitRun = BitRun::new(44, 3);
pub(super) const DEPBAR_COUNTS: Bit = BitRun::new(47, 1);
pub(super) const STALL: BitRun = BitRun::new(105, 4);
pub(super) const RESULT_BARRIER: BitRun = BitRun::new(110, 3);
pub(super) const AWAITED: BitRun = BitRun::new(116, 6);
