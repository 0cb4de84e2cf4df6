//! tfbox as its users meet it, with real CLIs, components and servers.
//!
//! A module's name says what its tests need. `cargo xtask test` sets that up, or leaves the module
//! out and says so.

mod support;

/// Need only the binary.
mod offline {
    mod archives;
    mod aws_plans;
    mod cases;
    mod check;
    pub mod components;
    pub mod configuration;
    mod diffs;
    mod extends;
    mod graph;
    mod guard;
    mod legacy;
    mod markdown;
    mod masking;
    mod plan_files;
    mod policy;
    mod projects;
    pub mod rego;
    mod resources;
    mod scripts;
    mod snapshots;
    mod templates;
    mod usage;
    mod variables;
}

/// Need Terraform or OpenTofu.
mod with_cli {
    mod all;
    mod archives;
    mod backend_changes;
    mod builder;
    mod changed_since;
    mod commands;
    mod composition;
    mod confinement;
    mod dependants;
    pub mod exports;
    mod inputs;
    mod intent;
    mod library;
    mod lost_records;
    mod notices;
    mod operating;
    mod plan_sets;
    mod plans;
    mod platform;
    mod policy_modules;
    mod policy_runs;
    mod private_files;
    mod prompts;
    mod remote_state;
    pub mod retries;
    mod reviews;
    mod saved_plans;
    mod secrets;
    mod services;
    mod shared_state;
    pub mod sources;
    mod stand_ins;
    mod stopping;
    mod summaries;
    mod terminal;
    mod variables;
}

/// Need the components in `tests/guests`.
mod probed {
    mod exec;
    pub mod http;
    mod limits;
    mod loading;
    mod read;
    mod recordings;
    mod secrets;
    mod sections;
    mod single;
    mod write;

    mod with_cli {
        mod audit;
        mod files;
        mod misbehaving;
        mod outputs;
        mod recordings;
        mod requests;
        mod reviews;
    }

    mod pinned {
        mod programs;
        mod tenants;
        mod view;
    }
}

/// Need the pinned CLIs, providers and servers.
mod pinned {
    mod backends;
    mod clis;
    mod computed_backends;
    mod conftest;
    mod early_variables;
    mod expressions;
    mod installer;
    mod kills;
    mod marks;
    mod plans;
    mod precedence;
    mod providers;
    mod readers;
    mod remote_runs;
    mod repositories;
    mod sources;
    mod terragrunt;
    mod without_linux;

    /// Run a stranger's module under a policy.
    mod network {
        mod credentials;
        mod limits;
        mod names;
        mod programs;
        mod reach;
        mod sockets;
    }

    /// Have the host run the providers for the CLI.
    mod relay {
        mod differential;
        mod failures;
        mod packages;
        mod routes;
        mod tenants;
    }

    /// Speak to providers with no CLI between.
    mod resources {
        mod commands;
        mod failures;
        mod identities;
        mod library;
        mod parity;
        mod records;
        mod sources;
    }

    /// Play tofu-controller against `tfbox serve`.
    mod runner {
        mod approvals;
        mod cloud;
        mod commands;
        mod dependants;
        mod flows;
        mod grpcurl;
        mod image;
        mod notices;
        mod outputs;
        mod plans;
        mod policy;
        mod readable;
        mod rescue;
        mod reviews;
        mod server;
        mod setup;
        mod stopping;
        mod templates;
        mod variables;
    }
}

/// Need cargo's WebAssembly target, componentize-py and componentize-js.
mod toolchains {
    mod examples;
    mod hooks;
    pub mod projects;
    mod released;
    mod requests;
    mod scripted;
}

/// Need `docker-registry`, and the pinned tools.
mod registry {
    mod https;
    mod oci;
}
