//! Speaks to providers directly, over plugin protocols 5 and 6, with no CLI.
//!
//! [`Runtime::provider`](crate::Runtime::provider) gives a [`Provider`], which also does the part of
//! Terraform's core that lies around each call. `docs/providers.md` is the guide.
//!
//! ```no_run
//! # async fn example(runtime: tfbox::Runtime, stack: tfbox::Stack) -> Result<(), tfbox::Error> {
//! use tfbox::provider::{ChangeOptions, Value};
//!
//! let source = "hashicorp/random/3.7.2".parse()?;
//! let control = tfbox::Control::default();
//! let random = runtime.configured_provider(&stack, &source, &Value::Null, &control).await?;
//! let config = Value::from_yaml("length: 3")?;
//! let diff = random.plan("random_pet", None, &config, &ChangeOptions::default()).await?;
//! let created = random.apply(&diff).await;
//! println!("{:?}", created.object.map(|object| object.attributes().to_json()));
//! # Ok(()) }
//! ```

mod builtin;
mod changes;
mod checks;
mod config;
mod diff;
mod handle;
mod install;
mod launch;
mod marks;
mod number;
mod object;
pub(crate) mod path;
mod plugin;
mod pool;
mod proposal;
mod schema;
mod source;
mod types;
mod value;

pub(crate) use builtin::remote_state::outputs as remote_outputs;
pub use diff::{AttributeDiff, ChangeOptions, Diff, Timeouts};
pub use handle::Provider;
pub(crate) use launch::Launch;
pub use number::Number;
use object::Planned;
pub(crate) use object::Private;
pub use object::{Applied, Data, Object, StoredObject};
pub use path::{Path, Step};
pub(crate) use pool::Pool;
pub use schema::{About, Attribute, Block, Content, NestedBlock, Nesting, Schema, Schemas};
pub use source::Source;
pub use types::Type;
pub use value::Value;

use crate::{Error, ErrorKind};

fn failed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Provider, message)
}
