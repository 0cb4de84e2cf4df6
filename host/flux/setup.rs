//! The calls that lay out a reconciliation's files, before `Init`.

use std::path::Path;

use k8s_openapi::api::core::v1::Secret;

use super::instance::Instance;
use super::resource::Resource;
use super::runner::{Checkout, Runner};
use super::source::{Source, clamp};
use super::status::{Reply, unknown};
use super::version::Version;
use super::{credentials, wire};
use crate::config::policy_denied;
use crate::control::Reporter;
use crate::os::disk;
use crate::program::Program;
use crate::report::Result;
use crate::{Error, Flavor};

impl Runner {
    pub async fn upload_and_extract(
        &mut self,
        request: wire::UploadAndExtract,
    ) -> Reply<wire::Extracted> {
        let earlier = self.checkout.take();
        let reporter = Reporter::new(&self.control);
        let host = self.runtime.host.clone();
        let unpack = move || {
            drop(earlier);
            let wire::UploadAndExtract {
                namespace,
                name,
                tar_gz,
                path,
            } = request;
            Source::unpack(&host, &namespace, &name, &tar_gz, &path, reporter)
        };
        let source = disk::off_executor(unpack).await??;

        let reply = wire::Extracted {
            working_dir: text(&source.dir),
            tmp_dir: text(source.root()),
        };
        self.checkout = Some(Checkout {
            instance: None,
            source,
        });
        Ok(reply)
    }

    pub async fn clean_up(&mut self, wire::Text { text: dir }: wire::Text) -> Reply<wire::Text> {
        match self
            .checkout
            .take_if(|checkout| checkout.source.root() == Path::new(&dir))
        {
            Some(checkout) => disk::off_executor(|| drop(checkout)).await?,
            None if Path::new(&dir).symlink_metadata().is_err() => {}
            None => {
                return Err(unknown(format!(
                    "`{dir}` is not the directory that UploadAndExtract gave"
                )));
            }
        }
        Ok(wire::Text::ok())
    }

    pub async fn write_backend_config(
        &mut self,
        request: wire::WriteBackendConfig,
    ) -> Reply<wire::Text> {
        let checkout = self.checkout_in(&request.dir_path)?;
        credentials::learn_hcl(&request.backend_config, &checkout.source.reporter.secrets)?;
        checkout.source.backend = Some(request.backend_config);
        write_backend(checkout)?;
        Ok(wire::Text::ok())
    }

    pub async fn process_cli_config(
        &mut self,
        request: wire::ProcessCliConfig,
    ) -> Reply<wire::Text> {
        self.checkout_in(&request.dir_path)?;
        let data = self
            .cluster
            .read::<Secret>(&request.namespace, &request.name)
            .await?;
        let Ok([(key, content)]) = <[_; 1]>::try_from(data.into_iter().collect::<Vec<_>>()) else {
            return Err(unknown("expect the secret to contain 1 data"));
        };
        if !key.ends_with(".tfrc") {
            return Err(unknown("expect the secret key to end with .tfrc"));
        }

        let source = &mut self.checkout_in(&request.dir_path)?.source;
        credentials::learn_hcl(&content, &source.reporter.secrets)?;
        // Kubernetes allows no `/` in a key, so the path stays in the directory.
        let path = source.dir.join(key);
        source.write_hidden(&path, &content)?;
        Ok(wire::Text::new(text(source.cli_config.insert(path))))
    }

    pub async fn look_path(&mut self, request: wire::LookPath) -> Reply<wire::Text> {
        let find = |name: &String| {
            let flavor = Flavor::ALL
                .into_iter()
                .find(|flavor| flavor.name() == name)?;
            Program::locate(&self.runtime.host, flavor)
        };
        let program = request.files.iter().find_map(find);
        let program = program.ok_or_else(|| {
            unknown("none of the specified binaries were found in the runners PATH")
        });
        Ok(wire::Text::new(text(&program?.path)))
    }

    pub async fn new_terraform(&mut self, request: wire::NewTerraform) -> Reply<wire::Text> {
        let wire::NewTerraform {
            working_dir,
            exec_path,
            terraform,
            instance_id,
        } = request;
        let host = self.runtime.host.clone();
        let checkout = self.checkout_in(&working_dir)?;
        checkout.instance = None;

        let is_named = |&flavor: &Flavor| {
            Program::locate(&host, flavor).is_some_and(|program| program.path == *exec_path)
        };
        let flavor = Flavor::ALL.into_iter().find(is_named);
        let flavor = flavor
            .ok_or_else(|| unknown(format!("`{exec_path}` is not a CLI that LookPath gives")))?;

        let instance = match (&*instance_id, &*terraform) {
            ("", []) => Instance::new(Instance::OLD_ID, Version::V0_9, flavor, Resource::default()),
            ("", _) => {
                return Err(unknown(
                    "the request has no instanceID; tfbox serves controllers 0.9 and 0.16",
                ));
            }
            (id, json) => Instance::new(id, Version::V0_16, flavor, Resource::parse(json)?),
        };
        let id = checkout.instance.insert(instance).id.clone();
        write_backend(checkout)?;
        Ok(wire::Text::new(id))
    }

    pub async fn create_file_mappings(
        &mut self,
        request: wire::CreateFileMappings,
    ) -> Reply<wire::Text> {
        let environment = self.runtime.host.environment.clone();
        let binds_module = self.policy.binds_module();
        let Checkout { instance, source } = self.checkout_in(&request.working_dir)?;
        if let Some(instance) = instance {
            instance.forget_run();
        }

        for wire::FileMapping {
            content,
            location,
            path,
        } in request.mappings
        {
            let base = match &*location {
                "workspace" => source.dir.clone(),
                "home" if binds_module => {
                    let refusal =
                        policy_denied("a file mapping to `home`, since each run has an empty one");
                    return Err(refusal.with_help("map it to `workspace`").into());
                }
                "home" => disk::open_dir(
                    environment
                        .home()
                        .ok_or_else(|| unknown("there is no home directory"))?,
                )?,
                _ => return Err(unknown("unknown file mapping location")),
            };

            credentials::learn_file(&content, &source.reporter.secrets)?;
            let target = clamp(&base, &path)?;
            if target == base {
                return Err(Error::invalid("a file mapping has no path").into());
            }
            source.write_hidden(&target, &content)?;
        }
        Ok(wire::Text::ok())
    }
}

/// Writes the backend's file once both its text and the instance are there, which may come in
/// either order.
fn write_backend(Checkout { instance, source }: &mut Checkout) -> Result<()> {
    let (Some(instance), Some(text)) = (instance, source.backend.clone()) else {
        return Ok(());
    };
    instance.forget_run();
    source.write_hidden(&source.dir.join(instance.version.backend_file()), &text)
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
