//! Reading the program's memory through the kernel, so that a bad address is no crash.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::libc::{EFAULT, Span, process_vm_readv};

const PAGE: u64 = 4096;
/// Nothing that the recorder reads is larger.
const MOST_BYTES: u64 = 64 << 20;

fn fill(address: u64, buffer: &mut [u8]) -> Option<()> {
    let size = buffer.len();
    let (to, from) = (Span { address: buffer.as_mut_ptr() as u64, size }, Span { address, size });
    // SAFETY: the kernel writes only to `buffer`, and checks the other address itself.
    let copied = unsafe { process_vm_readv(std::process::id(), &to, 1, &from, 1, 0) };
    if copied >= 0 || std::io::Error::last_os_error().raw_os_error() == Some(EFAULT) {
        return (copied == size as isize).then_some(());
    }
    // Some sandboxes forbid that call.
    File::open("/proc/self/mem").ok()?.read_exact_at(buffer, address).ok()
}

pub fn bytes(address: u64, size: u64) -> Option<Vec<u8>> {
    let mut buffer = vec![0; (size <= MOST_BYTES).then_some(size)? as usize];
    fill(address, &mut buffer).map(|()| buffer)
}

pub fn words<const N: usize>(address: u64) -> Option<[u64; N]> {
    let mut buffer = [[0; 8]; N];
    fill(address, buffer.as_flattened_mut()).map(|()| buffer.map(u64::from_le_bytes))
}

pub fn word(address: u64) -> Option<u64> {
    words(address).map(|[word]| word)
}

/// An array of `count` words.
pub fn list(address: u64, count: u64) -> Option<Vec<u64>> {
    let bytes = bytes(address, count.checked_mul(8)?)?;
    Some(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}

/// A C string. One of more than a few pages is cut short.
pub fn string(mut address: u64) -> Option<String> {
    let mut text = Vec::new();
    while !text.contains(&0) && text.len() < 4 * PAGE as usize {
        let size = PAGE - address % PAGE;
        text.extend(bytes(address, size)?);
        address += size;
    }
    Some(String::from_utf8_lossy(text.split(|&byte| byte == 0).next()?).into_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bad_address_is_no_crash() {
        let here = [7_u64, 8];
        assert_eq!(super::words(std::hint::black_box(&here).as_ptr() as u64), Some(here));
        assert_eq!(super::string(c"name".as_ptr() as u64).as_deref(), Some("name"));
        for address in [0, 8, u64::MAX - 3] {
            assert_eq!((super::word(address), super::string(address)), (None, None));
        }
    }
}
