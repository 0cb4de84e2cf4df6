//! The built-in steps: ordinary components, which `cargo xtask guests` builds from `guests/`.

pub(crate) static VARS: &[u8] = include_bytes!("vars.wasm");
pub(crate) static BACKEND: &[u8] = include_bytes!("backend.wasm");

pub(crate) static ALL: [(&str, &[u8]); 5] = [
    ("vars", VARS),
    ("backend", BACKEND),
    ("export", include_bytes!("export.wasm")),
    ("guard", include_bytes!("guard.wasm")),
    ("rego", include_bytes!("rego.wasm")),
];
