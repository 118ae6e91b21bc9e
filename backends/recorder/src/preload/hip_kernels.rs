//! Which signature belongs to each handle of a HIP kernel.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::driver::Signature;
use super::{code_object, peek};
use crate::log::Handle;

#[derive(Clone)]
enum Kernel {
    /// It is compiled into the program, and has the name at this address. HIP loads it late.
    Registered(u64),
    Loaded(Signature),
}

struct Kernels {
    by_handle: BTreeMap<Handle, Kernel>,
    /// The newest kernel of each name.
    by_name: BTreeMap<String, Signature>,
}

fn kernels() -> MutexGuard<'static, Kernels> {
    static KERNELS: Mutex<Kernels> =
        Mutex::new(Kernels { by_handle: BTreeMap::new(), by_name: BTreeMap::new() });
    KERNELS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn load_code(image: u64) -> Option<()> {
    let loaded =
        code_object::kernels(|offset, size| peek::bytes(image.checked_add(offset)?, size))?;
    kernels().by_name.extend(loaded.into_iter().map(|it| (it.name.clone(), it)));
    Some(())
}

pub fn register(stub: Handle, name: u64) -> Option<()> {
    kernels().by_handle.insert(stub, Kernel::Registered(name));
    Some(())
}

/// Notes a kernel of a module. Another module may soon bring a different one of the same name.
pub fn name(handle: Handle, name: &str) -> Option<()> {
    let mut kernels = kernels();
    kernels.by_handle.remove(&handle);
    let signature = kernels.by_name.get(name)?.clone();
    kernels.by_handle.insert(handle, Kernel::Loaded(signature));
    Some(())
}

pub fn signature(handle: Handle) -> Option<Signature> {
    let kernels = kernels();
    match kernels.by_handle.get(&handle)? {
        Kernel::Registered(name) => kernels.by_name.get(&peek::string(*name)?).cloned(),
        Kernel::Loaded(signature) => Some(signature.clone()),
    }
}
