//! Loading code objects, and looking up their kernels and variables.

use std::ffi::{CStr, c_char, c_void};

use super::agent::gpu_of;
use super::{Info, Out, Status, array, give};
use crate::code_object::CodeObject;
use crate::loader::{Definition, Symbol, loader};
use crate::memory::memory;
use crate::stop::gap;

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_code_object_reader_create_from_memory(
    image: *const u8,
    size: usize,
    reader: Out<u64>,
) -> Status {
    // SAFETY: the caller passes `size` bytes.
    let image = unsafe { array(image, size) };
    let mut loader = loader();
    let handle = loader.new_handle();
    loader.readers.insert(handle, image.to_vec());
    give(reader, handle)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_code_object_reader_destroy(reader: u64) -> Status {
    loader().readers.remove(&reader).map_or(Status::INVALID_CODE_OBJECT_READER, |_| Status::SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_create_alt(
    _profile: u32,
    _rounding: u32,
    _options: *const c_char,
    executable: Out<u64>,
) -> Status {
    give(executable, loader().new_handle())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_load_agent_code_object(
    executable: u64,
    agent: u64,
    reader: u64,
    _options: *const c_char,
    loaded: Out<u64>,
) -> Status {
    let mut loader = loader();
    let Some(image) = loader.readers.get(&reader) else {
        return Status::INVALID_CODE_OBJECT_READER;
    };
    let code = CodeObject::parse(image)
        .unwrap_or_else(|error| gap(format!("loading this code object ({error})")));
    if let Some(loaded) = loaded {
        loaded.write(executable);
    }
    loader.load(gpu_of(agent).unwrap_or(0), executable, code).into()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_freeze(_executable: u64, _options: *const c_char) -> Status {
    Status::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_destroy(executable: u64) -> Status {
    let mut loader = loader();
    let mut symbols = loader.symbols.extract_if(.., |_, symbol| symbol.executable == executable);
    let freed = symbols.try_for_each(|(_, symbol)| match symbol.definition {
        Definition::Variable { address, .. } => memory().free(address),
        Definition::Kernel(_) => Ok(()),
    });
    freed.into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_get_symbol_by_name(
    executable: u64,
    name: *const c_char,
    _agent: *const u64,
    symbol: Out<u64>,
) -> Status {
    if name.is_null() {
        return Status::INVALID_ARGUMENT;
    }
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let loader = loader();
    let found = loader.symbols.iter().find(|(_, s)| s.executable == executable && s.name == name);
    found.map_or(Status::INVALID_SYMBOL_NAME, |(&handle, _)| give(symbol, handle))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_executable_iterate_symbols(
    executable: u64,
    visitor: Option<extern "C" fn(executable: u64, symbol: u64, data: *mut c_void) -> Status>,
    data: *mut c_void,
) -> Status {
    let Some(visitor) = visitor else { return Status::INVALID_ARGUMENT };
    let own =
        |(&handle, symbol): (&u64, &Symbol)| (symbol.executable == executable).then_some(handle);
    // Collected first, because the visitor calls back into the loader.
    let handles: Vec<u64> = loader().symbols.iter().filter_map(own).collect();
    let mut answers = handles.into_iter().map(|handle| visitor(executable, handle, data));
    answers.find(|&status| status != Status::SUCCESS).unwrap_or(Status::SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_executable_symbol_get_info(
    handle: u64,
    attribute: u32,
    value: *mut u8,
) -> Status {
    let loader = loader();
    let Some(symbol) = loader.symbols.get(&handle) else {
        return Status::INVALID_EXECUTABLE_SYMBOL;
    };
    let info = match (attribute, &symbol.definition) {
        (0, Definition::Variable { .. }) => Info::U32(0), // TYPE
        (0, Definition::Kernel(_)) => Info::U32(1),
        (1, _) => Info::U32(symbol.name.len() as u32), // NAME_LENGTH
        (2, _) => Info::Bytes(symbol.name.clone().into()), // NAME
        (9, &Definition::Variable { size, .. }) => Info::U32(size as u32), // VARIABLE_SIZE
        (10, _) => Info::Bool(false), // VARIABLE_IS_CONST, which HIP also asks of kernels
        (21, &Definition::Variable { address, .. }) => Info::U64(address), // VARIABLE_ADDRESS
        (15, Definition::Kernel(_)) => Info::Bool(false), // KERNEL_DYNAMIC_CALLSTACK
        (22, Definition::Kernel(_)) => Info::U64(handle), // KERNEL_OBJECT
        _ => gap(format!("attribute {attribute} of symbol {}", symbol.name)),
    };
    // SAFETY: the caller has room for the attribute that it asks for.
    unsafe { info.write(value) }
}
