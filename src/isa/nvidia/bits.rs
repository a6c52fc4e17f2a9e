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
pub(super) const CONDITION: BitRun = BitRun::new(87, 4);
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
