//! The part of XLA's foreign function interface that the handler uses, as `xla/ffi/api/c_api.h`
//! declares it. A struct ends at the last field that is used, since XLA only adds fields at the end.

use std::ffi::{c_char, c_int, c_void};

pub const API_MAJOR: c_int = 0;
pub const EXTENSION_METADATA: c_int = 1;
pub const ATTRIBUTE_STRING: c_int = 4;

pub const S32: c_int = 4;
pub const S64: c_int = 5;
pub const F32: c_int = 11;
pub const F64: c_int = 12;

pub const INVALID_ARGUMENT: c_int = 3;
pub const RESOURCE_EXHAUSTED: c_int = 8;
pub const INTERNAL: c_int = 13;

#[repr(C)]
pub struct Extension {
    pub struct_size: usize,
    pub kind: c_int,
    pub next: *mut Extension,
}

#[repr(C)]
pub struct Version {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
    pub major_version: c_int,
    pub minor_version: c_int,
}

#[repr(C)]
pub struct Metadata {
    pub struct_size: usize,
    pub api_version: Version,
    pub traits: u32,
}

#[repr(C)]
pub struct MetadataExtension {
    pub extension_base: Extension,
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct ErrorArguments {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
    pub message: *const c_char,
    pub errc: c_int,
}

#[repr(C)]
pub struct Api {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
    pub api_version: Version,
    pub internal_api: *const c_void,
    pub error_create: unsafe extern "C" fn(*mut ErrorArguments) -> *mut c_void,
}

/// A dense array in C order.
#[repr(C)]
pub struct Buffer {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
    pub dtype: c_int,
    pub data: *mut c_void,
    pub rank: i64,
    pub dims: *const i64,
}

/// The operands, or the results. XLA has no type of either but a buffer.
#[repr(C)]
pub struct Buffers {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
    pub size: i64,
    pub types: *const c_int,
    pub buffers: *const *const Buffer,
}

#[repr(C)]
pub struct ByteSpan {
    pub ptr: *const u8,
    pub len: usize,
}

#[repr(C)]
pub struct Attributes {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
    pub size: i64,
    pub types: *const c_int,
    pub names: *const *const ByteSpan,
    pub attrs: *const *const c_void,
}

#[repr(C)]
pub struct CallFrame {
    pub struct_size: usize,
    pub extension_start: *mut Extension,
    pub api: *const Api,
    pub ctx: *mut c_void,
    pub stage: c_int,
    pub args: Buffers,
    pub rets: Buffers,
    pub attrs: Attributes,
}

/// C expressions about the header, with the values that this module takes them to have.
pub fn assumptions() -> Vec<(String, usize)> {
    macro_rules! offsets {
        ($($ours:ident as $theirs:literal { $($field:ident $(as $name:literal)?),* })*) => {
            [$($((
                format!("offsetof(XLA_FFI_{}, {})", $theirs, [$($name,)? stringify!($field)][0]),
                std::mem::offset_of!($ours, $field),
            )),*),*]
        };
    }
    let offsets = offsets! {
        Extension as "Extension_Base" { kind as "type" }
        Version as "Api_Version" { major_version, minor_version }
        Metadata as "Metadata" { api_version, traits }
        MetadataExtension as "Metadata_Extension" { metadata }
        ErrorArguments as "Error_Create_Args" { message, errc }
        Api as "Api" { api_version, error_create as "XLA_FFI_Error_Create" }
        Buffer as "Buffer" { dtype, data, rank, dims }
        Buffers as "Args" { size, buffers as "args" }
        Buffers as "Rets" { size, buffers as "rets" }
        ByteSpan as "ByteSpan" { ptr, len }
        Attributes as "Attrs" { size, types, names, attrs }
        CallFrame as "CallFrame" { extension_start, api, args, rets, attrs }
    };
    let constants = [
        ("API_MAJOR", API_MAJOR),
        ("Extension_Metadata", EXTENSION_METADATA),
        ("AttrType_STRING", ATTRIBUTE_STRING),
        ("DataType_S32", S32),
        ("DataType_S64", S64),
        ("DataType_F32", F32),
        ("DataType_F64", F64),
        ("Error_Code_INVALID_ARGUMENT", INVALID_ARGUMENT),
        ("Error_Code_RESOURCE_EXHAUSTED", RESOURCE_EXHAUSTED),
        ("Error_Code_INTERNAL", INTERNAL),
    ];
    let constants = constants.map(|(name, value)| (format!("XLA_FFI_{name}"), value as usize));
    offsets.into_iter().chain(constants).collect()
}
