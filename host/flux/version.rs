//! The versions of tofu-controller that a runner serves, and what differs between them.

use tonic::Status;

use super::resource::Resource;

const ALPHA_1: &str = "infra.contrib.fluxcd.io/v1alpha1";
const ALPHA_2: &str = "infra.contrib.fluxcd.io/v1alpha2";

/// Which controller is calling. No request says so, but each line of releases has its own shape.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    /// 0.9 to 0.11, which have no instance id, and send the resource only after `Init`.
    V0_9,
    /// 0.13 and 0.14, which have the calls of 0.16, and the resources and plan ids of 0.9.
    V0_13,
    /// 0.15 and 0.16.
    V0_16,
}

impl Version {
    /// The version of a controller that has sent `resource` with `NewTerraform`.
    pub fn sending(resource: &Resource) -> Result<Self, Status> {
        match &*resource.api_version {
            ALPHA_1 => Ok(Self::V0_13),
            ALPHA_2 => Ok(Self::V0_16),
            other => Err(unserved(&format!("a resource of version `{other:.100}`"))),
        }
    }

    /// The file that the backend's configuration is written to. Only an override file replaces a
    /// block of the module's own.
    pub fn backend_file(self) -> &'static str {
        match self {
            Self::V0_9 => "generated_backend_config.tf",
            Self::V0_13 | Self::V0_16 => "backend_override.tf",
        }
    }

    /// The API version of the controller's `Terraform` resources.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::V0_9 | Self::V0_13 => ALPHA_1,
            Self::V0_16 => ALPHA_2,
        }
    }

    /// Names the plan of a revision. The controller works out the same name, and compares.
    pub fn plan_id(self, revision: &str) -> Result<String, Status> {
        let around = |mark| {
            revision
                .split_once(mark)
                .filter(|(_, rest)| !rest.contains(mark))
        };
        Ok(match (around('@'), around('/')) {
            _ if self != Self::V0_16 => format!("plan-{}", revision.replacen('/', "-", 1)),
            (Some((name, digest)), _) => {
                let hash = digest.split(':').nth(1);
                let hash = hash.ok_or_else(|| {
                    Status::unknown(format!(
                        "the revision `{revision}` has no `:` after its `@`"
                    ))
                })?;
                format!("plan-{name}-{hash:.10}")
            }
            (None, Some((name, hash))) => format!("plan-{name}-{hash:.10}"),
            (None, None) => format!("plan-{revision:.10}"),
        })
    }
}

/// The refusal of a controller that has given itself away by `what`.
pub(super) fn unserved(what: &str) -> Status {
    Status::unknown(format!(
        "tfbox does not serve {what}\nhelp: it serves controllers 0.9 to 0.11, and 0.13 to 0.16"
    ))
}
