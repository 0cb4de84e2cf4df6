//! What a failed apply did.

use console::style;
use tfbox::ApplyProgress;
use tfbox::present::progress::{by_status, counts, outcome};

use super::visible;

pub fn describe(progress: &ApplyProgress) -> String {
    let mut text = format!(
        "\n{} {}.\n",
        style("Applied in part:").red().bold(),
        counts(progress)
    );
    for resource in by_status(progress) {
        text += &format!("  {}: {}\n", visible(&resource.address), outcome(resource));
    }
    text
}
