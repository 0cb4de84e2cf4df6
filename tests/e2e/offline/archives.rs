use std::os::unix::fs::PermissionsExt;

use tar::EntryType;
use tfbox::ErrorKind;

use crate::support::archive::Archive;
use crate::support::embedded::embedded;
use crate::support::*;

fn in_own_process(inner: impl FnOnce()) {
    let stack = || Stack::new("", "").with_policy("");
    embedded(
        stack,
        async || inner(),
        |stack| assert_eq!(stack.temporary_files(), [""; 0]),
    );
}

#[test]
fn modes_and_links_that_stay_inside_are_kept() {
    in_own_process(|| {
        let archive = Archive::new()
            .entry(
                EntryType::XGlobalHeader,
                "pax_global_header",
                b"13 comment=a\n",
                |_| {},
            )
            .entry(EntryType::Directory, "./", &[], |header| header.set_mode(0))
            .link("app/shared.tf", "../common/shared.tf")
            .link("app/later.json", "generated/later.json")
            .file_with_mode("./app/run.sh", 0o6777, "")
            .file("common/shared.tf", DB)
            .linking(EntryType::Link, "app/copy", "./common/shared.tf");
        let stack = archive.stack().unwrap().path("app").open().unwrap();
        let (dir, top) = (stack.dir().to_owned(), stack.dir().join("../.."));
        let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o7777;
        assert_eq!(
            [
                mode(&dir.join("run.sh")),
                mode(&dir.join("shared.tf")),
                mode(&top)
            ],
            [0o755, 0o644, 0o700]
        );
        assert!(dir.join("shared.tf").is_symlink() && dir.join("later.json").is_symlink());
        assert_eq!(std::fs::read_to_string(dir.join("copy")).unwrap(), DB);
    });
}

#[test]
fn what_could_leave_the_directory_is_refused_by_name() {
    in_own_process(|| {
        let new = || Archive::new().file("main.tf", DB);
        for (archive, problem) in [
            (
                new().file("../out", ""),
                "`../out`: a path may not be absolute or hold `..`",
            ),
            (new().file("/tmp/out", ""), "`/tmp/out`: a path may not"),
            (
                new().link("a/up", "../../out"),
                "`a/up`: it is a link that leads out",
            ),
            (
                (0..10_001).fold(new(), |it, name| it.link(&name.to_string(), ".")),
                "10,000 links",
            ),
            (new().link("a", "/etc"), "`a`: it is a link that leads out"),
            (
                new().link("a/b", "..").link("c", "a/b/.."),
                "`c`: it is a link that leads out",
            ),
            (
                new().link("a", "b").link("b", "a"),
                "`a`: it is a link in a loop",
            ),
            (
                new().link("a", ".").file("a/b", ""),
                "`a` clashes with another entry",
            ),
            (
                new().file("main.tf", ""),
                "`main.tf` clashes with another entry",
            ),
            (
                new().linking(EntryType::Link, "a", "../out"),
                "`a`: a path may not",
            ),
            (
                new().entry(EntryType::Fifo, "a", &[], |_| {}),
                "`a`: it is not a plain file",
            ),
            (
                new().entry(EntryType::Char, "a\x1b[2J", &[], |_| {}),
                "`a`: it is not a plain file",
            ),
        ] {
            let error = archive.stack().err().expect(problem);
            assert!(error.to_string().contains(problem), "{error}");
            assert_eq!(error.kind(), &ErrorKind::Invalid);
        }
        let outside = new().stack().unwrap().path("..").open().unwrap_err();
        assert_eq!(outside.to_string(), ".. is outside the root");
    });
}

#[test]
fn an_archive_that_is_damaged_or_too_large_is_refused() {
    in_own_process(|| {
        let whole = Archive::new().file("main.tf", DB.repeat(100)).bytes();
        let mut altered = whole.clone();
        *altered.iter_mut().nth_back(5).unwrap() ^= 1;
        let claiming =
            |kind, bytes| Archive::new().entry(kind, "a", &[0; 1 << 17], |it| it.set_size(bytes));
        let many = (0..100_001).fold(Archive::new(), |it, _| {
            it.entry(EntryType::Directory, ".", &[], |_| {})
        });
        let deep = "a/".repeat(65) + "\0";
        for (bytes, problem) in [
            (DB.into(), "it is not a tar.gz"),
            (Vec::new(), "it is not a tar.gz"),
            (whole[..whole.len() / 2].to_vec(), "damaged or cut short"),
            (altered, "damaged or cut short"),
            (Archive::new().bytes(), "it is empty"),
            (
                claiming(EntryType::Regular, (512 << 20) + 1).bytes(),
                "more than 512 MiB",
            ),
            (
                claiming(EntryType::Regular, 1 << 20).bytes(),
                "`a`: it is cut short",
            ),
            (
                claiming(EntryType::GNULongName, 1 << 30).bytes(),
                "too much data outside its files",
            ),
            (many.bytes(), "more than 100,000 entries"),
            (
                Archive::new()
                    .entry(EntryType::GNULongName, "l", deep.as_bytes(), |_| {})
                    .file("a", "")
                    .bytes(),
                "64 parts",
            ),
        ] {
            let error = tfbox::Stack::from_archive(&bytes[..]).err().expect(problem);
            assert!(error.to_string().contains(problem), "{problem}: {error}");
        }
    });
}
