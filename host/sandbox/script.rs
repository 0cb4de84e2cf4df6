//! Steps that are an interpreter, and a program that it is handed as data. `sdk/script/script.wit`
//! has their contract.

use std::sync::Arc;

use wasm_encoder::{ComponentSection, CustomSection};
use wasmtime::component::Linker;

use super::store_data::StoreData;

/// The custom section that holds [`FORMAT`], and then the program. The component's code ends
/// where this section begins.
pub(super) const SECTION: &str = "tfbox-script";
pub(super) const FORMAT: u8 = 1;

pub(super) const PROGRAM_INTERFACE: &str = "tfbox:script/program@1.0.0";

/// The part of a component that is not compiled.
#[derive(Debug)]
pub(super) struct Program {
    /// Where its section begins.
    pub offset: usize,
    pub bytes: Arc<[u8]>,
}

/// Returns the component that has `interpreter` run `program`.
pub(crate) fn with_program(interpreter: &[u8], program: &[u8]) -> Vec<u8> {
    let mut component = interpreter.to_vec();
    CustomSection {
        name: SECTION.into(),
        data: [&[FORMAT], program].concat().into(),
    }
    .append_to_component(&mut component);
    component
}

impl Program {
    /// Returns a linker that also serves this program. Components share an interpreter's compiled
    /// code, so the program belongs to the link and never to that code.
    pub fn serve(&self, linker: &Linker<StoreData>) -> wasmtime::Result<Linker<StoreData>> {
        let mut linker = linker.clone();
        let bytes = self.bytes.clone();
        linker
            .instance(PROGRAM_INTERFACE)?
            .func_wrap("read", move |_, ()| Ok((bytes.clone(),)))?;
        Ok(linker)
    }
}
