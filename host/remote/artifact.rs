//! The CNCF's layout for WebAssembly in an OCI registry: a config, and the component as one layer.

use serde_json::{Value, json};

use super::reference::{Reference, parse_digest};
use super::registry::{MANIFEST_TYPE, Registry};
use crate::control::Reporter;
use crate::http::failed;
use crate::os::{Environment, disk};
use crate::report::Result;
use crate::sandbox::Component;

const LAYER_TYPE: &str = "application/wasm";

/// Returns the digest of the component that `manifest` names.
pub(super) fn component_in(manifest: &[u8]) -> Result<String> {
    let manifest: Value = serde_json::from_slice(manifest).unwrap_or_default();
    let layers = manifest["layers"].as_array().map_or(&[][..], Vec::as_slice);
    let components: Vec<_> = layers
        .iter()
        .filter(|layer| layer["mediaType"] == LAYER_TYPE)
        .collect();

    let held = match components[..] {
        [layer] => match layer["digest"].as_str().and_then(parse_digest) {
            Some(digest) => return Ok(digest),
            None => "a layer with no SHA-256".to_owned(),
        },
        [_, _, ..] => "several components".to_owned(),
        [] => match layers.first() {
            Some(layer) => format!("a layer of type {:.200}", layer["mediaType"].to_string()),
            None if manifest["manifests"].is_array() => "an index of images".to_owned(),
            None if manifest.is_null() => "something that is no manifest".to_owned(),
            None => "no layers".to_owned(),
        },
    };
    Err(failed(format!(
        "it holds {held}, where a step has one layer of type {LAYER_TYPE}"
    ))
    .with_help("publish the step with `tfbox step push`"))
}

/// Publishes a component, and returns the pinned reference. Equal components get equal manifests,
/// and so equal digests.
pub(crate) async fn push(
    environment: &Environment,
    target: &Reference,
    content: Vec<u8>,
    component: &Component,
    reporter: &Reporter,
) -> Result<Reference> {
    let outline = &component.outline;
    let mut layer = descriptor(LAYER_TYPE, &content);
    layer["annotations"] = json!({ "org.opencontainers.image.title": "step.wasm" });
    let config = json!({
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer["digest"]],
        "component": { "exports": outline.exports, "imports": outline.imports },
    });
    let config = config.to_string().into_bytes();

    let mut manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": descriptor("application/vnd.wasm.config.v0+json", &config),
        "layers": [layer],
    });
    if let Some(description) = &outline.about.description {
        manifest["annotations"] = json!({ "org.opencontainers.image.description": description });
    }
    let manifest = manifest.to_string().into_bytes();

    let digest = Some(disk::digest(&manifest));
    let tag = target.tag.as_deref().unwrap_or("latest");
    Registry::new(environment, target, reporter)?
        .push([content.into(), config.into()], manifest.into(), tag)
        .await?;
    Ok(Reference {
        digest,
        ..target.clone()
    })
}

/// How a manifest refers to a blob.
fn descriptor(media_type: &str, content: &[u8]) -> Value {
    json!({
        "mediaType": media_type,
        "digest": format!("sha256:{}", disk::digest(content)),
        "size": content.len(),
    })
}
