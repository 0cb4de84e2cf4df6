//! Manages single resources, from Kusion's documents, straight through their providers.
//!
//! As with a stack, only a plan that its `review` steps have let through can be applied.
//! `docs/resources.md` is the guide.
//!
//! ```no_run
//! # async fn example(runtime: tfbox::Runtime, stack: tfbox::Stack) -> Result<(), tfbox::Error> {
//! use tfbox::resource::{Goal, Spec};
//!
//! let spec = Spec::open(&stack, "spec.yaml")?;
//! let resources = runtime.resources(&stack, &spec, &tfbox::Control::default()).await?;
//! for resource in resources.plan(Goal::Apply).await?.review().await?.apply().await? {
//!     println!("{}: {}", resource.id(), resource.attributes().masked());
//! }
//! # Ok(()) }
//! ```

mod applying;
mod creations;
mod document;
mod entry;
mod intent;
mod planning;
mod providers;
mod record;
mod references;
mod renaming;
mod session;
mod spec;
mod stages;
mod state;
mod summary;
mod watch;
mod whereabouts;

pub use document::{Attributes, Resource};
pub use intent::Goal;
pub use spec::Spec;
pub use stages::{PlannedResources, Resources, ReviewedResources};
pub use watch::{Status, Watch};
