//! `values` and `main.tf.tpl`, which may compute on what Secrets hold.

use serde_json::{Value, json};
use tonic::Code;

use super::variables::{echoing, received, secret};
use crate::support::flux::*;
use crate::support::*;

#[test]
fn values_are_a_variable_and_the_data_of_the_template() {
    let template = r#"
        variable "values" {}
        {{ if $.Values.plot }}output "all" { value = [var.values, {{ .values.plot | upper | quote }}, "{{ .pin }}", "{{ .Values.url }}"] }{{ end }}
        {{ if $.Values.typo }}output "typo" { value = 1 }{{ end }}"#;
    let farm = Farm::new();
    farm.secret("keys", &[("pin", SECRET)])
        .secret("net", &[("host", "db7")]);
    let spec = json!({
        "values": { "plot": "north", "url": "pg://${{ .net.host }}" },
        "readInputsFromSecrets": [{ "name": "net", "as": "net" }],
        "varsFrom": [secret("keys", json!(null))],
    });
    let (pod, source) = (
        farm.pod(),
        Source::new("replaced")
            .file("main.tf.tpl", template)
            .spec(spec),
    );
    let round = pod.reconcile(&farm, &source).unwrap();
    assert_eq!(
        round.output("all"),
        json!([{ "plot": "north", "url": "pg://db7" }, "NORTH", SECRET, "pg://db7"])
    );
    assert!(
        !std::fs::read_to_string(round.path("main.tf"))
            .unwrap()
            .contains("typo")
    );
    assert_eq!(farm.scratch.mode(&format!("{}/main.tf", round.dir)), 0o600);

    let plain = echoing("values").spec(json!({ "values": { "plot": "north" } }));
    assert_eq!(
        received(&pod, &farm, &plain).unwrap(),
        json!({ "values": { "plot": "north" } })
    );
    let outside = source.file("main.tf.tpl", "{{ env \"HOME\" }}");
    let failure = pod.set_up(&farm, &outside).fails(Code::Unknown, "`env`");
    assert!(failure.message().contains("main.tf.tpl:1"), "{failure}");
    assert!(!pod.end().contains(SECRET));
}

#[test]
fn inputs_have_their_types_and_cannot_break_out_of_their_string() {
    let farm = Farm::new();
    let typed = [
        ("n", "7", r#""number""#),
        ("big", "1000000", r#""number""#),
        ("on", "false", r#""bool""#),
        ("list", "[4,5,4]", r#"["list","number"]"#),
        (
            "set",
            r#"[{"a":1},{"a":1}]"#,
            r#"["set",["object",{"a":"number"}]]"#,
        ),
        ("tuple", r#"["x",true]"#, r#"["tuple",["string","bool"]]"#),
        ("map", r#"{"k\"":"v"}"#, r#"["map","string"]"#),
        ("zero", "0", r#""number""#),
        ("object", r#"{"a":true}"#, r#"["object",{"a":"bool"}]"#),
        ("none", "null", r#""dynamic""#),
    ];
    let types = typed.map(|(key, _, it)| (format!("{key}__type"), it));
    let sly = "oak\",\"admin\":\"\n\\";
    let data = typed
        .iter()
        .map(|&(key, it, _)| (key, it))
        .chain(types.iter().map(|(key, it)| (&**key, *it)));
    farm.secret("net", &Vec::from_iter(data.chain([("s", sly)])));
    farm.secret("bad", &[("n", SECRET), ("n__type", "\"number\"")]);
    let pod = farm.pod();
    let with = |name: &str, values: Value| {
        let spec =
            json!({ "values": values, "readInputsFromSecrets": [{ "name": name, "as": "in" }] });
        received(&pod, &farm, &echoing("values").spec(spec)).map(|mut it| it["values"].take())
    };
    let values = json!([
        "${{ .in.s }}",
        "${{ .in.n }} ${{ .in.big }}",
        "${{ if .in.on }}on${{ else }}off${{ end }}",
        "${{ range .in.list }}<${{ . }}>${{ end }}",
        "${{ .in.set }} ${{ .in.tuple }} ${{ .in.map }}",
        "${{ .in.none }} ${{ .in.n__type }} ${{ len .in }} ${{ index .in `list` 1 }}",
        "${{ kindOf .in.zero }} ${{ kindOf .in.on }} ${{ kindOf .in.tuple }} ${{ kindOf .in.object }}",
    ]);
    let expected = json!([
        sly,
        "7 1e+06",
        "off",
        "<4><5><4>",
        "[map[a:1]] [x true] map[k\":v]",
        "<no value> <no value> 11 5",
        "float64 bool slice map"
    ]);
    assert_eq!(with("net", values).unwrap(), expected);
    with("gone", json!(null)).fails(Code::Unknown, "secrets \"gone\" not found");
    let failure =
        with("bad", json!(null)).fails(Code::Unknown, "`n` of the Secret `bad` is not of the type");
    assert!(!failure.message().contains(SECRET) && !pod.end().contains(SECRET));
}

#[test]
fn an_input_is_compared_and_formatted_as_go_would() {
    let farm = Farm::new();
    farm.secret(
        "net",
        &[
            ("tier", "production"),
            ("lines", r"a\nb"),
            ("quoted", "a\"b"),
        ],
    );
    let values = json!([
        "${{ if eq .in.tier `production` }}large${{ else }}small${{ end }}",
        "${{ printf `%.4s-%d` .in.tier (len .in.tier) }}",
        "${{ .in.lines }}",
        "${{ urlquery .in.quoted }}",
    ]);
    let spec =
        json!({ "values": values, "readInputsFromSecrets": [{ "name": "net", "as": "in" }] });
    assert_eq!(
        received(&farm.pod(), &farm, &echoing("values").spec(spec)).unwrap()["values"],
        json!(["large", "prod-10", "a\nb", "a%22b"])
    );
}

#[test]
fn what_a_template_makes_of_a_secret_is_a_secret_and_the_rest_is_not() {
    let template = r#"
        variable "values" {}
        resource "terraform_data" "a" {
          input = [var.values, "{{ .token | trunc 8 | b32enc }}", "{{ .token | sha1sum }}", "{{ .Values.size | upper }}"]
        }"#;
    let farm = Farm::new();
    farm.secret("keys", &[("token", SECRET)])
        .secret("net", &[("key", "kx7Qw93mZp")]);
    let spec = json!({
        "values": { "size": "${{ if eq .in.key `a` }}small${{ else }}large${{ end }}", "part": "id-${{ slice .in.key 2 8 }}" },
        "readInputsFromSecrets": [{ "name": "net", "as": "in" }],
        "varsFrom": [secret("keys", json!(null))],
    });
    let (pod, source) = (
        farm.pod(),
        Source::new("").file("main.tf.tpl", template).spec(spec),
    );
    let round = pod.set_up(&farm, &source).unwrap();
    round.plan_to("tfplan").unwrap();

    let whole: Value = round
        .show("ShowPlanFile", "tfplan")
        .unwrap()
        .parse()
        .unwrap();
    let input = &whole["resource_changes"][0]["change"]["after"]["input"];
    assert_eq!(input[0]["part"], "id-7Qw93m");
    let text = round.show("ShowPlanFileRaw", "tfplan").unwrap();
    for shown in ["\"large\"", "\"LARGE\"", "\"id-(sensitive)\""] {
        assert!(text.contains(shown), "{text}");
    }
    for derived in [&input[1], &input[2]] {
        assert!(!text.contains(&derived.as_str().unwrap()[..8]), "{text}");
    }
}
