use crate::support::*;

fn applied(module: &str, file: &str, content: &str) -> Stack {
    let stack = Stack::new(
        module,
        &format!(
            "var_files = [\"{file}\"]\n{}",
            export("json", "out.json", "")
        ),
    );
    stack.write(file, content).apply().succeeds();
    stack
}

#[test]
fn template_markers_come_back_byte_for_byte() {
    let value = r#"{"a":"hi ${user}","b":"%{ if x }","c":"$${kept}"}"#;
    let stack = applied(
        &echo("v").replace("any", "map(string)"),
        "v.json",
        &format!("{{\"v\": {value}}}"),
    );
    assert_eq!(stack.output("v"), value);
    assert_eq!(stack.tfbox("output v").stdout.trim_end(), value);
}

#[test]
fn numbers_keep_every_digit_in_the_plan_the_outputs_and_an_export() {
    for number in ["9007199254740993", "123456789012345678901"] {
        let stack = Stack::new(
            &echo("v").replace("any", "number"),
            &format!("[vars]\nv = {number}\n{}", export("json", "out.json", "")),
        );
        stack
            .tfbox("plan --json")
            .succeeds()
            .says(&format!("\"value\":{number}}}"));
        stack
            .apply()
            .succeeds()
            .says(&format!("Outputs:\n  v = {number}\n"));
        assert_eq!(stack.output("v"), number);
        assert_eq!(
            stack.read("out.json"),
            format!("{{\n  \"v\": {number}\n}}\n")
        );
    }
}

#[test]
fn a_byte_order_mark_and_crlf_leave_no_trace() {
    assert_eq!(
        applied(&echo("city"), "v.tfvars", "\u{feff}city = \"Zürich\"\r\n").output("city"),
        "\"Zürich\""
    );
}

#[test]
fn a_very_large_variable_arrives_whole() {
    let module = "variable \"v\" {}\noutput \"length\" { value = length(var.v) }";
    assert_eq!(
        applied(module, "v.yaml", &format!("v: {}", "x".repeat(200_000))).output("length"),
        "200000"
    );
}

#[test]
fn a_value_of_the_wrong_type_is_traced_to_its_source_without_echoing_a_secret() {
    let module = "variable \"token\" {}\nvariable \"zones\" { type = list(string) }";
    let stack = Stack::new(module, &format!("[vars]\nzones = \"oops\"\n{TOKEN_TO_VAR}"));
    stack
        .tfbox("plan --verbose")
        .fails("variable `zones`, set by [vars]")
        .never_says(SECRET);
    stack.tfbox("plan --json").fails("zones").never_says(SECRET);
}

#[test]
fn literals_mean_what_they_mean_to_the_cli() {
    let text = r#"v = [ # a comment
      007, - 1.50, 1E+3, (2), null, true, /* another */
      "$${a} $$${b} %%{c} $$ $ % \\$${"
      , "\n\t\"\u00e9\U0001F600 \\n # // /*",
      { a = 1, "b c" : [], 2 = {}
        true = "é", ("d") = (
          4
        ) },
      <<EOF
  kept $${a} \n "
EOF marks the end
  EOF
      , <<-END
        a:
  
          b: %%{c}

        END
      ,
    ]
    "#;

    let (ours, theirs) = (
        applied(&echo("v"), "v.tfvars", text),
        Stack::new(&echo("v"), ""),
    );
    theirs
        .write("terraform.tfvars", text)
        .plain("apply -auto-approve")
        .succeeds();
    assert_eq!(ours.output("v"), theirs.output("v"));
}

#[test]
fn an_unusual_module_is_read_as_the_cli_reads_it() {
    let module = r#"
        locals {
          a = { for k, v in {} : k => v ? 1
            : 2 }
          b = { a = 1, a = 2, c = 1e400, d = "${"}" /* " */} %{if true}{%{endif}" }
          c = <<-EOF
            variable "fake" {
            EOF)
            ${<<-INNER
              EOF
              INNER
            }
          EOF
        }
        variable token { sensitive = true }
        variable "list" { type = list(number) }
    "#;
    let stack = Stack::new(module, "[vars]\nfake = 1");
    stack
        .write("latin.tf", b"# caf\xe9\n")
        .plain("validate")
        .succeeds();
    let ran = stack
        .tfbox(&format!("render --var token={SECRET} --var list=[1]"))
        .succeeds();
    ran.says("list  = [1]")
        .says("sets `fake`, which the module does not declare")
        .never_says(SECRET);
}

#[test]
fn yamls_no_for_a_bool_gets_a_hint() {
    let stack = Stack::new(
        "variable \"v\" { type = object({ public = bool }) }",
        "var_files = [\"v.yaml\"]",
    );
    stack
        .write("v.yaml", "v: { public: No }")
        .tfbox("plan")
        .fails("Write `true` or `false`");
    stack
        .write("v.yaml", "v: { public: 3 }")
        .tfbox("plan")
        .fails("bool")
        .never_says("Write `true`");
}

#[test]
fn a_value_at_the_limit_of_nesting_is_applied() {
    let value = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    let stack = Stack::new(
        &format!("variable \"v\" {{}}\n{DB}"),
        "var_files = [\"v.yaml\"]",
    );
    stack
        .write("v.yaml", format!("v: {value}"))
        .tfbox("plan --out p")
        .succeeds();
    stack.tfbox("apply p").succeeds();
}
