//! The versions of tofu-controller that a runner serves.

/// Which controller is calling.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    V0_9,
    V0_16,
}

impl Version {
    /// The file that the backend's configuration is written to. Only 0.16's file overrides a block
    /// of the module's own.
    pub fn backend_file(self) -> &'static str {
        match self {
            Self::V0_9 => "generated_backend_config.tf",
            Self::V0_16 => "backend_override.tf",
        }
    }

    /// The API version of the controller's `Terraform` resources.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::V0_9 => "infra.contrib.fluxcd.io/v1alpha1",
            Self::V0_16 => "infra.contrib.fluxcd.io/v1alpha2",
        }
    }
}
