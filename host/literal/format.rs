//! The formats of variables files.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Json,
    Yaml,
    Toml,
    Dotenv,
    Hcl,
}

impl Format {
    /// Tells the format by the file's name. As in Terraform, a file of any other name is HCL.
    pub fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        match name.rsplit('.').next() {
            Some("json") => Self::Json,
            Some("yaml" | "yml") => Self::Yaml,
            Some("toml") => Self::Toml,
            Some("env") => Self::Dotenv,
            _ if name.starts_with(".env.") => Self::Dotenv,
            _ => Self::Hcl,
        }
    }
}
