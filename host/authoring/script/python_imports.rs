//! Finds the imports of a Python file before there is an interpreter to parse it. The interpreter
//! checks the file afterwards, so a wrong guess about invalid code does no harm.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Matches a comment, a string, a continued line, a word or any other character but a space.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = [
        r"#[^\n]*",
        r#""""(?:\\.|[^\\])*?""""#,
        r"'''(?:\\.|[^\\])*?'''",
        r#""(?:\\.|[^\\"\n])*""#,
        r"'(?:\\.|[^\\'\n])*'",
        r"\\\n",
        r"[\w.\x{80}-\x{10ffff}]+",
        r"[^ \t\f]",
    ];
    Regex::new(&format!("(?s){}", tokens.join("|"))).expect("it is valid")
});

/// Returns the absolute imports at any depth: each module, and `MODULE:NAME` for each name that is
/// taken from one, which may be a module too.
pub(super) fn find(source: &str) -> Vec<String> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut statements = vec![Vec::new()];
    let mut depth = 0_usize;
    for token in TOKEN.find_iter(&source).map(|it| it.as_str()) {
        match token {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            "\n" | ";" | ":" if depth == 0 => statements.push(Vec::new()),
            _ if token.starts_with(['#', '\\', '\n']) => {}
            _ => statements.last_mut().expect("it has one").push(token),
        }
    }
    statements.iter().flat_map(|it| imported(it)).collect()
}

fn imported(statement: &[&str]) -> Vec<String> {
    // Each item of a list is a name, perhaps with `as` and another.
    let names = |list: &[&str]| -> Vec<String> {
        let items = list.split(|&token| token == ",");
        items
            .filter_map(|it| Some((*it.first()?).to_owned()))
            .collect()
    };
    match statement {
        ["import", modules @ ..] => names(modules),
        ["from", module, "import", members @ ..] if !module.starts_with('.') => {
            let members = names(members).into_iter();
            let members = members.map(|name| format!("{module}:{name}"));
            members.chain([(*module).to_owned()]).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn every_form_of_import_is_found() {
        let source = "import a, b.c as d  # e\r\n\
                      from f.g import (\n  h as i,  # it's (\n  j,\n)\n\
                      def k(l: int):\n\tif l: import m; from n import *\n\
                      import \\\r\n  é\n";
        let found = ["a", "b.c", "f.g:h", "f.g:j", "f.g", "m", "n:*", "n", "é"];
        assert_eq!(find(source), found);
    }

    #[test]
    fn text_and_relative_imports_are_passed_over() {
        let source = "\"\"\"\nimport a \\\"\"\" \"\nimport b\n\"\"\"\n# import c\n\
                      d = '; import e \\' (' + r'''\nimport f'''\n\
                      from . import g\nfrom .h import i\nraise j from k\nimport last";
        assert_eq!(find(source), ["last"]);
    }

    #[test]
    fn fuzz_python_imports() {
        let seeds = ["import a.b as c, d\nfrom e import (f,\n g)\n\"\"\"\nimport h\n\"\"\" # i\n"];
        crate::fuzz::run_on_text(&seeds, |source| !find(source).is_empty());
    }
}
