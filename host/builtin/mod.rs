//! The built-in steps: ordinary components, which `cargo xtask guests` builds from `guests/`.

/// A name and a component.
type Builtin = (&'static str, &'static [u8]);

pub(crate) static VARS: Builtin = ("vars", include_bytes!("vars.wasm"));
pub(crate) static BACKEND: Builtin = ("backend", include_bytes!("backend.wasm"));
pub(crate) static TEMPLATE: Builtin = ("template", include_bytes!("template.wasm"));

pub(crate) static ALL: [Builtin; 8] = [
    VARS,
    BACKEND,
    TEMPLATE,
    ("export", include_bytes!("export.wasm")),
    ("check", include_bytes!("check.wasm")),
    ("guard", include_bytes!("guard.wasm")),
    ("rego", include_bytes!("rego.wasm")),
    ("webhook", include_bytes!("webhook.wasm")),
];

/// The built-in component that has exactly these bytes.
pub(crate) fn matching(bytes: &[u8]) -> Option<&'static [u8]> {
    ALL.iter()
        .map(|&(_, component)| component)
        .find(|&component| component == bytes)
}
