//! The calls that lay out a reconciliation's files, before `Init`.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::Secret;

use super::instance::Instance;
use super::resource::Resource;
use super::root::Root;
use super::runner::{Checkout, Runner};
use super::source::{Source, clamp};
use super::status::{Reply, unknown};
use super::version::{Version, unserved};
use super::{credentials, wire};
use crate::config::policy_denied;
use crate::control::Reporter;
use crate::os::disk;
use crate::program::Program;
use crate::report::Result;
use crate::{Error, Flavor};

/// Where upstream's runner puts files that are mapped to `home`, whatever the image's user has.
const POD_HOME: &str = "/home/runner";

impl Runner {
    pub async fn upload_and_extract(
        &mut self,
        request: wire::UploadAndExtract,
    ) -> Reply<wire::Extracted> {
        let earlier = self.checkout.take();
        let reporter = Reporter::new(&self.control);
        let host = self.runtime.host.clone();
        let is_in_pod = self.cluster.is_inside;
        let unpack = move || {
            drop(earlier);
            let wire::UploadAndExtract {
                namespace,
                name,
                tar_gz,
                path,
            } = request;
            let root = Root::claim(&host, &namespace, &name, is_in_pod)?;
            root.unpack(&tar_gz)?;
            Source::open(&host, &namespace, &name, root, &path, reporter)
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
            Program::path_of(&self.runtime.host, flavor)
        };
        let program = request.files.iter().find_map(find);
        let program = program.ok_or_else(|| {
            unknown("none of the specified binaries were found in the runners PATH")
        });
        Ok(wire::Text::new(text(&program?)))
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

        let is_named =
            |&name: &Flavor| Program::path_of(&host, name).is_some_and(|path| path == *exec_path);
        let cli_name = Flavor::ALL.into_iter().find(is_named);
        let cli_name = cli_name
            .ok_or_else(|| unknown(format!("`{exec_path}` is not a CLI that LookPath gives")))?;

        let instance = match (&*instance_id, &*terraform) {
            ("", []) => Instance::new(
                Instance::OLD_ID,
                Version::V0_9,
                cli_name,
                Resource::default(),
            ),
            ("", _) => return Err(unserved("a controller that sends no instanceID")),
            (id, json) => {
                let resource = Resource::parse(json)?;
                Instance::new(id, Version::sending(&resource)?, cli_name, resource)
            }
        };
        let id = checkout.instance.insert(instance).id.clone();
        write_backend(checkout)?;
        Ok(wire::Text::new(id))
    }

    pub async fn create_file_mappings(
        &mut self,
        request: wire::CreateFileMappings,
    ) -> Reply<wire::Text> {
        let home = if self.cluster.is_inside {
            Some(PathBuf::from(POD_HOME))
        } else {
            self.runtime.host.environment.home().map(Path::to_owned)
        };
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
                    home.as_deref()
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
