//! The bindings for `wit/`. The world has every kind of step, of which a component exports any.

/// The version of the WIT that this host implements.
pub(crate) const WIT_VERSION: &str = "1.2.0";

wasmtime::component::bindgen!({
    path: "wit",
    inline: "
        package tfbox:host;
        world any-step {
            include tfbox:step/capabilities@1.2.0;
            export tfbox:step/vars@1.2.0;
            export tfbox:step/backend@1.2.0;
            export tfbox:step/files@1.2.0;
            export tfbox:step/review@1.2.0;
            export tfbox:step/outputs@1.2.0;
            export tfbox:step/notify@1.2.0;
        }
    ",
    world: "tfbox:host/any-step",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub(crate) use self::exports::tfbox::step::{backend, files, notify, outputs, review, vars};
pub(crate) use self::tfbox::step::{fs, log, process, secrets, sections, types};
