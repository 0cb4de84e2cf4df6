//! The built-in steps: ordinary components, which `cargo xtask guests` builds from `guests/`.

/// A name and a component.
type Builtin = (&'static str, &'static [u8]);

pub(crate) static VARS: Builtin = ("vars", include_bytes!("vars.wasm"));
pub(crate) static BACKEND: Builtin = ("backend", include_bytes!("backend.wasm"));
static EXPORT: Builtin = ("export", include_bytes!("export.wasm"));
static CHECK: Builtin = ("check", include_bytes!("check.wasm"));
static WEBHOOK: Builtin = ("webhook", include_bytes!("webhook.wasm"));
pub(crate) static TEMPLATE: Builtin = ("template", include_bytes!("template.wasm"));

pub(crate) static ALL: [Builtin; 8] = [
    VARS,
    BACKEND,
    TEMPLATE,
    EXPORT,
    CHECK,
    ("guard", include_bytes!("guard.wasm")),
    ("rego", include_bytes!("rego.wasm")),
    WEBHOOK,
];

/// Whether `component` does so little that optimising it would cost more than it ever saves.
pub(crate) fn is_light(component: &[u8]) -> bool {
    [VARS, BACKEND, EXPORT, CHECK, WEBHOOK]
        .iter()
        .any(|(_, light)| *light == component)
}
