//! Names, in a network namespace that has its own name server, public address and proxy.

use crate::support::policy::*;
use crate::support::*;

/// Asks for each name's page, with the C library's resolver and no regard for proxies.
const FETCH: &str = "import http.client, sys\nfor name in sys.argv[1:]:\n  try:\n    web = http.client.HTTPConnection(name)\n    web.request('GET', '/')\n    web.getresponse()\n  except OSError: pass\n";

fn in_world(stack: &Stack, line: &str) -> Ran {
    stack.write(
        "../resolv.conf",
        "nameserver 10.0.3.7\nsearch corp.test\noptions ndots:3\n",
    );
    let mut command = stack.command(tool("servers/bin/bwrap"));
    command.args("--dev-bind / / --unshare-user --unshare-net --uid 0 --cap-add ALL --ro-bind ../resolv.conf /etc/resolv.conf".split(' '));
    command.arg(tool("servers/bin/python3")).args([
        "-c",
        include_str!("world.py"),
        env!("CARGO_BIN_EXE_tfbox"),
    ]);
    Ran::of(command.args(format!("--policy ../policy.toml {line}").split(' ')))
}

/// Has a provisioner fetch `names` under a policy with these `lines`.
fn fetching(names: &str, lines: &str, proxy: Option<&str>) -> Ran {
    let mut stack = Stack::new(&running_python(names), "").with_policy(&(with_python() + lines));
    stack
        .env
        .extend(proxy.map(|url| ("HTTP_PROXY".into(), url.into())));
    in_world(stack.write("script.py", FETCH), "apply --auto-approve").succeeds()
}

fn served(ran: &Ran) -> Vec<&str> {
    ran.stdout
        .lines()
        .filter_map(|line| line.strip_prefix("served "))
        .collect()
}

#[test]
fn with_no_list_a_name_leads_only_to_a_public_address() {
    let ran = fetching(
        "www.example.com inside.example.com localhost many.example.com 11.1.1.1 10.0.3.7",
        "",
        None,
    );
    assert_eq!(
        served(&ran),
        [
            "www.example.com on port 80",
            "many.example.com on port 80",
            "11.1.1.1 on port 80"
        ]
    );
    ran.says("a connection to inside.example.com, at 10.0.3.7:80")
        .says(r#"`allow = ["*:*", "10.0.3.7:80"]`"#);
}

#[test]
fn a_name_that_is_not_listed_is_not_even_looked_up() {
    let names =
        "11.1.1.1 www.example.com www.example.com:3128 inside.example.com www.example.org db";
    let ran = fetching(names, &allowing(&["*.example.com:80", "db:80"]), None);
    assert_eq!(
        served(&ran),
        ["www.example.com on port 80", "db on port 80"]
    );
    ran.never_says("looked up www.example.org")
        .says(r#"`"www.example.org:*"` to `allow`"#)
        .says(r#"`"www.example.com:3128"` to `allow`"#)
        .never_says("example.org.corp.test");
}

#[test]
fn the_clis_own_resolver_is_answered_too() {
    for (name, is_allowed) in [
        ("www.example.com", true),
        ("many.example.com", true),
        ("www.example.org", false),
    ] {
        let table = format!(
            "[backend]\ntype = \"http\"\nconfig = {{ address = \"http://{name}/state\", retry_max = 0 }}\n"
        );
        let policy = format!(
            "[backends.http]\naddress = \"**\"\nretry_max = \"*\"\n{}",
            allowing(&["*.example.com:80"])
        );
        let ran = in_world(&Stack::new(DB, &table).with_policy(&policy), "plan")
            .exits(i32::from(!is_allowed));
        assert_eq!(served(&ran).is_empty(), !is_allowed);
    }
}

#[test]
fn the_operators_proxy_hears_only_of_what_is_allowed() {
    let names =
        "www.example.com inside.example.com unknown.example.com unknown.example.org 10.0.3.7:3128";
    let lines = format!(
        "inherit = [\"*_PROXY\"]\n{}",
        allowing(&["*.example.com:80"])
    );
    let ran = fetching(names, &lines, Some("http://me:word@10.0.3.7:3128"));
    assert_eq!(
        served(&ran),
        [
            "www.example.com on port 3128",
            "unknown.example.com on port 3128"
        ]
    );

    let asked: Vec<_> = ran
        .stdout
        .lines()
        .filter_map(|line| {
            line.strip_prefix("asked for ")?
                .strip_suffix(" Basic bWU6d29yZA==")
        })
        .collect();
    assert_eq!(
        asked,
        [
            "11.1.1.1:80",
            "www.example.com:80",
            "unknown.example.com:80"
        ]
    );
}
