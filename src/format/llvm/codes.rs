//! The IDs of bitcode's blocks, and the codes of the records in each, from LLVM's `LLVMBitCodes.h`.

pub(super) mod block {
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const IDENTIFICATION: u64 = 13;
    pub const METADATA: u64 = 15;
    pub const TYPES: u64 = 17;
    pub const STRING_TABLE: u64 = 23;
}

pub(super) mod identification {
    pub const PRODUCER: u64 = 1;
}

pub(super) mod module {
    pub const VERSION: u64 = 1;
    pub const TRIPLE: u64 = 2;
    pub const ASSEMBLY: u64 = 4;
    pub const SECTION_NAME: u64 = 5;
    pub const VARIABLE: u64 = 7;
    pub const FUNCTION: u64 = 8;
    pub const OLD_ALIAS: u64 = 9;
    pub const ALIAS: u64 = 14;
    pub const INDIRECT_FUNCTION: u64 = 15;
}

pub(super) mod types {
    pub const COUNT: u64 = 1;
    pub const VOID: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    pub const INTEGER: u64 = 7;
    pub const POINTER: u64 = 8;
    pub const HALF: u64 = 10;
    pub const ARRAY: u64 = 11;
    pub const VECTOR: u64 = 12;
    pub const ANONYMOUS_STRUCT: u64 = 18;
    /// Of the structure that follows.
    pub const STRUCT_NAME: u64 = 19;
    pub const NAMED_STRUCT: u64 = 20;
    pub const FUNCTION: u64 = 21;
    pub const BFLOAT: u64 = 23;
    pub const OPAQUE_POINTER: u64 = 25;
}

pub(super) mod constant {
    /// Of the constants that follow.
    pub const SET_TYPE: u64 = 1;
    pub const NULL: u64 = 2;
    pub const INTEGER: u64 = 4;
    pub const STRING: u64 = 8;
    /// A string whose only NUL is its last byte, which is left out.
    pub const C_STRING: u64 = 9;
}

pub(super) mod instruction {
    pub const CALL: u64 = 34;
    /// Arithmetic, casts, vectors, comparisons, phi, alloca, loads, atomics, aggregates and freeze.
    pub const WITH_VALUE: [u64; 21] = [
        2, 3, 5, 6, 7, 8, 9, 16, 19, 20, 23, 26, 27, 28, 29, 41, 43, 46, 56, 58, 59,
    ];
    /// The count of blocks, terminators, stores, fences, operand bundles and debug information.
    pub const WITHOUT_VALUE: [u64; 18] = [
        1, 10, 11, 12, 15, 31, 33, 35, 36, 44, 45, 55, 60, 61, 62, 63, 64, 65,
    ];
}

pub(super) mod metadata {
    pub const OLD_STRING: u64 = 1;
    pub const VALUE: u64 = 2;
    pub const NODE: u64 = 3;
    /// Of the named node that follows.
    pub const NAME: u64 = 4;
    pub const DISTINCT_NODE: u64 = 5;
    pub const KIND: u64 = 6;
    pub const NAMED_NODE: u64 = 10;
    pub const STRINGS: u64 = 35;
    pub const GLOBAL_ATTACHMENT: u64 = 36;
    pub const INDEX_OFFSET: u64 = 38;
    pub const INDEX: u64 = 39;
}

/// The operand that each attribute of a group begins with.
pub(super) mod attribute {
    pub const FLAG: u64 = 0;
    pub const NUMBER: u64 = 1;
    pub const KEY: u64 = 3;
    pub const KEY_AND_VALUE: u64 = 4;
    pub const WITHOUT_TYPE: u64 = 5;
    pub const WITH_TYPE: u64 = 6;
}
