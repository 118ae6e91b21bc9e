//! Reads an AMD GPU code object for the names and argument layouts of its kernels, and for its
//! global variables. The machine code is ignored.

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolKind};
use serde::Deserialize;

#[derive(Debug, thiserror::Error)]
pub enum CodeObjectError {
    #[error("malformed ELF: {0}")]
    Elf(#[from] object::Error),
    #[error("no AMDGPU metadata note")]
    NoMetadata,
    #[error("malformed metadata: {0}")]
    Metadata(#[from] rmp_serde::decode::Error),
}

#[derive(Debug)]
pub struct CodeObject {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Variable>,
}

#[derive(Debug, Deserialize)]
pub struct Kernel {
    #[serde(rename = ".name")]
    pub name: String,
    /// The name of its descriptor, by which HIP looks it up.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".group_segment_fixed_size")]
    pub static_shared_bytes: u32,
    /// The arguments in the source, without those that the compiler adds.
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: u64,
    #[serde(rename = ".size")]
    pub size: u64,
    #[serde(rename = ".value_kind")]
    pub kind: String,
}

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub size: u64,
    /// Empty if the variable starts as zeros.
    pub initial: Vec<u8>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Kernel>,
}

impl CodeObject {
    pub fn parse(image: &[u8]) -> Result<Self, CodeObjectError> {
        let elf = ElfFile64::<Endianness>::parse(image)?;
        let Metadata { mut kernels } = rmp_serde::from_slice(metadata_note(&elf)?)?;
        for kernel in &mut kernels {
            kernel.arguments.retain(|argument| !argument.kind.starts_with("hidden_"));
        }
        let mut variables = variables(&elf)?;
        variables.retain(|variable| kernels.iter().all(|kernel| kernel.symbol != variable.name));
        Ok(Self { kernels, variables })
    }
}

fn metadata_note<'a>(elf: &ElfFile64<'a>) -> Result<&'a [u8], CodeObjectError> {
    const NT_AMDGPU_METADATA: u32 = 32;
    for header in elf.elf_program_headers() {
        let Some(mut notes) = header.notes(elf.endian(), elf.data())? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(elf.endian()).0 == NT_AMDGPU_METADATA {
                return Ok(note.desc());
            }
        }
    }
    Err(CodeObjectError::NoMetadata)
}

fn variables(elf: &ElfFile64) -> Result<Vec<Variable>, CodeObjectError> {
    let mut variables = Vec::new();
    for symbol in elf.dynamic_symbols().filter(|symbol| symbol.kind() == SymbolKind::Data) {
        let Some(section) = symbol.section_index() else { continue };
        let initial = elf.section_by_index(section)?.data_range(symbol.address(), symbol.size())?;
        variables.push(Variable {
            name: symbol.name()?.to_owned(),
            size: symbol.size(),
            initial: initial.unwrap_or_default().to_vec(),
        });
    }
    Ok(variables)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const IMAGE: &[u8] = include_bytes!("gfx906.hsaco");

    #[test]
    fn finds_padded_arguments_and_drops_hidden_ones() {
        let kernels = CodeObject::parse(IMAGE).unwrap().kernels;
        let odd = kernels.iter().find(|kernel| kernel.name == "graphcts_mix_odd").unwrap();
        let offsets: Vec<u64> = odd.arguments.iter().map(|argument| argument.offset).collect();
        assert_eq!(offsets, [0, 8, 16, 24, 32, 36, 40, 48, 52, 56]);
        assert_eq!(odd.symbol, "graphcts_mix_odd.kd");
        assert_eq!(odd.static_shared_bytes, 8);
    }

    #[test]
    fn finds_variables_but_not_kernel_descriptors() {
        let mut variables = CodeObject::parse(IMAGE).unwrap().variables;
        variables.retain(|variable| variable.name.starts_with("graphcts"));
        let [variable] = &variables[..] else { panic!("{variables:?}") };
        assert_eq!((variable.name.as_str(), variable.size), ("graphcts_symbol", 65536));
        assert!(variable.initial.is_empty());
    }

    #[test]
    fn a_truncated_image_is_an_error() {
        for length in (0..IMAGE.len()).step_by(97) {
            assert!(CodeObject::parse(&IMAGE[..length]).is_err(), "{length} bytes");
        }
    }
}
