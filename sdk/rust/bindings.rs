//! Generated code: the imports once, and a module for each kind that shares their types.

wit_bindgen::generate!({ world: "capabilities", generate_unused_types: true });

macro_rules! kind {
    ($module:ident, $world:tt, $export:tt, $path:tt) => {
        pub mod $module {
            wit_bindgen::generate!({
                world: $world,
                pub_export_macro: true,
                export_macro_name: $export,
                default_bindings_module: $path,
                with: {
                    "tfbox:step/types@1.2.0": crate::bindings::tfbox::step::types,
                    "tfbox:step/fs@1.2.0": crate::bindings::tfbox::step::fs,
                    "tfbox:step/process@1.2.0": crate::bindings::tfbox::step::process,
                    "tfbox:step/secrets@1.2.0": crate::bindings::tfbox::step::secrets,
                    "tfbox:step/sections@1.2.0": crate::bindings::tfbox::step::sections,
                    "tfbox:step/log@1.2.0": crate::bindings::tfbox::step::log,
                },
            });
            pub use exports::tfbox::step::$module as wit;
        }
    };
}

kind!(
    vars,
    "vars-step",
    "export_vars",
    "::tfbox_sdk::bindings::vars"
);
kind!(
    backend,
    "backend-step",
    "export_backend",
    "::tfbox_sdk::bindings::backend"
);
kind!(
    files,
    "files-step",
    "export_files",
    "::tfbox_sdk::bindings::files"
);
kind!(
    review,
    "review-step",
    "export_review",
    "::tfbox_sdk::bindings::review"
);
kind!(
    outputs,
    "outputs-step",
    "export_outputs",
    "::tfbox_sdk::bindings::outputs"
);
kind!(
    notify,
    "notify-step",
    "export_notify",
    "::tfbox_sdk::bindings::notify"
);
