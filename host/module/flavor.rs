//! Terraform or OpenTofu, which load different files and look in different registries.

/// One of the two CLIs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Flavor {
    /// Terraform.
    Terraform,
    /// OpenTofu.
    Tofu,
}

impl Flavor {
    /// Both CLIs, in order of preference.
    pub(crate) const ALL: [Self; 2] = [Self::Terraform, Self::Tofu];

    /// The host that a provider's `source` means when it names none.
    pub(crate) fn registry(self) -> &'static str {
        match self {
            Self::Terraform => "registry.terraform.io",
            Self::Tofu => "registry.opentofu.org",
        }
    }

    /// The file that pins this CLI's version. Version managers read it; the CLIs do not.
    pub(crate) fn version_file(self) -> &'static str {
        match self {
            Self::Terraform => ".terraform-version",
            Self::Tofu => ".opentofu-version",
        }
    }

    /// The environment variable that overrides the version file.
    pub(crate) fn version_variable(self) -> &'static str {
        match self {
            Self::Terraform => "TFENV_TERRAFORM_VERSION",
            Self::Tofu => "TOFUENV_TOFU_VERSION",
        }
    }

    /// The name of the CLI's program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::Tofu => "tofu",
        }
    }
}
