//! `--all` with real providers.

use crate::support::clis::NEWEST;
use crate::support::repository::*;
use crate::support::*;

const PET: &str = "terraform {\n required_providers {\n random = { version = \"3.7.2\" }\n }\n}\nresource \"random_pet\" \"it\" {}\n";

#[test]
fn stacks_start_together_on_a_cold_provider_cache() {
    for cli in NEWEST {
        let configuration = cli.chosen("");
        let members = ["a", "b", "c", "d"].map(|it| (it, PET, &*configuration));
        let top = Stack::repository(&members);
        let cache = top
            .write("../plugins/keep", "")
            .dir
            .with_file_name("plugins");
        let top = top.with_env("TF_PLUGIN_CACHE_DIR", &cache);
        top.tfbox(APPLY_ALL).succeeds();

        // As in a new checkout, with lock files.
        for (name, ..) in members {
            std::fs::remove_dir_all(top.dir.join(name).join(".terraform")).unwrap();
        }
        // With the relay, the CLI would have nothing to put into its own cache.
        let top = top.with_env("TFBOX_RELAY", "0");
        top.tfbox("plan --all --detailed-exitcode").succeeds();
        assert_eq!(cache.read_dir().unwrap().count(), 2);

        let top = Stack::repository(&members)
            .with_own_cache()
            .with_policy("sources.providers = [\"hashicorp/random\"]");
        top.fenced(&format!("{APPLY_ALL} --jobs 4")).succeeds();
    }
}
