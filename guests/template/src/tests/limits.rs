use super::*;

#[test]
fn what_would_exhaust_the_stack_or_the_memory_is_refused() {
    let wrapped = "{{ $x := 1 }}{{ range 50000 }}{{ $x = dict `k` (list $x) }}{{ end }}";
    let cyclic = "{{ $x := dict }}{{ $_ := set $x `k` $x }}";
    let mut cases = vec![
        ("{{ if 1 }}".repeat(9999), "nested more than 100 deep"),
        (
            format!("{{{{ {} }}}}", "(".repeat(9999)),
            "nested more than 100 deep",
        ),
        (
            "{{ block `a` 1 }}{{ template `a` }}{{ end }}".into(),
            "nested more than 250 deep",
        ),
        (
            "{{ print (repeat 9999 `[`) (repeat 9999 `]`) | fromJson }}".into(),
            "recursion limit",
        ),
        (
            "{{ regexMatch (print (repeat 999 `(`) (repeat 999 `)`)) `` }}".into(),
            "nested too deep",
        ),
        (
            "{{ regexMatch (repeat 999999 `a`) `` }}".into(),
            "too large",
        ),
        (
            "{{ regexMatch (repeat 9999 `\\pL`) `` }}".into(),
            "too large",
        ),
        (
            "{{ $x := repeat 9999 `a` }}{{ wrapWith 1 $x $x }}".into(),
            "longer than 64 MiB",
        ),
        (
            "{{ printf `%*d` -9223372036854775808 1 }}".into(),
            "at most 10000",
        ),
        ("{{ repeat 99999999999 `a` }}".into(), "longer than 64 MiB"),
        (
            "{{ $x := repeat 9999 `a` }}{{ replace `a` $x $x }}".into(),
            "longer than 64 MiB",
        ),
        (
            "{{ $x := `a` }}{{ range 99 }}{{ $x = cat $x $x }}{{ end }}".into(),
            "longer than 64 MiB",
        ),
        ("{{ until 99999999999 }}".into(), "more than 1000000 items"),
        ("{{ printf `%.99999f` 1.0 }}".into(), "at most 10000"),
    ];
    for action in ["$x", "toJson $x", "deepCopy $x", "deepEqual $x $x"] {
        cases.extend(
            [wrapped, cyclic]
                .map(|setup| (format!("{setup}{{{{ {action} }}}}"), "contains itself")),
        );
    }
    cases.push((format!("{cyclic}{{{{ merge $x $x }}}}"), "contains itself"));
    for (template, refusal) in cases {
        assert_fails(render(&Inputs::new(), &template), refusal);
    }
}

#[test]
fn a_chain_of_else_if_is_not_nesting() {
    let template = format!(
        "{{{{ if 0 }}}}{}{{{{ else }}}}a{{{{ end }}}}",
        "{{ else if 0 }}".repeat(999)
    );
    assert_eq!(render(&Inputs::new(), &template).unwrap(), "a");
}
