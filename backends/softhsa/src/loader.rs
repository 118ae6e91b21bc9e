//! The kernels and variables of the code objects that are loaded.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::code_object::{CodeObject, Kernel, Variable};
use crate::memory::{MemoryError, Pool, memory};

pub enum Definition {
    Kernel(Arc<Kernel>),
    Variable { address: u64, size: u64 },
}

pub struct Symbol {
    pub executable: u64,
    pub name: String,
    pub definition: Definition,
}

/// Readers and symbols by handle. A kernel's symbol handle is also its kernel object.
pub struct Loader {
    last_handle: u64,
    pub readers: BTreeMap<u64, Vec<u8>>,
    pub symbols: BTreeMap<u64, Symbol>,
}

pub fn loader() -> MutexGuard<'static, Loader> {
    static LOADER: Mutex<Loader> =
        Mutex::new(Loader { last_handle: 0, readers: BTreeMap::new(), symbols: BTreeMap::new() });
    LOADER.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Loader {
    pub fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    fn define(&mut self, executable: u64, name: String, definition: Definition) {
        let handle = self.new_handle();
        self.symbols.insert(handle, Symbol { executable, name, definition });
    }

    pub fn load(
        &mut self,
        gpu: usize,
        executable: u64,
        code: CodeObject,
    ) -> Result<(), MemoryError> {
        for kernel in code.kernels {
            self.define(executable, kernel.symbol.clone(), Definition::Kernel(Arc::new(kernel)));
        }
        for Variable { name, size, initial } in code.variables {
            let mut memory = memory();
            let address = memory.allocate(Pool::DeviceCoarse(gpu), size.max(1))?;
            memory.select(gpu);
            let bytes = memory.bytes_mut(address, initial.len() as u64);
            bytes.map_err(|_| MemoryError::InvalidArgument)?.copy_from_slice(&initial);
            self.define(executable, name, Definition::Variable { address, size });
        }
        Ok(())
    }
}

/// The kernel that a dispatch packet names.
pub fn loaded_kernel(kernel_object: u64) -> Option<Arc<Kernel>> {
    match &loader().symbols.get(&kernel_object)?.definition {
        Definition::Kernel(kernel) => Some(Arc::clone(kernel)),
        Definition::Variable { .. } => None,
    }
}
